// SPDX-License-Identifier: GPL-2.0
/* Keeps the admin's list of the files to carry on tmpfs. Implements <ksu/kinds/subtree.h>. */

#include <linux/fcntl.h>
#include <linux/namei.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <ksu/engine/access.h>
#include <ksu/kinds/subtree.h>

#include "requests.h"

/* The admin's requests last from one system call to the next. ksu_lock protects them. */
LIST_HEAD(ksu_subtree_rules);

int ksu_subtree_propose(const void __user *from, size_t size)
{
	struct ksu_subtree_rule *rule __free(kfree) = kzalloc(sizeof(*rule), GFP_KERNEL);
	struct ksu_subtree request;
	int err;

	lockdep_assert_held(&ksu_lock);

	if (!rule)
		return -ENOMEM;
	err = copy_struct_from_user(&request, sizeof(request), from, size);
	if (err)
		return err;
	if (request.flags & ~(u64)KSU_SUBTREE_OMIT)
		return -EINVAL;

	rule->omit = request.flags & KSU_SUBTREE_OMIT;
	err = user_path_at(AT_FDCWD, u64_to_user_ptr(request.path), 0, &rule->path);
	if (!err)
		list_add_tail(&no_free_ptr(rule)->node, &ksu_subtree_rules);
	else if (rule->omit && (err == -ENOENT || err == -ENOTDIR))
		return 0;
	return err;
}

void ksu_subtrees_settle(bool accept, bool marked)
{
	struct ksu_subtree_rule *rule, *next;

	lockdep_assert_held(&ksu_lock);

	list_for_each_entry_safe(rule, next, &ksu_subtree_rules, node) {
		rule->accepted |= accept;
		if (rule->accepted && marked)
			continue;
		list_del(&rule->node);
		path_put(&rule->path);
		kfree(rule);
	}
}
