/* SPDX-License-Identifier: GPL-2.0 */
/* Hides how user namespaces and BPF differ between kernels and configurations. */
#ifndef _KSU_COMPAT_SANDBOX_H
#define _KSU_COMPAT_SANDBOX_H

#include <linux/user_namespace.h>
#include <ksu/compat/core.h>

union bpf_attr;

/* This is bpf() with its arguments in kernel memory. No header of the kernel declares it. */
int kern_sys_bpf(int cmd, union bpf_attr *attr, unsigned int size);

/*
 * Checks the state of a user namespace that only some kernels have. Returns the name
 * of something that @ns has and that cannot be carried, or NULL.
 */
static inline const char *ksu_user_ns_optional_feature(const struct user_namespace *ns)
{
#if defined(CONFIG_KSU_HAS_USER_NS_BINFMT_MISC) && IS_ENABLED(CONFIG_BINFMT_MISC)
	if (READ_ONCE(ns->binfmt_misc))
		return "the binfmt_misc";
#endif
	return NULL;
}

#endif /* _KSU_COMPAT_SANDBOX_H */
