// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps an update and those who watch files out of each other's way.
 *
 * A quiet task causes no events. The task that saves is quiet, also while it runs in user
 * space during KSU_SAVE_PAUSE: a fanotify listener is parked then, and could not give it
 * permission to open a file. Any task is quiet while it removes a file from the stash.
 *
 * A task that waits for such a permission cannot park. Those tasks are listed here, so that
 * the listener is not parked before it has answered them.
 */

#include <linux/fsnotify_backend.h>
#include <linux/ksu_notify.h>
#include <linux/sched/task.h>
#include <ksu/engine/save.h>

/* These are static because hooks use them in any task, with or without a save. */
static LIST_HEAD(quiet_tasks);
static LIST_HEAD(waiting_tasks);
static DEFINE_SPINLOCK(lists_lock);

static void add_current(struct ksu_notify_entry *entry, struct list_head *list)
{
	entry->task = get_task_struct(current);
	spin_lock(&lists_lock);
	list_add(&entry->node, list);
	spin_unlock(&lists_lock);
}

void ksu_notify_begin_quiet(struct ksu_notify_entry *entry)
{
	add_current(entry, &quiet_tasks);
}

void ksu_notify_begin_wait(struct ksu_notify_entry *entry)
{
	add_current(entry, &waiting_tasks);
}

void ksu_notify_end(struct ksu_notify_entry *entry)
{
	spin_lock(&lists_lock);
	list_del(&entry->node);
	spin_unlock(&lists_lock);
	put_task_struct(entry->task);
}

/* A NULL @task stands for any kept task. */
static bool is_listed(const struct task_struct *task, struct list_head *list)
{
	struct ksu_notify_entry *entry;
	bool found = false;

	if (list_empty(list))
		return false;
	spin_lock(&lists_lock);
	list_for_each_entry(entry, list, node)
		found |= task ? entry->task == task : ksu_task_is_kept(entry->task);
	spin_unlock(&lists_lock);
	return found;
}

/* KSU may drop the last reference to a file that a program has deleted. That event is real. */
bool ksu_notify_is_hidden(u32 mask)
{
	return !(mask & (FS_DELETE_SELF | FS_UNMOUNT | FS_ERROR)) &&
	       is_listed(current, &quiet_tasks);
}

bool ksu_awaits_permission(const struct task_struct *task)
{
	return is_listed(task, &waiting_tasks);
}

static void end_quiet_save(struct ksu_save *s, void *entry, ksu_id_t id)
{
	ksu_notify_end(entry);
}

void ksu_notify_quiet_save(struct ksu_save *s)
{
	struct ksu_notify_entry *entry = ksu_save_alloc(s, sizeof(*entry));

	if (!entry)
		return;
	ksu_notify_begin_quiet(entry);
	ksu_save_on_undo(s, end_quiet_save, entry, 0);
}
