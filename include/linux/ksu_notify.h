/* SPDX-License-Identifier: GPL-2.0 */
/* The hooks in fsnotify, which hide KSU's own work and tell who waits for a listener. */
#ifndef _LINUX_KSU_NOTIFY_H
#define _LINUX_KSU_NOTIFY_H

#include <linux/types.h>

struct ksu_save;
struct task_struct;

/* Stands for a task on one of the two lists below. */
struct ksu_notify_entry {
	struct list_head node;
	struct task_struct *task;
};

#ifdef CONFIG_KSU
/* The current task causes no events, and needs no listener's permission, until ksu_notify_end(). */
void ksu_notify_begin_quiet(struct ksu_notify_entry *entry);
/* The current task waits for a listener's permission until ksu_notify_end(). */
void ksu_notify_begin_wait(struct ksu_notify_entry *entry);
void ksu_notify_end(struct ksu_notify_entry *entry);

/* Keeps the current task quiet until the save is undone. */
void ksu_notify_quiet_save(struct ksu_save *s);
/* Returns whether the FS_* event @mask, which the current task has caused, is to be dropped. */
bool ksu_notify_is_hidden(u32 mask);
/* Returns whether @task waits for a permission or, if @task is NULL, whether any kept task does. */
bool ksu_awaits_permission(const struct task_struct *task);
#else
static inline void ksu_notify_begin_wait(struct ksu_notify_entry *entry) { }
static inline void ksu_notify_end(struct ksu_notify_entry *entry) { }
static inline bool ksu_notify_is_hidden(u32 mask) { return false; }
#endif

#endif /* _LINUX_KSU_NOTIFY_H */
