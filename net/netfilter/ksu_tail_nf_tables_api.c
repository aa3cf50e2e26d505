// SPDX-License-Identifier: GPL-2.0
/*
 * Tells KSU whether a netlink socket owns a table, and in which order the base chains have been
 * hooked in. This needs nf_tables_net_id, which is not exported. It may end up in a module, so it
 * calls nothing of KSU's.
 */

#include <ksu/kinds/netlink.h>
#include <ksu/kinds/nftables.h>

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

void ksu_note_base_chain(struct nft_base_chain *chain)
{
	static atomic64_t last_serial;

	WRITE_ONCE(chain->ksu_serial, atomic64_inc_return(&last_serial));
}

static u64 ksu_serial_in_table(const struct nft_table *table, u64 handle)
{
	const struct nft_chain *chain;

	list_for_each_entry_rcu(chain, &table->chains, list)
		if (chain->handle == handle && nft_is_base_chain(chain))
			return READ_ONCE(nft_base_chain(chain)->ksu_serial);
	return 0;
}

u64 ksu_nftables_serial(struct net *net, u64 table_handle, u64 chain_handle)
{
	const struct nft_table *table;

	guard(rcu)();
	list_for_each_entry_rcu(table, &nft_pernet(net)->tables, list)
		if (table->handle == table_handle)
			return ksu_serial_in_table(table, chain_handle);
	return 0;
}
EXPORT_SYMBOL_GPL(ksu_nftables_serial);
