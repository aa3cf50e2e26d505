// SPDX-License-Identifier: GPL-2.0
/* Compiled as part of security/security.c, which knows the size of a label. */

#include <linux/init_task.h>
#include <ksu/compat/task.h>

/* By their bytes, so that a module that KSU has never heard of is refused too. */
bool ksu_cred_is_unlabelled(const struct cred *cred)
{
	return !memcmp(cred->security, init_cred.security, blob_sizes.lbs_cred);
}
