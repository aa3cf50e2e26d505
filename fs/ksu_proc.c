// SPDX-License-Identifier: GPL-2.0
/* Open files in /proc. Compiled as the tail of proc/inode.c. */

#include <linux/ctype.h>
#include <ksu/file.h>
#include <ksu/path.h>
#include <ksu/restore.h>
#include <ksu/save.h>
#include <ksu/schema/fs.h>

/*
 * What every kernel has from the start, and what keeps no state beyond a read
 * position. A final slash stands for all that is in a directory.
 */
static const char *const ksu_proc_global_names[] = {
	"", "cmdline", "cpuinfo", "diskstats", "filesystems", "interrupts", "loadavg", "locks",
	"meminfo", "partitions", "stat", "swaps", "sys", "sys/fs/", "sys/kernel/",
	"sys/net/core/", "sys/vm/", "uptime", "version", "vmstat", NULL
};

static const char *const ksu_proc_task_names[] = {
	"", "auxv", "cgroup", "children", "cmdline", "comm", "environ", "fd", "fdinfo", "io",
	"limits", "maps", "mem", "mountinfo", "mounts", "net", "net/dev", "net/netstat",
	"net/route", "net/snmp", "net/tcp", "net/udp", "net/unix", "oom_score", "oom_score_adj",
	"pagemap", "smaps", "smaps_rollup", "stat", "statm", "status", "task", NULL
};

static bool ksu_proc_is_listed(const char *const *list, const char *name)
{
	for (; *list; list++) {
		size_t len = strlen(*list);

		if (len && (*list)[len - 1] == '/' ? strstarts(name, *list) : !strcmp(name, *list))
			return true;
	}
	return false;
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
	const char *const *list = ksu_proc_global_names;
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
	if (proc_pid_ns(path->dentry->d_sb) != &init_pid_ns)
		ksu_refuse_path(s, "file", path, "belongs to another pid namespace");
	else if (!kept)
		ksu_refuse_path(s, "file", path, "belongs to a process that is not kept");
	else if (!ksu_proc_is_listed(list, name))
		ksu_refuse_path(s, "file", path, "cannot be carried");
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
	const char *name = file->f_path.dentry->d_name.name;
	struct task_struct *task;
	struct mm_struct *mm;

	if (ksu_proc_is_listed(direct, name))
		mm = file->private_data;
	else if (ksu_proc_is_listed(maps, name))
		mm = ((struct proc_maps_private *)ksu_proc_seq(file)->private)->mm;
	else
		return true;

	guard(rcu)();
	task = pid_task(proc_pid(file_inode(file)), PIDTYPE_PID);
	return task && mm && mm == READ_ONCE(task->mm);
}

static ksu_id_t ksu_proc_save_file(struct ksu_save *s, struct file *file)
{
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
		rec.index = m->index;
		rec.read_pos = m->read_pos;
		if (m->count)
			ksu_blob_append(s, &rec.unread, m->buf + m->from, m->count);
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
