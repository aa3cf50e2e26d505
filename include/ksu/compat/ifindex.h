/* SPDX-License-Identifier: GPL-2.0 */
/* Hides how kernels differ in giving out the indexes of links. */
#ifndef _KSU_COMPAT_IFINDEX_H
#define _KSU_COMPAT_IFINDEX_H

#include <net/net_namespace.h>

/* In older kernels &net.ifindex is the last index given out. In newer ones it is the next. */
#define KSU_IFINDEX_LEAD	IS_ENABLED(CONFIG_KSU_HAS_DEV_BY_INDEX)

/* Both need the RTNL. */
static inline int ksu_last_ifindex(const struct net *net)
{
	return net->ifindex - KSU_IFINDEX_LEAD;
}

static inline void ksu_set_last_ifindex(struct net *net, u32 last)
{
	net->ifindex = last + KSU_IFINDEX_LEAD;
}

#endif /* _KSU_COMPAT_IFINDEX_H */
