/* SPDX-License-Identifier: GPL-2.0 */
/* The files on tmpfs that the admin wants carried: see &struct ksu_subtree. */
#ifndef _KSU_KINDS_SUBTREE_H
#define _KSU_KINDS_SUBTREE_H

#include <linux/list.h>
#include <linux/path.h>

/*
 * A &struct ksu_subtree that has been looked up. @path may be on any file system, and
 * may have been deleted since. @accepted is false until the system call that proposed
 * the rule has succeeded.
 */
struct ksu_subtree_rule {
	struct list_head node;
	struct path path;
	bool omit;
	bool accepted;
};

/* The rules are in the order in which they were given. ksu_lock protects the list. */
extern struct list_head ksu_subtree_rules;

#define ksu_for_each_subtree_rule(rule) list_for_each_entry(rule, &ksu_subtree_rules, node)

#endif /* _KSU_KINDS_SUBTREE_H */
