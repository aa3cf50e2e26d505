// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the BPF programs that filter a cgroup's devices, packets and ports, and
 * their descriptors. The next kernel loads each from its source, and verifies it again.
 */

#include <linux/bpf_verifier.h>
#include <linux/fdtable.h>
#include <linux/file.h>
#include <linux/filter.h>
#include <linux/sched/user.h>
#include <linux/slab.h>
#include <ksu/compat/core.h>

#include "../../../bpf/disasm.h"
#include "internal.h"

/* These mean the same in every series, and none of them changes the keys of a map. */
static bool is_carried_helper(s32 helper)
{
	switch (helper) {
	case BPF_FUNC_get_socket_uid:
	case BPF_FUNC_ktime_get_ns:
	case BPF_FUNC_map_lookup_elem:
	case BPF_FUNC_skb_load_bytes:
	case BPF_FUNC_skb_load_bytes_relative:
		return true;
	default:
		return false;
	}
}

static bool calls_helper(const struct bpf_insn *insn)
{
	return insn->code == (BPF_JMP | BPF_CALL) && !insn->src_reg;
}

/*
 * Allows only instructions that every series has. It leaves out the legacy packet loads, and
 * those that refer to a function or variable of the kernel, whose ids differ between builds.
 */
static bool is_carried_insn(const struct bpf_insn *insn)
{
	switch (BPF_CLASS(insn->code)) {
	case BPF_LD:
		/* The second half of a 64-bit load has the code 0. */
		return BPF_MODE(insn->code) == BPF_IMM &&
		       (!insn->src_reg || ksu_bpf_names_map(insn));
	case BPF_LDX:
	case BPF_ST:
		return BPF_MODE(insn->code) == BPF_MEM;
	case BPF_STX:
		return BPF_MODE(insn->code) == BPF_MEM || BPF_MODE(insn->code) == BPF_ATOMIC;
	case BPF_ALU:
		return !insn->off;
	case BPF_ALU64:
		return !insn->off && BPF_OP(insn->code) != BPF_END;
	case BPF_JMP:
		if (calls_helper(insn))
			return is_carried_helper(insn->imm);
		if (BPF_OP(insn->code) == BPF_CALL)
			return insn->src_reg == BPF_PSEUDO_CALL;
		return BPF_OP(insn->code) <= BPF_JSLE;
	default:
		return BPF_OP(insn->code) != BPF_JA && BPF_OP(insn->code) <= BPF_JSLE;
	}
}

