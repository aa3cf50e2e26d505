// SPDX-License-Identifier: GPL-2.0
/* Compiled as part of security/security.c, which knows the size of a label. */

#include <linux/init_task.h>
#include <ksu/compat/task.h>
#include <ksu/kinds/sandbox.h>

/* TOMOYO has its own. */
#undef pr_fmt
#include "tomoyo/common.h"

/* By their bytes, so that a module that KSU has never heard of is refused too. */
bool ksu_cred_is_unlabelled(const struct cred *cred)
{
	const u8 *label = cred->security, *none = init_cred.security;
	size_t start = 0, end = 0;

	/* With a policy, it confines every task, and keeps the domain elsewhere. */
	if (IS_ENABLED(CONFIG_SECURITY_TOMOYO) && tomoyo_policy_loaded)
		return false;
	if (IS_ENABLED(CONFIG_SECURITY_APPARMOR))
		end = ksu_apparmor_cred_blob(&start);
	end += start;
	return !memcmp(label, none, start) &&
	       !memcmp(label + end, none + end, blob_sizes.lbs_cred - end);
}
