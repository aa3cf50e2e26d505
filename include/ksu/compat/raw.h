/* SPDX-License-Identifier: GPL-2.0 */
/* Hides how raw sockets differ between configurations. */
#ifndef _KSU_COMPAT_RAW_H
#define _KSU_COMPAT_RAW_H

#include <linux/mroute_base.h>
#include <net/sock.h>

/* Returns whether @sk has taken over a table of IPv6 multicast routes with MRT6_INIT. */
static inline bool ksu_sk_routes_multicast6(const struct sock *sk)
{
#if defined(CONFIG_IPV6_MROUTE_MULTIPLE_TABLES)
	struct mr_table *table;

	guard(rcu)();
	list_for_each_entry_rcu(table, &sock_net(sk)->ipv6.mr6_tables, list)
		if (rcu_access_pointer(table->mroute_sk) == sk)
			return true;
	return false;
#elif defined(CONFIG_IPV6_MROUTE)
	return rcu_access_pointer(sock_net(sk)->ipv6.mrt6->mroute_sk) == sk;
#else
	return false;
#endif
}

#endif /* _KSU_COMPAT_RAW_H */