#define refuse(s, prog, fmt, ...)							\
	ksu_refuse(s, "the BPF program \"%s\" (id %u) cannot be carried: " fmt,		\
		   (prog)->aux->name, (prog)->aux->id, ##__VA_ARGS__)

static const char *find_blocker(const struct bpf_prog *prog, const struct ksu_bpf_source *source)
{
	/* systemd attaches one at boot, and keeps it, whenever the kernel has BTF of its own. */
	if (prog->type == BPF_PROG_TYPE_LSM)
		return "it is a security module. Reboot once with an lsm= that leaves out bpf";
	if (!ksu_bpf_is_carried(prog->type))
		return "its type is not cgroup_device, cgroup_skb or cgroup_sock_addr";
	if (prog->type == BPF_PROG_TYPE_CGROUP_SOCK_ADDR &&
	    prog->expected_attach_type != BPF_CGROUP_INET4_BIND &&
	    prog->expected_attach_type != BPF_CGROUP_INET6_BIND)
		return "it is for a call other than bind()";
	if (!source)
		return "there was no memory to keep its instructions";
	/* The restore is privileged, so the verifier would omit the guards against speculation. */
	if (!source->privileged)
		return "it was loaded without CAP_BPF and CAP_PERFMON";
	if (source->has_odd_info)
		return "it has CO-RE relocations, or line or function records of an unknown size";
	if (source->flags & ~KSU_BPF_PROG_FLAGS)
		return "it was loaded with flags other than those for alignment";
	return NULL;
}

static int index_of_map(struct bpf_prog_aux *aux, u32 map_id)
{
	lockdep_assert_held(&aux->used_maps_mutex);

	for (int i = 0; i < aux->used_map_cnt; i++)
		if (aux->used_maps[i]->id == map_id)
			return i;
	return -ENOENT;
}

/* Returns the number of maps that the instructions name. Those come first in used_maps. */
static int save_insns(struct ksu_save *s, const struct bpf_prog *prog,
		      const struct ksu_bpf_source *source, struct ksu_blob *blob)
{
	int nr_maps = 0;

	for (u32 i = 0; i < source->len; i++) {
		struct bpf_insn insn = source->insns[i];

		if (!is_carried_insn(&insn)) {
			if (calls_helper(&insn))
				refuse(s, prog, "it calls %s()", func_id_name(insn.imm));
			else
				refuse(s, prog, "its instruction %u (code %#x) is not portable", i,
				       insn.code);
			break;
		}
		if (ksu_bpf_names_map(&insn)) {
			insn.imm = index_of_map(prog->aux, insn.imm);
			if (insn.imm < 0) {
				refuse(s, prog, "a descriptor was replaced while it was loaded");
				break;
			}
			nr_maps = max(nr_maps, insn.imm + 1);
		}
		ksu_blob_append(s, blob, &insn, sizeof(insn));
	}
	return nr_maps;
}

static void save_prog(struct ksu_save *s, const struct bpf_prog *prog,
		      const struct ksu_bpf_source *source, ksu_id_t id)
{
	struct bpf_prog_aux *aux = prog->aux;
	struct ksu_bpf_prog_rec rec = {
		.type = prog->type,
		.name = aux->name,
		.flags = source->flags,
		.expected_attach_type = prog->expected_attach_type,
		.gpl_compatible = prog->gpl_compatible,
		.uid = from_kuid(&init_user_ns, aux->user->uid),
		.load_time = aux->load_time,
		.btf = ksu_btf_save(s, aux->btf),
	};
	int nr_named;

	guard(mutex)(&aux->used_maps_mutex);
	if (aux->used_map_cnt > MAX_USED_MAPS)
		refuse(s, prog, "too many maps have been bound to it");
	nr_named = save_insns(s, prog, source, &rec.insns);
	if (source->func_info.len)
		ksu_blob_append(s, &rec.func_info, source->func_info.data, source->func_info.len);
	if (source->line_info.len)
		ksu_blob_append(s, &rec.line_info, source->line_info.data, source->line_info.len);
	ksu_emit(s, bpf_prog, id, 0, &rec);

	for (u32 i = 0; i < aux->used_map_cnt; i++) {
		struct ksu_bpf_prog_map_rec use = {
			.map = ksu_bpf_map_save(s, aux->used_maps[i]),
			.bound = i >= nr_named,
		};

		ksu_emit(s, bpf_prog_map, 0, id, &use);
	}
}

ksu_id_t ksu_bpf_prog_save(struct ksu_save *s, struct bpf_prog *prog)
{
	const struct ksu_bpf_source *source = ksu_bpf_source_of(prog);
	const char *blocker = find_blocker(prog, source);
	ksu_id_t id;

	if (!ksu_save_once(s, bpf_prog, prog, &id))
		return id;
	if (blocker)
		refuse(s, prog, "%s", blocker);
	else
		save_prog(s, prog, source, id);
	return id;
}

static bool prog_owns_file(struct file *file)
{
	return file->f_op == &bpf_prog_fops;
}

static ksu_id_t prog_save_file(struct ksu_save *s, struct file *file)
{
	return ksu_bpf_admit_file(s, file) ? ksu_bpf_prog_save(s, file->private_data) : 0;
}

static const char *prog_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_bpf_prog_rec *rec = ksu_rec(obj, bpf_prog);
	const struct bpf_insn *insns = rec->insns.data;
	size_t len = rec->insns.len / sizeof(*insns);
	const struct ksu_object *use;
	u32 nr_maps = 0;

	if (!ksu_bpf_is_carried(rec->type))
		return "its type is not cgroup_device, cgroup_skb or cgroup_sock_addr";
	if (!len || len > BPF_COMPLEXITY_LIMIT_INSNS || rec->insns.len % sizeof(*insns))
		return "its instructions have an impossible size";
	if (!uid_valid(make_kuid(&init_user_ns, rec->uid)))
		return "its user is invalid";

	ksu_for_each_child(use, obj, bpf_prog_map)
		nr_maps++;
	if (nr_maps > MAX_USED_MAPS)
		return "it has too many maps";
	for (size_t i = 0; i < len; i++) {
		if (!is_carried_insn(&insns[i]))
			return "it has an instruction that is not allowed";
		if (ksu_bpf_names_map(&insns[i]) && (u32)insns[i].imm >= nr_maps)
			return "an instruction names a map that it does not have";
	}
	return NULL;
}

