// SPDX-License-Identifier: GPL-2.0
/* The list of blockers: the reasons why an update is refused. */

#define pr_fmt(fmt) "ksu: " fmt

#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <ksu/limits.h>

#include "blockers.h"

struct entry {
	struct list_head node;
	struct ksu_blocker blocker;
};

static void describe(struct ksu_blocker *blocker, const struct ksu_where *where)
{
	blocker->kind = where->kind;
	blocker->flags = where->flags;
	blocker->fd = where->kind == KSU_BLOCKER_FD ? where->fd : -1;
	/* For any other kind, the start is the id of a mount that is refused, or 0. */
	blocker->start = where->start;
	if (where->kind == KSU_BLOCKER_MAPPING)
		blocker->end = where->end;
	if (where->task) {
		blocker->pid = where->task->tgid;
		blocker->tid = where->task->pid;
		/* get_task_comm() would take the task's lock, which the caller may hold. */
		rcu_read_lock();
		strscpy(blocker->comm,
			pid_alive(where->task) ? where->task->group_leader->comm : where->task->comm,
			sizeof(blocker->comm));
		rcu_read_unlock();
	}
}

void ksu_blockers_add(struct ksu_blockers *blockers, const struct ksu_where *where,
		      const char *fmt, va_list args)
{
	struct entry *entry = NULL;

	if (blockers->count++ < KSU_MAX_BLOCKERS)
		entry = kzalloc(sizeof(*entry), GFP_ATOMIC | __GFP_NOWARN);
	if (!entry)
		return;

	describe(&entry->blocker, where);
	vsnprintf(entry->blocker.reason, sizeof(entry->blocker.reason), fmt, args);
	list_add_tail(&entry->node, &blockers->list);
}

static int put_blocker(const struct ksu_save_attr *attr, size_t index,
		       const struct ksu_blocker *blocker)
{
	void __user *to = u64_to_user_ptr(attr->blockers) + index * attr->blocker_size;

	if (index >= attr->nr_blockers)
		return 0;
	if (clear_user(to, attr->blocker_size) ||
	    copy_to_user(to, blocker, min_t(size_t, attr->blocker_size, sizeof(*blocker))))
		return -EFAULT;
	return 0;
}

/* Returns the number of blockers, which may be more than @attr has room for. */
long ksu_blockers_to_user(const struct ksu_blockers *blockers, const struct ksu_save_attr *attr)
{
	struct ksu_blocker rest = { .kind = KSU_BLOCKER_SYSTEM, .fd = -1 };
	const struct entry *entry;
	unsigned int nr = 0;

	list_for_each_entry(entry, &blockers->list, node)
		if (put_blocker(attr, nr++, &entry->blocker))
			return -EFAULT;
	if (nr == blockers->count)
		return nr;

	snprintf(rest.reason, sizeof(rest.reason), "%u more blockers could not be listed",
		 blockers->count - nr);
	return put_blocker(attr, nr, &rest) ?: nr + 1;
}

/* Someone who runs kexec by hand sees only an errno, so the log names the first blocker. */
void ksu_blockers_log(struct ksu_blockers *blockers)
{
	struct entry *entry = list_first_entry_or_null(&blockers->list, struct entry, node);
	const struct ksu_blocker *first = entry ? &entry->blocker : NULL;

	pr_notice("update refused, with %u blockers\n", blockers->count);
	if (first)
		pr_notice("the first: pid %d, fd %d, address %#llx: %*pE\n", first->pid, first->fd,
			  first->start, (int)strlen(first->reason), first->reason);
}

void ksu_blockers_clear(struct ksu_blockers *blockers)
{
	struct entry *entry, *next;

	list_for_each_entry_safe(entry, next, &blockers->list, node)
		kfree(entry);
	INIT_LIST_HEAD(&blockers->list);
	blockers->count = 0;
}
