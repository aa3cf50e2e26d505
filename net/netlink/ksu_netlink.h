/* SPDX-License-Identifier: GPL-2.0 */
/* Declares KSU's hook in af_netlink.c. kernel/ksu/kinds/net/netlink.c implements it. */
#ifndef _KSU_NETLINK_H
#define _KSU_NETLINK_H

#include <linux/types.h>

struct sock;

bool __ksu_netlink_denies(const struct sock *sk, u32 portid);

/* Returns whether @sk must not take @portid, because that is reserved for a kept socket. */
static inline bool ksu_netlink_denies(const struct sock *sk, u32 portid)
{
	return IS_ENABLED(CONFIG_KSU) && __ksu_netlink_denies(sk, portid);
}

#endif /* _KSU_NETLINK_H */