/* Returns the descriptor of the new program. @map_fds are those of its maps. */
static int load(const struct ksu_bpf_prog_rec *rec, int btf_fd, const int *map_fds)
{
	struct bpf_insn *insns __free(kvfree) = kvmalloc(rec->insns.len, GFP_KERNEL);
	union bpf_attr attr;

	if (!insns)
		return -ENOMEM;

	memset(&attr, 0, sizeof(attr));
	attr.prog_type = rec->type;
	attr.expected_attach_type = rec->expected_attach_type;
	attr.prog_flags = rec->flags;
	attr.insns = (unsigned long)insns;
	attr.insn_cnt = rec->insns.len / sizeof(*insns);
	attr.license = (unsigned long)(rec->gpl_compatible ? "GPL" : "");
	attr.prog_btf_fd = btf_fd;
	attr.func_info = (unsigned long)rec->func_info.data;
	attr.func_info_rec_size = sizeof(struct bpf_func_info);
	attr.func_info_cnt = rec->func_info.len / attr.func_info_rec_size;
	attr.line_info = (unsigned long)rec->line_info.data;
	attr.line_info_rec_size = sizeof(struct bpf_line_info);
	attr.line_info_cnt = rec->line_info.len / attr.line_info_rec_size;
	strscpy(attr.prog_name, rec->name, sizeof(attr.prog_name));

	memcpy(insns, rec->insns.data, rec->insns.len);
	for (u32 i = 0; i < attr.insn_cnt; i++)
		if (ksu_bpf_names_map(&insns[i]))
			insns[i].imm = map_fds[insns[i].imm];
	return ksu_bpf(BPF_PROG_LOAD, &attr);
}

static int load_with_btf(struct ksu_restore *r, const struct ksu_bpf_prog_rec *rec,
			 const int *map_fds)
{
	int fd, btf_fd;

	if (!rec->btf)
		return load(rec, -1, map_fds);
	btf_fd = ksu_bpf_lend_fd(ksu_restore_get(r, rec->btf));
	if (btf_fd < 0)
		return btf_fd;
	fd = load(rec, btf_fd, map_fds);
	close_fd(btf_fd);
	return fd;
}

/* Returns @prog_fd, or closes it and returns an errno. */
static int bind_maps(struct ksu_object *obj, int prog_fd, const int *map_fds)
{
	struct ksu_object *use;
	union bpf_attr attr;
	int err = 0;

	memset(&attr, 0, sizeof(attr));
	attr.prog_bind_map.prog_fd = prog_fd;
	ksu_for_each_child(use, obj, bpf_prog_map) {
		attr.prog_bind_map.map_fd = *map_fds++;
		if (!err && ksu_rec(use, bpf_prog_map)->bound)
			err = ksu_bpf(BPF_PROG_BIND_MAP, &attr);
	}
	if (err)
		close_fd(prog_fd);
	return err ?: prog_fd;
}

static int load_with_maps(struct ksu_restore *r, struct ksu_object *obj)
{
	int map_fds[MAX_USED_MAPS], nr_maps = 0, fd = 0;
	struct ksu_object *use;

	ksu_for_each_child(use, obj, bpf_prog_map) {
		fd = ksu_bpf_lend_fd(ksu_restore_get(r, ksu_rec(use, bpf_prog_map)->map));
		if (fd < 0)
			break;
		map_fds[nr_maps++] = fd;
	}
	if (fd >= 0)
		fd = load_with_btf(r, ksu_rec(obj, bpf_prog), map_fds);
	if (fd >= 0)
		fd = bind_maps(obj, fd, map_fds);
	while (nr_maps)
		close_fd(map_fds[--nr_maps]);
	return fd;
}

static void *prog_create(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_bpf_prog_rec *rec = ksu_rec(obj, bpf_prog);
	struct user_struct *user = alloc_uid(make_kuid(&init_user_ns, rec->uid));
	struct file *file = ksu_bpf_take_fd(user ? load_with_maps(r, obj) : -ENOMEM);

	if (IS_ERR(file)) {
		ksu_restore_fail(r, PTR_ERR(file),
				 "cannot load the BPF program \"%s\" of type %u: %pe", rec->name,
				 rec->type, file);
	} else {
		struct bpf_prog *prog = file->private_data;

		swap(prog->aux->user, user);
		prog->aux->load_time = rec->load_time;
	}
	free_uid(user);
	return file;
}

static struct file *prog_open_file(struct ksu_restore *r, struct ksu_object *obj,
				   unsigned int flags, const struct cred *cred)
{
	struct file *first = ksu_restore_get(r, obj->id);
	struct bpf_prog *prog;
	int fd;

	if (IS_ERR(first))
		return first;

	prog = first->private_data;
	bpf_prog_inc(prog);
	fd = bpf_prog_new_fd(prog);
	if (fd < 0)
		bpf_prog_put(prog);
	return ksu_bpf_take_fd(fd);
}

static const struct ksu_kind prog_kind = {
	.owns_file	= prog_owns_file,
	.save_file	= prog_save_file,
	.validate	= prog_validate,
	.create		= prog_create,
	.open_file	= prog_open_file,
	.put		= ksu_bpf_put,
	.is_common	= ksu_always_common,
};

ksu_register_kind(bpf_prog, prog_kind);
