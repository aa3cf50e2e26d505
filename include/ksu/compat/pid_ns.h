/* SPDX-License-Identifier: GPL-2.0 */
/* Hides how pid namespaces differ between kernels and configurations. */
#ifndef _KSU_COMPAT_PID_NS_H
#define _KSU_COMPAT_PID_NS_H

#include <linux/pid_namespace.h>

/* In newer kernels, each namespace has its own value of vm.memfd_noexec. */
#ifdef MEMFD_NOEXEC_SCOPE_EXEC
static inline int ksu_memfd_noexec(const struct pid_namespace *ns)
{
	return READ_ONCE(ns->memfd_noexec_scope);
}

static inline void ksu_set_memfd_noexec(struct pid_namespace *ns, int scope)
{
	ns->memfd_noexec_scope = scope;
}
#else
static inline int ksu_memfd_noexec(const struct pid_namespace *ns) { return 0; }
static inline void ksu_set_memfd_noexec(struct pid_namespace *ns, int scope) { }
#endif

/* Returns whether acct() is on in @ns. */
static inline bool ksu_pid_ns_is_accounted(const struct pid_namespace *ns)
{
#ifdef CONFIG_BSD_PROCESS_ACCT
	return READ_ONCE(ns->bacct);
#else
	return false;
#endif
}

#endif /* _KSU_COMPAT_PID_NS_H */
