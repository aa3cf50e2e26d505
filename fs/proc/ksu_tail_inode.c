// SPDX-License-Identifier: GPL-2.0
/* Open files in /proc. Compiled as the tail of proc/inode.c. */

#include <linux/ctype.h>
#include <ksu/engine/feature.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/path.h>
#include <ksu/schema/fs.h>

#define KSU_MOUNT_LINE_MAX (4 * PATH_MAX)

/*
 * What every series has from the start, and what keeps no state beyond a read
 * position. A name that not every configuration has is followed by its feature.
 */
struct ksu_proc_name {
	const char *name;
	const char *feature;
};

#define KSU_SYSCTL(name) { "sys" name, "proc_sysctl" }

static const struct ksu_proc_name ksu_proc_global_names[] = {
	{ "" }, { "cmdline" }, { "cpuinfo" }, { "diskstats" }, { "filesystems" }, { "interrupts" },
	{ "loadavg" }, { "locks", "file_locks" }, { "meminfo" }, { "mtrr", "proc_mtrr" },
	{ "partitions" }, { "stat" }, { "swaps", "proc_swaps" }, { "uptime" }, { "version" },
	{ "vmstat" },
	KSU_SYSCTL(""), KSU_SYSCTL("/fs/file-max"), KSU_SYSCTL("/fs/file-nr"),
	KSU_SYSCTL("/fs/nr_open"), KSU_SYSCTL("/fs/pipe-max-size"),
	KSU_SYSCTL("/kernel/cap_last_cap"), KSU_SYSCTL("/kernel/domainname"),
	KSU_SYSCTL("/kernel/hostname"), KSU_SYSCTL("/kernel/ngroups_max"),
	KSU_SYSCTL("/kernel/osrelease"), KSU_SYSCTL("/kernel/ostype"),
	KSU_SYSCTL("/kernel/pid_max"), KSU_SYSCTL("/kernel/random/boot_id"),
	KSU_SYSCTL("/kernel/random/entropy_avail"), KSU_SYSCTL("/kernel/random/uuid"),
	KSU_SYSCTL("/kernel/threads-max"), KSU_SYSCTL("/net/core/somaxconn"),
	KSU_SYSCTL("/vm/max_map_count"), KSU_SYSCTL("/vm/min_free_kbytes"),
	KSU_SYSCTL("/vm/overcommit_memory"), KSU_SYSCTL("/vm/swappiness"),
	{}
};

static const struct ksu_proc_name ksu_proc_task_names[] = {
	{ "" }, { "auxv" }, { "cgroup" }, { "children", "proc_children" },
	{ "cmdline" }, { "comm" }, { "environ" }, { "fd" }, { "fdinfo" }, { "io", "io_accounting" },
	{ "limits" }, { "maps" }, { "mem" }, { "mountinfo" }, { "mounts" }, { "net" },
	{ "net/dev" }, { "net/netstat" }, { "net/route" }, { "net/snmp" }, { "net/tcp" },
	{ "net/udp" }, { "net/unix", "proc_unix" }, { "oom_score" }, { "oom_score_adj" },
	{ "pagemap", "proc_pages" }, { "smaps", "proc_pages" }, { "smaps_rollup", "proc_pages" },
	{ "stat" }, { "statm" }, { "status" }, { "task" },
	{}
};

static const struct ksu_proc_name *ksu_proc_find(const struct ksu_proc_name *list, const char *name)
{
	for (; list->name; list++)
		if (!strcmp(name, list->name))
			return list;
	return NULL;
}

static bool ksu_proc_is_one_of(const struct file *file, const char *const *names)
{
	return match_string(names, -1, file->f_path.dentry->d_name.name) >= 0;
}

/* Steps over a pid at *@name, if it is that of a kept task. */
static bool ksu_proc_skip_kept(const char **name)
{
	struct task_struct *task;
	pid_t nr = 0;

	while (isdigit(**name))
		nr = nr * 10 + *(*name)++ - '0';
	*name += **name == '/';

	guard(rcu)();
	task = find_task_by_pid_ns(nr, &init_pid_ns);
	return task && ksu_task_is_kept(task);
}

