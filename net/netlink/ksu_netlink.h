/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Declares KSU's hooks in af_netlink.c and genetlink.c. kernel/ksu/kinds/net/netlink.c and
 * the tail of genetlink.c implement them.
 */
#ifndef _KSU_NETLINK_H
#define _KSU_NETLINK_H

#include <linux/types.h>

struct genl_family;
struct sock;

bool __ksu_netlink_denies(const struct sock *sk, u32 portid);

/* Returns whether @sk must not take @portid, because that is reserved for a kept socket. */
static inline bool ksu_netlink_denies(const struct sock *sk, u32 portid)
{
	return IS_ENABLED(CONFIG_KSU) && __ksu_netlink_denies(sk, portid);
}

#ifdef CONFIG_KSU
/* Narrows the range of ids for a new @family to the one that it had before the update, if any. */
void ksu_genl_use_old_id(const struct genl_family *family, int *start, int *end);
/* Allocates the groups that @family had before the update, or returns false. */
bool ksu_genl_use_old_groups(const struct genl_family *family, int *first);
#else
#define ksu_genl_use_old_id(...)	do { } while (0)
#define ksu_genl_use_old_groups(...)	false
#endif

#endif /* _KSU_NETLINK_H */
