// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps the admin's ties, which name descriptors of processes that start afresh in the
 * next boot, and has their files saved.
 *
 * A tie remembers the path that its descriptor was open on, so it never applies to
 * another file that gets the same number. It takes no reference to the file, because
 * the last close must still take effect.
 */

#include <linux/file.h>
#include <linux/fs.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <ksu/engine/access.h>
#include <ksu/kinds/tie.h>

#include "held.h"
#include "requests.h"

struct tie {
	struct list_head node;
	struct pid *process;
	int fd;
	struct path path;
	struct ksu_bytes greeting;
	bool accepted;
};

/* The process and the file of a tie, to which a save has references until it is undone. */
struct pinned_tie {
	const struct tie *tie;
	struct task_struct *task;
	struct file *file;
};

/* The admin's requests last from one system call to the next. ksu_lock protects them. */
static struct list_head ties[] = {
	[KSU_TIE_REDELIVER]	= LIST_HEAD_INIT(ties[KSU_TIE_REDELIVER]),
	[KSU_TIE_HOLD]		= LIST_HEAD_INIT(ties[KSU_TIE_HOLD]),
};

/* Returns the file that the descriptor refers to now, with a reference, or an ERR_PTR(). */
static struct file *get_present_file(const struct tie *tie)
{
	struct task_struct *process;

	guard(rcu)();
	process = pid_task(tie->process, PIDTYPE_TGID);
	if (!process || process->flags & PF_KTHREAD)
		return ERR_PTR(-ESRCH);
	return ksu_get_file_of(process, tie->fd) ?: ERR_PTR(-EBADF);
}

static int resolve(struct tie *tie, const struct ksu_tie *request)
{
	struct file *file;
	int err = 0;

	tie->process = find_get_pid(request->pid);
	tie->fd = request->fd;
	file = get_present_file(tie);
	if (IS_ERR(file))
		return PTR_ERR(file);

	tie->path = file->f_path;
	path_get(&tie->path);
	if (request->type == KSU_TIE_REDELIVER)
		err = ksu_unix_can_redeliver(file, request->greeting_len);
	else if (request->greeting_len)
		err = -EINVAL;
	fput(file);
	return err;
}

static int copy_greeting(struct tie *tie, const struct ksu_tie *request)
{
	void *data = memdup_user(u64_to_user_ptr(request->greeting), request->greeting_len);

	if (IS_ERR(data))
		return PTR_ERR(data);
	tie->greeting = (struct ksu_bytes){ data, request->greeting_len };
	return 0;
}

int ksu_tie_propose(const void __user *from, size_t size)
{
	struct ksu_tie request;
	struct tie *tie;
	int err;

	lockdep_assert_held(&ksu_lock);

	err = copy_struct_from_user(&request, sizeof(request), from, size);
	if (err)
		return err;
	if (request.type >= ARRAY_SIZE(ties))
		return -EINVAL;
	if (request.greeting_len > KSU_MAX_GREETING)
		return -E2BIG;

	tie = kzalloc(sizeof(*tie), GFP_KERNEL);
	if (!tie)
		return -ENOMEM;
	/* The newest tie comes first, so that a later greeting replaces an earlier one. */
	list_add(&tie->node, &ties[request.type]);
	return resolve(tie, &request) ?: copy_greeting(tie, &request);
}

static void settle(struct list_head *list, bool accept, bool marked)
{
	struct tie *tie, *next;

	list_for_each_entry_safe(tie, next, list, node) {
		tie->accepted |= accept;
		if (tie->accepted && marked)
			continue;
		list_del(&tie->node);
		path_put(&tie->path);
		put_pid(tie->process);
		kfree(tie->greeting.data);
		kfree(tie);
	}
}

void ksu_ties_settle(bool accept, bool marked)
{
	lockdep_assert_held(&ksu_lock);

	for (size_t type = 0; type < ARRAY_SIZE(ties); type++)
		settle(&ties[type], accept, marked);
}

bool ksu_file_is_held(struct task_struct *task, const struct file *file)
{
	const struct tie *tie;

	lockdep_assert_held(&ksu_lock);

	list_for_each_entry(tie, &ties[KSU_TIE_HOLD], node)
		if (tie->process == task_tgid(task) && path_equal(&tie->path, &file->f_path))
			return true;
	return false;
}

static void unpin(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct pinned_tie *pinned = live;

	fput(pinned->file);
	if (pinned->task)
		put_task_struct(pinned->task);
}

/*
 * Returns NULL if @tie has no effect, because its process has exited or is kept after
 * all, or its descriptor has been closed. It also does so after blocking the update.
 */
static struct pinned_tie *pin(struct ksu_save *s, const struct tie *tie)
{
	struct pinned_tie *pinned = ksu_save_alloc(s, sizeof(*pinned));

	if (!pinned)
		return NULL;
	pinned->tie = tie;
	pinned->file = get_present_file(tie);
	if (IS_ERR(pinned->file))
		return NULL;
	pinned->task = get_pid_task(tie->process, PIDTYPE_TGID);
	if (ksu_save_on_undo(s, unpin, pinned, 0))
		return NULL;

	if (!pinned->task || ksu_task_is_kept(pinned->task))
		return NULL;
	return path_equal(&tie->path, &pinned->file->f_path) ? pinned : NULL;
}

static void save_redelivered(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct pinned_tie *pinned = live;

	ksu_unix_redeliver(s, pinned->file, pinned->tie->greeting);
}

static void save_held(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct pinned_tie *pinned = live;

	ksu_held_save(s, pinned->file);
}

static void save_ties(struct ksu_save *s, enum ksu_tie_type type, ksu_action_t save)
{
	struct tie *tie;

	list_for_each_entry(tie, &ties[type], node) {
		struct pinned_tie *pinned = pin(s, tie);

		if (!pinned)
			continue;
		s->where = (struct ksu_where){
			.kind = KSU_BLOCKER_FD,
			.task = pinned->task,
			.fd = tie->fd,
		};
		ksu_save_later(s, save, pinned, 0);
		s->where = (struct ksu_where){};
	}
}

void ksu_ties_save(struct ksu_save *s)
{
	lockdep_assert_held(&ksu_lock);

	save_ties(s, KSU_TIE_HOLD, save_held);
	save_ties(s, KSU_TIE_REDELIVER, save_redelivered);
}
