/* SPDX-License-Identifier: GPL-2.0 */
/* Hides how generic netlink differs between kernels. */
#ifndef _KSU_COMPAT_GENETLINK_H
#define _KSU_COMPAT_GENETLINK_H

#include <net/genetlink.h>

/* Only in newer kernels can a family keep state for a socket, such as a filter for its events. */
static inline bool ksu_genl_has_state(const struct genl_family *family, const struct sock *sk)
{
#ifdef CONFIG_KSU_HAS_GENL_SOCK_PRIVS
	return family->sock_priv_size && xa_load(family->sock_privs, (unsigned long)sk);
#else
	return false;
#endif
}

#endif /* _KSU_COMPAT_GENETLINK_H */
