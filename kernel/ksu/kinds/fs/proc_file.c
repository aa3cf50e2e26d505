// SPDX-License-Identifier: GPL-2.0
/* Saves and restores open regular files in /proc, and how far they have been read. */

#include <linux/file.h>
#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/nsproxy.h>
#include <linux/poll.h>
#include <linux/seq_file.h>
#include <linux/slab.h>
#include <linux/string.h>
#include <linux/sysctl.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/file_tails.h>
#include <ksu/kinds/net_ns.h>
#include <ksu/schema/fs.h>

#include "../../../../fs/proc/internal.h"
#include "seq.h"

#define MOUNT_LINE_MAX (4 * PATH_MAX)

static bool is_one_of(const struct file *file, const char *const *names)
{
	return match_string(names, -1, file->f_path.dentry->d_name.name) >= 0;
}

static bool is_proc_file(const struct inode *inode)
{
	return S_ISREG(inode->i_mode) && ksu_storage_of(inode->i_sb) == KSU_STORAGE_KERNEL;
}

static bool proc_file_owns_file(struct file *file)
{
	return is_proc_file(file_inode(file));
}

/*
 * Some files refer to the address space that their task had when they were opened.
 * Returns false if @file is one of these, and the task has since exited or called exec.
 */
static bool shows_current_mm(struct file *file)
{
	static const char *const direct[] = {
		"auxv", "current", "environ", "mem", "pagemap", NULL
	};
	static const char *const maps[] = { "maps", "smaps", "smaps_rollup", NULL };
	struct task_struct *task;
	struct mm_struct *mm;

	if (is_one_of(file, direct))
		mm = file->private_data;
	else if (is_one_of(file, maps))
		mm = ((struct proc_maps_private *)ksu_proc_seq(file)->private)->mm;
	else
		return true;

	guard(rcu)();
	task = pid_task(proc_pid(file_inode(file)), PIDTYPE_PID);
	return task && mm && mm == READ_ONCE(task->mm);
}

/*
 * A position in the list of mounts means nothing to the next kernel. So if a process
 * has begun to read the list, the rest of it is saved as text.
 */
static void save_unread_mounts(struct ksu_save *s, struct seq_file *m,
			       struct ksu_proc_file_rec *rec)
{
	char *buf __free(kfree) = kmalloc(MOUNT_LINE_MAX, GFP_KERNEL);
	struct seq_file line = { .buf = buf, .size = MOUNT_LINE_MAX, .private = m->private };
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
	/* Passing @first keeps the file's position, in a series whose stop() moves a cursor. */
	m->op->stop(&line, first);
	ksu_refuse_error(s, min(err, 0), "list the mounts");
	rec->index = LLONG_MAX;
}

/* The private data of such a file is the count of changes that it has last reported. */
static bool is_polled_sysctl(const struct file *file)
{
	const struct ctl_table *table = PROC_I(file_inode(file))->sysctl_entry;

	return table && table->poll;
}

/*
 * Returns whether the next poll of @file must report a change. The lists of mounts, swap
 * areas and arrays always do, because the new kernel makes their entries anew.
 */
static bool has_changed(struct file *file)
{
	static const char *const lists[] = { "mdstat", "mountinfo", "mounts", "swaps", NULL };
	void *reported = file->private_data;
	bool changed;

	if (!is_polled_sysctl(file))
		return is_one_of(file, lists);
	changed = vfs_poll(file, NULL) & EPOLLPRI;
	file->private_data = reported;
	return changed;
}

static void save_seq(struct ksu_save *s, struct file *file, struct seq_file *m,
		     struct ksu_proc_file_rec *rec)
{
	static const char *const mounts[] = { "mountinfo", "mounts", NULL };

	guard(mutex)(&m->lock);
	/* The ranges that ioctl() has added through /proc/mtrr end with the open file. */
	if (m->private && !strcmp(file->f_path.dentry->d_name.name, "mtrr"))
		ksu_refuse_path(s, "file", &file->f_path,
				"was used to add memory type ranges, which cannot be carried");
	if (m->private && !strcmp(file->f_path.dentry->d_parent->d_name.name, "pressure"))
		ksu_refuse_path(s, "file", &file->f_path,
				"has a trigger, which can be carried only on a cgroup's file");
	rec->index = m->index;
	rec->read_pos = m->read_pos;
	if (m->count)
		ksu_blob_append(s, &rec->unread, m->buf + m->from, m->count);
	if (m->index && is_one_of(file, mounts))
		save_unread_mounts(s, m, rec);
}

static bool is_in_initial_net(struct task_struct *task)
{
	bool is_initial;

	task_lock(task);
	is_initial = !task->nsproxy || task->nsproxy->net_ns == init_nsproxy.net_ns;
	task_unlock(task);
	return is_initial;
}

