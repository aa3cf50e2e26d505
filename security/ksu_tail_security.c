// SPDX-License-Identifier: GPL-2.0
/*
 * Finds credentials that a security module has labelled. This needs the static
 * blob_sizes, for the size of &cred.security.
 */

#include <linux/init_task.h>
#include <ksu/compat/task.h>
#include <ksu/kinds/sandbox.h>

/* TOMOYO's header defines its own pr_fmt(). */
#undef pr_fmt
#include "tomoyo/common.h"

/*
 * This compares the bytes of the security blob with those of init_cred, except for
 * AppArmor's part. So it also finds the labels of a module that KSU does not know.
 */
bool ksu_cred_is_unlabelled(const struct cred *cred)
{
	const u8 *label = cred->security, *none = init_cred.security;
	size_t start = 0, end = 0;

	/*
	 * Once it has a policy, TOMOYO confines every task. Its domains are not in
	 * the credentials.
	 */
	if (IS_ENABLED(CONFIG_SECURITY_TOMOYO) && tomoyo_policy_loaded)
		return false;
	if (IS_ENABLED(CONFIG_SECURITY_APPARMOR))
		end = ksu_apparmor_cred_blob(&start);
	end += start;
	return !memcmp(label, none, start) &&
	       !memcmp(label + end, none + end, blob_sizes.lbs_cred - end);
}
