// SPDX-License-Identifier: GPL-2.0
/* Saves and restores open regular files in /proc, and how far they have been read. */

#include <linux/file.h>
#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/poll.h>
#include <linux/seq_file.h>
#include <linux/slab.h>
#include <linux/string.h>
#include <linux/sysctl.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/file_tails.h>
#include <ksu/kinds/kernel_file.h>
#include <ksu/schema/fs.h>

#include "../../../../fs/proc/internal.h"
#include "pressure.h"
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

/* These files of a task refer to the address space that it had when they were opened. */
static const char *const files_with_mm[] = {
	"auxv", "current", "environ", "exec", "fscreate", "keycreate", "mem", "pagemap", "prev",
	"sockcreate", NULL
};

static const char *const lists_with_mm[] = { "maps", "numa_maps", "smaps", "smaps_rollup", NULL };
static const char *const lists_of_mounts[] = { "mountinfo", "mounts", "mountstats", NULL };

static bool is_mm_of_task(const struct file *file, const struct mm_struct *mm)
{
	struct task_struct *task;

	guard(rcu)();
	task = pid_task(proc_pid(file_inode(file)), PIDTYPE_PID);
	return task && mm && mm == READ_ONCE(task->mm);
}

/* Returns whether the open file keeps nothing, or nothing but a seq_file that KSU can find. */
static bool is_plain(struct file *file, int (*release)(struct inode *inode, struct file *file))
{
	return !release || (ksu_releases_only_seq(release) && ksu_proc_seq(file));
}

static const char has_state[] = "keeps state while it is open, and cannot be carried";

/* Those files that take hold of a part of their task cannot be opened without the task. */
static const char *find_task_blocker(struct ksu_save *s, struct file *file)
{
	const struct mm_struct *mm = NULL;
	const char *why;

	if (is_one_of(file, files_with_mm))
		mm = file->private_data;
	else if (is_one_of(file, lists_with_mm))
		mm = ((struct proc_maps_private *)ksu_proc_seq(file)->private)->mm;
	else if (!is_one_of(file, lists_of_mounts))
		return is_plain(file, file->f_op->release) ? NULL : has_state;

	if (ksu_is_gone(s, file->f_path.dentry))
		why = "belongs to a task that has exited, or is not kept";
	else if (!is_one_of(file, lists_of_mounts) && !is_mm_of_task(file, mm))
		why = "shows an address space that its process no longer has";
	else
		return NULL;
	/* Usually a program such as ps has the file open, and only for a moment. */
	ksu_refuse_as_passing(s);
	return why;
}

static bool is_global(const struct proc_dir_entry *entry, const char *name)
{
	return entry && entry->parent == &proc_root && !strcmp(entry->name, name);
}

static bool is_pressure_file(const struct file *file)
{
	return PDE(file_inode(file)) && is_global(PDE(file_inode(file))->parent, "pressure");
}

/* Returns why opening @file again would not give the same file, or NULL. It must be in use. */
static const char *find_blocker(struct ksu_save *s, struct file *file)
{
	const struct proc_dir_entry *entry = PDE(file_inode(file));

	if (proc_pid(file_inode(file)))
		return find_task_blocker(s, file);
	/* Sysctls have no entry. Those from proc_create_seq() and its like have @seq_ops. */
	if (!entry || entry->seq_ops || is_pressure_file(file))
		return NULL;
	if (is_global(entry, "kmsg"))
		return s->whole_system ? NULL : "can be carried only with the whole system";
	/* The ranges that ioctl() has added through /proc/mtrr end with the open file. */
	if (is_global(entry, "mtrr"))
		return ksu_proc_seq(file)->private ?
		       "was used to add memory type ranges, which cannot be carried" : NULL;
	return is_plain(file, entry->proc_ops->proc_release) ? NULL : has_state;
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

static void save_seq(struct ksu_save *s, struct file *file, ksu_id_t id,
		     struct ksu_proc_file_rec *rec)
{
	struct seq_file *m = ksu_proc_seq(file);

	guard(mutex)(&m->lock);
	if (is_pressure_file(file))
		ksu_system_trigger_save(s, m, id);
	rec->index = m->index;
	rec->read_pos = m->read_pos;
	if (m->count)
		ksu_blob_append(s, &rec->unread, m->buf + m->from, m->count);
	if (m->index && proc_pid(file_inode(file)) && is_one_of(file, lists_of_mounts))
		save_unread_mounts(s, m, rec);
}

static ksu_id_t proc_file_save_file(struct ksu_save *s, struct file *file)
{
	struct ksu_proc_file_rec rec = { .path = ksu_path_save(s, &file->f_path) };
	ksu_id_t id = ksu_save_new_id(s);
	const char *why;

	if (!ksu_proc_use(file)) {
		if (!ksu_save_blocked(s))
			ksu_refuse_path(s, "file", &file->f_path, "has been removed");
		return 0;
	}
	why = find_blocker(s, file);
	if (why)
		ksu_refuse_path(s, "file", &file->f_path, why);
	else if (ksu_proc_seq(file))
		save_seq(s, file, id, &rec);
	rec.changed = s->whole_system && has_changed(file);
	ksu_proc_unuse(file);
	return ksu_emit(s, proc_file, id, 0, &rec);
}

static const char *proc_file_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_proc_file_rec *rec = ksu_rec(obj, proc_file);

	return rec->read_pos < 0 || rec->unread.len > MAX_RW_COUNT ? "bad position" : NULL;
}

static struct file *open_with_trigger(struct ksu_object *obj, const struct path *path,
				      unsigned int flags, const struct cred *cred)
{
	struct ksu_object *trigger = ksu_first_child(obj, system_trigger);
	struct file *file = dentry_open(path, flags, cred);
	int err;

	if (IS_ERR(file) || !trigger)
		return file;
	err = is_pressure_file(file) ? ksu_system_trigger_restore(trigger, file) : -EINVAL;
	if (!err)
		return file;
	fput(file);
	return ERR_PTR(err);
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

	file = open_with_trigger(obj, path, flags, cred);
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

static int proc_file_link(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_proc_file_rec *rec = ksu_rec(obj, proc_file);
	struct file *file = obj->live;
	int err = 0;

	if (!file)
		return 0;
	/* The lists of mappings take any address as their index, and end at -1. */
	if (rec->index < 0 && !(proc_pid(file_inode(file)) && is_one_of(file, lists_with_mm)))
		return -EINVAL;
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