/* Returns whether @file is a sysctl of another network namespace, or in its /proc/PID/net. */
static bool shows_other_network(const struct file *file)
{
	const struct ctl_table_header *sysctls = PROC_I(file_inode(file))->sysctl;
	struct net *net = sysctls ? ksu_net_of_sysctls(sysctls->set) : NULL;
	const struct inode *dir = d_inode(file->f_path.dentry->d_parent);
	struct task_struct *task;

	if (net)
		return net != init_nsproxy.net_ns;
	if (dir->i_op != &proc_net_inode_operations)
		return false;
	guard(rcu)();
	task = pid_task(proc_pid(dir), PIDTYPE_PID);
	return task && !is_in_initial_net(task);
}

static ksu_id_t proc_file_save_file(struct ksu_save *s, struct file *file)
{
	struct ksu_proc_file_rec rec = { .path = ksu_path_save(s, &file->f_path) };

	/* After a refusal, @file may be any in /proc, whose private data is not known. */
	if (ksu_save_blocked(s) && !proc_pid(file_inode(file)))
		return 0;
	if (shows_other_network(file))
		ksu_refuse_path(s, "file", &file->f_path, "belongs to another network namespace");
	if (proc_pid(file_inode(file)) && !shows_current_mm(file))
		ksu_refuse_path(s, "file", &file->f_path,
				"shows an address space that its process no longer has");
	if (!ksu_proc_use(file)) {
		ksu_refuse_path(s, "file", &file->f_path, "has been removed");
		return 0;
	}
	rec.changed = s->whole_system && has_changed(file);
	if (ksu_proc_seq(file))
		save_seq(s, file, ksu_proc_seq(file), &rec);
	ksu_proc_unuse(file);
	return ksu_emit(s, proc_file, 0, 0, &rec);
}

static const char *proc_file_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_proc_file_rec *rec = ksu_rec(obj, proc_file);

	return rec->read_pos < 0 || rec->unread.len > MAX_RW_COUNT ? "bad position" : NULL;
}

static struct file *proc_file_open_file(struct ksu_restore *r, struct ksu_object *obj,
					unsigned int flags, const struct cred *cred)
{
	const struct path *path = ksu_restore_get(r, ksu_rec(obj, proc_file)->path);
	struct file *file;

	if (IS_ERR(path))
		return ERR_CAST(path);
	if (obj->live || flags & O_PATH || !is_proc_file(d_inode(path->dentry)))
		return ERR_PTR(ksu_restore_fail(r, -EINVAL, "bad /proc file %u", obj->id));

	file = dentry_open(path, flags, cred);
	if (IS_ERR(file))
		ksu_restore_fail(r, PTR_ERR(file), "cannot open %pd4: %pe", path->dentry, file);
	else
		obj->live = file;
	return file;
}

/*
 * Some files take a reference to the address space or the root of their task when they
 * are opened. The task may not have had its own at that time, so this opens @file again
 * and swaps the private data of the two files.
 */
static int reopen(struct file *file)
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

int ksu_seq_restore(struct seq_file *m, loff_t index, loff_t read_pos,
		    const struct ksu_blob *unread)
{
	m->index = index;
	m->read_pos = read_pos;
	if (!unread->len)
		return 0;

	/* A few files allocate their buffer at open(). The new buffer must not be smaller. */
	kvfree(m->buf);
	m->size = max(m->size, PAGE_ALIGN(unread->len));
	m->buf = kvmalloc(m->size, GFP_KERNEL_ACCOUNT);
	if (!m->buf)
		return -ENOMEM;
	memcpy(m->buf, unread->data, unread->len);
	m->count = unread->len;
	return 0;
}

static int proc_file_link(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_proc_file_rec *rec = ksu_rec(obj, proc_file);
	struct file *file = obj->live;
	int err = 0;

	if (!file)
		return 0;
	if (proc_pid(file_inode(file)))
		err = reopen(file);
	if (!err && ksu_proc_seq(file))
		err = ksu_seq_restore(ksu_proc_seq(file), rec->index, rec->read_pos, &rec->unread);
	return err;
}

/* A change is reported only once, and adding the file to an epoll would have used that up. */
static void proc_file_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	struct file *file = obj->live;

	if (!file || !ksu_rec(obj, proc_file)->changed)
		return;
	if (ksu_proc_seq(file))
		ksu_proc_seq(file)->poll_event--;
	else if (is_polled_sysctl(file))
		file->private_data--;
}

static const struct ksu_kind proc_file_kind = {
	.owns_file	= proc_file_owns_file,
	.save_file	= proc_file_save_file,
	.validate	= proc_file_validate,
	.open_file	= proc_file_open_file,
	.link		= proc_file_link,
	.commit		= proc_file_commit,
};

ksu_register_kind(proc_file, proc_file_kind);
