// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the BPF programs by which a cgroup limits the use of devices.
 *
 * The kernel has a program only in the form that the verifier has rewritten it to.
 * That form is still a valid program if it calls nothing and uses no map. Only such
 * "plain" programs are carried, and the next kernel verifies them again.
 *
 * With the whole system, the kinds in ../bpf/ carry the programs instead.
 */

#include <linux/bpf-cgroup.h>
#include <linux/fdtable.h>
#include <linux/file.h>
#include <linux/filter.h>
#include <ksu/compat/sandbox.h>
#include <ksu/kinds/task_parts.h>
#include <ksu/schema/sandbox.h>

static bool is_plain_insn(const struct bpf_insn *insn)
{
	if (insn->dst_reg >= MAX_BPF_REG || insn->src_reg >= MAX_BPF_REG)
		return false;

	switch (BPF_CLASS(insn->code)) {
	case BPF_LDX:
		return BPF_MODE(insn->code) == BPF_MEM;
	case BPF_ALU:
	case BPF_ALU64:
		return !insn->off && BPF_OP(insn->code) != BPF_END;
	case BPF_JMP:
		return BPF_OP(insn->code) != BPF_CALL;
	case BPF_JMP32:
		return BPF_OP(insn->code) != BPF_JA;
	default:
		return false;
	}
}

static bool is_plain(const struct bpf_prog *prog)
{
	for (u32 i = 0; i < prog->len; i++)
		if (!is_plain_insn(&prog->insnsi[i]))
			return false;
	return true;
}

static const struct bpf_prog *prog_of(const struct bpf_prog_list *entry)
{
	return entry->link ? entry->link->link.prog : entry->prog;
}

/* Returns the first filter of @cgroup that has these instructions and no BPF link, or NULL. */
static const struct bpf_prog_list *find_filter(struct cgroup *cgroup, const void *insns, size_t len)
{
	const struct bpf_prog_list *entry;

	lockdep_assert_held(&cgroup_mutex);

	hlist_for_each_entry(entry, &cgroup->bpf.progs[CGROUP_DEVICE], node)
		if (entry->prog && bpf_prog_insn_size(entry->prog) == len &&
		    !memcmp(entry->prog->insnsi, insns, len))
			return entry;
	return NULL;
}

static void save_filter(struct ksu_save *s, struct cgroup *cgroup,
			const struct bpf_prog_list *entry, ksu_id_t id)
{
	const struct bpf_prog *prog = entry->prog;
	struct ksu_device_filter_rec rec = {
		.name = prog->aux->name,
		.flags = cgroup->bpf.flags[CGROUP_DEVICE],
	};

	/*
	 * Save equal filters only once. They would pile up otherwise, because after
	 * each update the cgroup's manager attaches its own filter beside the
	 * restored one.
	 */
	if (find_filter(cgroup, prog->insnsi, bpf_prog_insn_size(prog)) != entry)
		return;
	ksu_blob_append(s, &rec.program, prog->insnsi, bpf_prog_insn_size(prog));
	ksu_emit(s, device_filter, 0, id, &rec);
}

void ksu_device_filters_save(struct ksu_save *s, struct cgroup *cgroup, const struct path *dir,
			     ksu_id_t id)
{
	const struct bpf_prog_list *entry;

	if (s->whole_system)
		return;

	guard(mutex)(&cgroup_mutex);
	for (int type = 0; type < ARRAY_SIZE(cgroup->bpf.progs); type++) {
		hlist_for_each_entry(entry, &cgroup->bpf.progs[type], node) {
			if (type == CGROUP_DEVICE && entry->prog && is_plain(entry->prog))
				save_filter(s, cgroup, entry, id);
			else
				ksu_refuse(s, "the BPF program \"%s\" of cgroup %pd cannot be carried",
					   prog_of(entry)->aux->name, dir->dentry);
		}
	}
}

static const char *filter_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_blob *program = &ksu_rec(obj, device_filter)->program;
	const struct bpf_insn *insns = program->data;

	if (!program->len || program->len % sizeof(*insns) ||
	    program->len / sizeof(*insns) > BPF_COMPLEXITY_LIMIT_INSNS)
		return "its program has an impossible size";
	for (size_t i = 0; i < program->len / sizeof(*insns); i++)
		if (!is_plain_insn(&insns[i]))
			return "its program has an instruction that is not allowed";
	return NULL;
}

static struct bpf_prog *load_filter(const struct ksu_device_filter_rec *rec)
{
	union bpf_attr attr;
	struct bpf_prog *prog;
	int fd;

	memset(&attr, 0, sizeof(attr));
	attr.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
	attr.insns = (unsigned long)rec->program.data;
	attr.insn_cnt = rec->program.len / sizeof(struct bpf_insn);
	attr.license = (unsigned long)"";
	strscpy(attr.prog_name, rec->name, sizeof(attr.prog_name));

	fd = kern_sys_bpf(BPF_PROG_LOAD, &attr, sizeof(attr));
	if (fd < 0)
		return ERR_PTR(fd);
	prog = bpf_prog_get_type(fd, BPF_PROG_TYPE_CGROUP_DEVICE);
	close_fd(fd);
	return prog;
}

static int attach_filter(int dir_fd, const struct ksu_device_filter_rec *rec)
{
	struct bpf_prog *prog = load_filter(rec);
	union bpf_attr attr;
	int err;

	if (IS_ERR(prog))
		return PTR_ERR(prog);

	memset(&attr, 0, sizeof(attr));
	attr.target_fd = dir_fd;
	attr.attach_type = BPF_CGROUP_DEVICE;
	attr.attach_flags = rec->flags;
	err = cgroup_bpf_prog_attach(&attr, BPF_PROG_TYPE_CGROUP_DEVICE, prog);
	if (err)
		bpf_prog_put(prog);
	return err;
}

static int add_filter(int dir_fd, const struct ksu_device_filter_rec *rec)
{
	struct cgroup *cgroup = cgroup_get_from_fd(dir_fd);
	bool has_it, has_other;

	if (IS_ERR(cgroup))
		return PTR_ERR(cgroup);
	cgroup_lock();
	has_it = find_filter(cgroup, rec->program.data, rec->program.len);
	has_other = !hlist_empty(&cgroup->bpf.progs[CGROUP_DEVICE]);
	cgroup_unlock();
	cgroup_put(cgroup);

	if (has_it)
		return 0;
	/*
	 * Attaching this filter would replace the one that the new boot's user space
	 * has attached.
	 */
	if (has_other && !(rec->flags & BPF_F_ALLOW_MULTI))
		return -EEXIST;
	return attach_filter(dir_fd, rec);
}

static int open_dir(const struct path *dir)
{
	struct file *file = dentry_open(dir, O_RDONLY | O_DIRECTORY, current_cred());
	int fd;

	if (IS_ERR(file))
		return PTR_ERR(file);
	fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0)
		fput(file);
	else
		fd_install(fd, file);
	return fd;
}

/*
 * Filters are attached after the files have been opened, because a task may have a
 * device open that the filter would no longer let it open.
 */
static int filter_link(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct path *dir = ksu_cgroup_path(obj->parent);
	int fd = open_dir(dir), err = fd;

	if (fd >= 0) {
		err = add_filter(fd, ksu_rec(obj, device_filter));
		close_fd(fd);
	}
	if (err)
		ksu_restore_fail(r, err, "cannot give the cgroup %pd its device filter: %pe",
				 dir->dentry, ERR_PTR(err));
	return err;
}

static const struct ksu_kind filter_kind = {
	.validate = filter_validate,
	.link = filter_link,
};

ksu_register_kind(device_filter, filter_kind);
