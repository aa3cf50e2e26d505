/* SPDX-License-Identifier: GPL-2.0 */
/* The parts of a sandbox that depend on the kernel's series or configuration. */
#ifndef _KSU_COMPAT_SANDBOX_H
#define _KSU_COMPAT_SANDBOX_H

#include <linux/user_namespace.h>
#include <ksu/compat/core.h>

union bpf_attr;

/* bpf() with its arguments in the kernel. No header declares it. */
int kern_sys_bpf(int cmd, union bpf_attr *attr, unsigned int size);

/* What @ns has that only some kernels have, and none carries; or NULL. */
static inline const char *ksu_user_ns_optional_feature(const struct user_namespace *ns)
{
#if KSU_LINUX_6_12 && IS_ENABLED(CONFIG_BINFMT_MISC)
	if (READ_ONCE(ns->binfmt_misc))
		return "the binfmt_misc";
#endif
	return NULL;
}

#endif /* _KSU_COMPAT_SANDBOX_H */
