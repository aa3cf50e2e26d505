// SPDX-License-Identifier: GPL-2.0
/*
 * Tells KSU whether a netlink socket is bound to a queue. This needs the table of instances.
 * It may end up in a module, so it calls nothing of KSU's.
 */

#include <ksu/kinds/netlink.h>

bool ksu_nfqueue_has_port(struct net *net, u32 portid)
{
	struct nfnl_queue_net *queues = nfnl_queue_pernet(net);
	struct nfqnl_instance *queue;

	guard(rcu)();
	for (unsigned int i = 0; i < INSTANCE_BUCKETS; i++)
		hlist_for_each_entry_rcu(queue, &queues->instance_table[i], hlist)
			if (queue->peer_portid == portid)
				return true;
	return false;
}
EXPORT_SYMBOL_GPL(ksu_nfqueue_has_port);
