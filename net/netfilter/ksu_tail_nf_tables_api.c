// SPDX-License-Identifier: GPL-2.0
/*
 * Tells KSU whether a netlink socket owns a table. This needs nf_tables_net_id, which is not
 * exported. It may end up in a module, so it calls nothing of KSU's.
 */

#include <ksu/kinds/netlink.h>

bool ksu_nftables_has_port(struct net *net, u32 portid)
{
	const struct nft_table *table;

	guard(rcu)();
	list_for_each_entry_rcu(table, &nft_pernet(net)->tables, list)
		if (nft_table_has_owner(table) && table->nlpid == portid)
			return true;
	return false;
}
EXPORT_SYMBOL_GPL(ksu_nftables_has_port);
