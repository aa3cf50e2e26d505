/* SPDX-License-Identifier: GPL-2.0 */
/* What af_netlink.c calls in ksu_netlink.c, its tail. */
#ifndef _KSU_NETLINK_H
#define _KSU_NETLINK_H

#include <linux/types.h>

struct sock;

bool __ksu_netlink_denies(const struct sock *sk, u32 portid);

/* Whether @portid waits for a kept socket other than @sk. */
static inline bool ksu_netlink_denies(const struct sock *sk, u32 portid)
{
	return IS_ENABLED(CONFIG_KSU) && __ksu_netlink_denies(sk, portid);
}

#endif /* _KSU_NETLINK_H */
