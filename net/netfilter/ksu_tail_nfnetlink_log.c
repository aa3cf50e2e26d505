// SPDX-License-Identifier: GPL-2.0
/*
 * Tells KSU whether a netlink socket is bound to a group of the packet log. This needs the
 * table of instances. It may end up in a module, so it calls nothing of KSU's.
 */

#include <ksu/kinds/netlink.h>

bool ksu_nflog_has_port(u32 portid)
{
	struct nfnl_log_net *log = nfnl_log_pernet(&init_net);
	struct nfulnl_instance *group;

	guard(rcu)();
	for (unsigned int i = 0; i < INSTANCE_BUCKETS; i++)
		hlist_for_each_entry_rcu(group, &log->instance_table[i], hlist)
			if (group->peer_portid == portid)
				return true;
	return false;
}
EXPORT_SYMBOL_GPL(ksu_nflog_has_port);