void ksu_proc_check_name(struct ksu_save *s, const struct path *path, const char *name)
{
	const struct ksu_proc_name *entry, *list = ksu_proc_global_names;
	struct pid *pid = proc_pid(d_inode(path->dentry));
	bool kept = true;

	if (isdigit(*name)) {
		list = ksu_proc_task_names;
		/* The number may have passed to another process. */
		kept = (!pid || pid_has_task(pid, PIDTYPE_PID)) && ksu_proc_skip_kept(&name);
		if (kept && strstarts(name, "task/")) {
			name += strlen("task/");
			kept = ksu_proc_skip_kept(&name);
		}
	}
	entry = ksu_proc_find(list, name);
	if (proc_pid_ns(path->dentry->d_sb) != &init_pid_ns)
		ksu_refuse_path(s, "file", path, "belongs to another pid namespace");
	else if (!kept)
		ksu_refuse_path(s, "file", path, "belongs to a process that is not kept");
	else if (!entry)
		ksu_refuse_path(s, "file", path, "cannot be carried");
	else if (entry->feature)
		ksu_need(s, entry->feature);
}

static bool ksu_is_proc_file(const struct inode *inode)
{
	return S_ISREG(inode->i_mode) && ksu_storage_of(inode->i_sb) == KSU_STORAGE_KERNEL;
}

static bool ksu_proc_owns_file(struct file *file)
{
	return ksu_is_proc_file(file_inode(file));
}

static struct seq_file *ksu_proc_seq(struct file *file)
{
	loff_t (*llseek)(struct file *file, loff_t offset, int whence) = file->f_op->llseek;

	if (llseek == proc_reg_llseek)
		llseek = PDE(file_inode(file))->proc_ops->proc_lseek;
	return llseek == seq_lseek ? file->private_data : NULL;
}

/* Whether the file still shows the memory that its task has, and not that from before an exec. */
static bool ksu_proc_is_current(struct file *file)
{
	static const char *const direct[] = { "auxv", "environ", "mem", "pagemap", NULL };
	static const char *const maps[] = { "maps", "smaps", "smaps_rollup", NULL };
	struct task_struct *task;
	struct mm_struct *mm;

	if (ksu_proc_is_one_of(file, direct))
		mm = file->private_data;
	else if (ksu_proc_is_one_of(file, maps))
		mm = ((struct proc_maps_private *)ksu_proc_seq(file)->private)->mm;
	else
		return true;

	guard(rcu)();
	task = pid_task(proc_pid(file_inode(file)), PIDTYPE_PID);
	return task && mm && mm == READ_ONCE(task->mm);
}

/*
 * A place in the list of mounts means nothing to the next kernel, so the rest of
 * a listing that has been begun is saved as text.
 */
static void ksu_proc_save_mounts(struct ksu_save *s, struct seq_file *m,
				 struct ksu_proc_file_rec *rec)
{
	char *buf __free(kfree) = kmalloc(KSU_MOUNT_LINE_MAX, GFP_KERNEL);
	struct seq_file line = { .buf = buf, .size = KSU_MOUNT_LINE_MAX, .private = m->private };
	loff_t pos = m->index;
	void *first;
	int err = 0;

	if (ksu_refuse_error(s, buf ? 0 : -ENOMEM, "list the mounts"))
		return;
	first = m->op->start(&line, &pos);
	for (void *mount = first; mount && err >= 0; mount = m->op->next(&line, mount, &pos)) {
		line.count = 0;
		err = m->op->show(&line, mount);
		if (seq_has_overflowed(&line))
			err = -E2BIG;
		if (!err)
			ksu_blob_append(s, &rec->unread, buf, line.count);
	}
	/* This leaves the file where it was. */
	m->op->stop(&line, first);
	ksu_refuse_error(s, min(err, 0), "list the mounts");
	rec->index = LLONG_MAX;
}

