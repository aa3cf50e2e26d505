// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps the list of the connections that the admin lets an update close. Implements
 * <ksu/kinds/disconnect.h>.
 *
 * A disconnect for a descriptor remembers the path that the descriptor was open on, so
 * it never applies to another connection that gets the same number. It takes no
 * reference to the file, because the last close must still take effect.
 */

#include <linux/file.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/xarray.h>
#include <ksu/compat/fs.h>
#include <ksu/engine/access.h>
#include <ksu/engine/mark.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/disconnect.h>

#include "../task/tree.h"
#include "requests.h"

/*
 * A &struct ksu_disconnect that has been looked up. If @path is empty, it covers every
 * socket of @process and of its descendants.
 */
struct disconnect {
	struct list_head node;
	struct pid *process;
	struct path path;
	bool accepted;
};

/* The admin's requests last from one system call to the next. ksu_lock protects them. */
static LIST_HEAD(disconnects);

/* The set of the inodes that the disconnects cover. */
DEFINE_KSU_SAVE_XARRAY(covered);

static unsigned long index_of(const struct inode *inode)
{
	return (unsigned long)inode / sizeof(*inode);
}

static bool can_be_disconnected(const struct file *file)
{
	umode_t mode = file_inode(file)->i_mode;

	return !(file->f_mode & FMODE_PATH) && (S_ISSOCK(mode) || S_ISFIFO(mode));
}

/* Looks for a thread that has a descriptor table, as the main thread may have exited. */
struct file *ksu_get_file_of(struct task_struct *process, int fd)
{
	struct task_struct *task;

	RCU_LOCKDEP_WARN(!rcu_read_lock_held(), "walking the threads without RCU");

	for_each_thread(process, task)
		if (READ_ONCE(task->files))
			return fget_task(task, fd);
	return NULL;
}

static int resolve_fd(struct disconnect *disconnect, struct task_struct *process, int fd)
{
	struct file *file = ksu_get_file_of(process, fd);

	if (!file)
		return -EBADF;
	if (can_be_disconnected(file)) {
		disconnect->path = file->f_path;
		path_get(&disconnect->path);
	}
	fput(file);
	return disconnect->path.dentry ? 0 : -ENOTSOCK;
}

static int resolve(struct disconnect *disconnect, const struct ksu_disconnect *request)
{
	struct task_struct *process;

	guard(rcu)();
	disconnect->process = get_pid(find_vpid(request->pid));
	process = pid_task(disconnect->process, PIDTYPE_TGID);
	if (!process || process->flags & PF_KTHREAD)
		return -ESRCH;
	if (!ksu_task_is_kept(process))
		return -ECHILD;
	return request->fd == -1 ? 0 : resolve_fd(disconnect, process, request->fd);
}

int ksu_disconnect_propose(const void __user *from, size_t size)
{
	struct ksu_disconnect request;
	struct disconnect *disconnect;
	int err;

	lockdep_assert_held(&ksu_lock);

	err = copy_struct_from_user(&request, sizeof(request), from, size);
	if (err)
		return err;
	disconnect = kzalloc(sizeof(*disconnect), GFP_KERNEL);
	if (!disconnect)
		return -ENOMEM;
	list_add(&disconnect->node, &disconnects);
	return resolve(disconnect, &request);
}

static bool has_mark(const struct disconnect *disconnect, u8 marks)
{
	struct task_struct *process;

	guard(rcu)();
	process = pid_task(disconnect->process, PIDTYPE_TGID);
	return process && READ_ONCE(process->ksu.marks) & marks;
}

void ksu_disconnects_settle(bool accept)
{
	struct disconnect *disconnect, *next;

	lockdep_assert_held(&ksu_lock);

	list_for_each_entry_safe(disconnect, next, &disconnects, node) {
		disconnect->accepted |= accept;
		if (disconnect->accepted && has_mark(disconnect, KSU_MARK_KEEP))
			continue;
		list_del(&disconnect->node);
		path_put(&disconnect->path);
		put_pid(disconnect->process);
		kfree(disconnect);
	}
}

static void cover(struct ksu_save *s, const struct inode *inode)
{
	void *old = xa_store(covered(s), index_of(inode), xa_mk_value(0), GFP_KERNEL);

	ksu_refuse_error(s, xa_err(old), "note what may be disconnected");
}

static void cover_sockets(struct ksu_save *s, struct task_struct *task)
{
	struct file *file;

	for (unsigned int fd = 0; (file = ksu_next_file(task, &fd)); fd++) {
		if (S_ISSOCK(file_inode(file)->i_mode))
			cover(s, file_inode(file));
		fput(file);
		cond_resched();
	}
}

static bool descends_from(struct task_struct *task, const struct pid *process)
{
	guard(rcu)();
	for (; ksu_task_is_kept(task) && pid_alive(task); task = rcu_dereference(task->real_parent))
		if (task_tgid(task) == process)
			return true;
	return false;
}

static void cover_tree(struct ksu_save *s, const struct ksu_tree *tree, const struct pid *process)
{
	const struct files_struct *last = NULL;

	for (unsigned int i = 0; i < tree->nr_tasks; i++) {
		struct task_struct *task = tree->tasks[i];

		if (READ_ONCE(task->files) == last || !descends_from(task, process))
			continue;
		last = READ_ONCE(task->files);
		cover_sockets(s, task);
	}
}

void ksu_disconnects_apply(struct ksu_save *s, const struct ksu_tree *tree)
{
	const struct disconnect *disconnect;

	lockdep_assert_held(&ksu_lock);

	list_for_each_entry(disconnect, &disconnects, node) {
		if (!disconnect->path.dentry)
			cover_tree(s, tree, disconnect->process);
		else if (has_mark(disconnect, KSU_MARK_KEEP | KSU_MARK_CHECK))
			cover(s, d_inode(disconnect->path.dentry));
	}
}

/*
 * Returns whether a disconnect covers the descriptor at &ksu_save.where. If that is a
 * socket or a pipe, this also sets %KSU_BLOCKER_DISCONNECTABLE in its flags.
 */
static bool may_disconnect(struct ksu_save *s)
{
	struct ksu_where *where = &s->where;
	bool allowed = false;
	struct file *file;

	if (where->kind != KSU_BLOCKER_FD)
		return false;
	file = fget_task(where->task, where->fd);
	if (!file)
		return false;
	if (can_be_disconnected(file)) {
		allowed = xa_load(covered(s), index_of(file_inode(file)));
		where->flags |= KSU_BLOCKER_DISCONNECTABLE;
	}
	fput(file);
	return allowed;
}

bool ksu_disconnect_or_refuse(struct ksu_save *s, const char *fmt, ...)
{
	unsigned int flags = s->where.flags;
	bool allowed = may_disconnect(s);
	va_list args;

	va_start(args, fmt);
	if (!allowed)
		ksu_refuse(s, "%pV", &(struct va_format){ fmt, &args });
	va_end(args);
	s->where.flags = flags;
	return allowed;
}
