/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_KINDS_SUBTREE_H
#define _KSU_KINDS_SUBTREE_H

#include <linux/list.h>
#include <linux/path.h>

/* A &struct ksu_subtree that has been looked up. It may be anywhere, and have been deleted. */
struct ksu_subtree_rule {
	struct list_head node;
	struct path path;
	bool omit;
	bool accepted;
};

/* In the order in which they were given. Stable during a walk. */
extern struct list_head ksu_subtree_rules;

#define ksu_for_each_subtree_rule(rule) list_for_each_entry(rule, &ksu_subtree_rules, node)

#endif /* _KSU_KINDS_SUBTREE_H */