static ksu_id_t ksu_proc_save_file(struct ksu_save *s, struct file *file)
{
	static const char *const mounts[] = { "mountinfo", "mounts", NULL };
	struct ksu_proc_file_rec rec = { .path = ksu_path_save(s, &file->f_path) };
	struct seq_file *m;

	/* Only a listed file is sure not to vanish with its module. */
	if (ksu_save_blocked(s) && !proc_pid(file_inode(file)))
		return 0;
	if (proc_pid(file_inode(file)) && !ksu_proc_is_current(file))
		ksu_refuse_path(s, "file", &file->f_path, "shows memory that is gone");

	m = ksu_proc_seq(file);
	if (m) {
		guard(mutex)(&m->lock);
		/* Ranges that were added by ioctl() go when the file is closed. */
		if (m->private && !strcmp(file->f_path.dentry->d_name.name, "mtrr"))
			ksu_refuse_path(s, "file", &file->f_path, "has added memory ranges");
		rec.index = m->index;
		rec.read_pos = m->read_pos;
		if (m->count)
			ksu_blob_append(s, &rec.unread, m->buf + m->from, m->count);
		if (m->index && ksu_proc_is_one_of(file, mounts))
			ksu_proc_save_mounts(s, m, &rec);
	}
	return ksu_emit(s, proc_file, 0, 0, &rec);
}

static const char *ksu_proc_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_proc_file_rec *rec = ksu_rec(obj, proc_file);

	return rec->read_pos < 0 || rec->unread.len > MAX_RW_COUNT ? "bad position" : NULL;
}

static struct file *ksu_proc_open_file(struct ksu_restore *r, struct ksu_object *obj,
				       unsigned int flags, const struct cred *cred)
{
	const struct path *path = ksu_restore_get(r, ksu_rec(obj, proc_file)->path);
	struct file *file;

	if (IS_ERR(path))
		return ERR_CAST(path);
	if (obj->live || flags & O_PATH || !ksu_is_proc_file(d_inode(path->dentry)))
		return ERR_PTR(ksu_restore_fail(r, -EINVAL, "bad /proc file %u", obj->id));

	file = dentry_open(path, flags, cred);
	if (IS_ERR(file))
		ksu_restore_fail(r, PTR_ERR(file), "cannot open %pd4: %pe", path->dentry, file);
	else
		obj->live = file;
	return file;
}

/* Some files hold on to the memory or root of their task, which has its own only by now. */
static int ksu_proc_reopen(struct file *file)
{
	struct file *fresh = dentry_open(&file->f_path, file->f_flags, file->f_cred);

	if (IS_ERR(fresh))
		return PTR_ERR(fresh);
	swap(file->private_data, fresh->private_data);
	if (ksu_proc_seq(file)) {
		ksu_proc_seq(file)->file = file;
		ksu_proc_seq(fresh)->file = fresh;
	}
	fput(fresh);
	return 0;
}

static int ksu_proc_seek(struct seq_file *m, const struct ksu_proc_file_rec *rec)
{
	m->index = rec->index;
	m->read_pos = rec->read_pos;
	if (!rec->unread.len)
		return 0;

	/* A few files come with a buffer, of a size that suits them. */
	kvfree(m->buf);
	m->size = max(m->size, PAGE_ALIGN(rec->unread.len));
	m->buf = kvmalloc(m->size, GFP_KERNEL_ACCOUNT);
	if (!m->buf)
		return -ENOMEM;
	memcpy(m->buf, rec->unread.data, rec->unread.len);
	m->count = rec->unread.len;
	return 0;
}

static int ksu_proc_link(struct ksu_restore *r, struct ksu_object *obj)
{
	struct file *file = obj->live;
	int err = 0;

	if (!file)
		return 0;
	if (proc_pid(file_inode(file)))
		err = ksu_proc_reopen(file);
	if (!err && ksu_proc_seq(file))
		err = ksu_proc_seek(ksu_proc_seq(file), ksu_rec(obj, proc_file));
	return err;
}

static const struct ksu_kind ksu_proc_kind = {
	.owns_file	= ksu_proc_owns_file,
	.save_file	= ksu_proc_save_file,
	.validate	= ksu_proc_validate,
	.open_file	= ksu_proc_open_file,
	.link		= ksu_proc_link,
};

ksu_register_kind(proc_file, ksu_proc_kind);
