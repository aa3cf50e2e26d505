// SPDX-License-Identifier: GPL-2.0
/*
 * Gives kernel/ksu/kinds/net/netlink.c the static functions of af_netlink.c that it
 * needs: those that lock, search and add to the table of sockets, those that add a
 * socket to a group, the one that goes on with a dump, and the one that makes a socket
 * the owner of a message. It also needs the bit that says that a socket is congested.
 */

#include <ksu/kinds/netlink.h>

void ksu_netlink_lock_table(void)
{
	netlink_lock_table();
}

void ksu_netlink_unlock_table(void)
{
	netlink_unlock_table();
}

struct sock *ksu_netlink_lookup(struct net *net, int protocol, u32 portid)
{
	return netlink_lookup(net, protocol, portid);
}

int ksu_netlink_insert(struct sock *sk, u32 portid)
{
	return netlink_insert(sk, portid);
}

void ksu_netlink_skb_set_owner_r(struct sk_buff *skb, struct sock *sk)
{
	netlink_skb_set_owner_r(skb, sk);
}

int ksu_netlink_prepare_join(struct sock *sk, unsigned long groups)
{
	int err = netlink_realloc_groups(sk);

	if (err)
		return err;
	return fls_long(groups) > nlk_sk(sk)->ngroups ? -EINVAL : 0;
}

void ksu_netlink_join(struct sock *sk, unsigned long groups)
{
	unsigned int bit;

	netlink_table_grab();
	for_each_set_bit(bit, &groups, BITS_PER_LONG)
		netlink_update_socket_mc(nlk_sk(sk), bit + 1, true);
	netlink_table_ungrab();
}

int ksu_netlink_dump(struct sock *sk)
{
	return netlink_dump(sk, false);
}

void ksu_netlink_end_congestion(struct netlink_sock *nlk)
{
	clear_bit(NETLINK_S_CONGESTED, &nlk->state);
	wake_up_interruptible(&nlk->wait);
}
