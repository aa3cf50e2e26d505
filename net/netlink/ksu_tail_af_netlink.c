// SPDX-License-Identifier: GPL-2.0
/*
 * Gives kernel/ksu/kinds/net/netlink.c the static functions of af_netlink.c that it
 * needs: those that lock, search and add to the table of sockets, and the one that
 * makes a socket the owner of a message.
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
