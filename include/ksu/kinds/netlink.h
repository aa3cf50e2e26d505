/* SPDX-License-Identifier: GPL-2.0 */
/* What netlink listeners have missed during an update. Bit N of a mask is group N + 1. */
#ifndef _KSU_KINDS_NETLINK_H
#define _KSU_KINDS_NETLINK_H

#include <ksu/engine/kind.h>

struct net;
struct sk_buff;
struct sk_buff_head;
struct sock;

/* Saves, once for each, the state that these groups of NETLINK_ROUTE report on. */
void ksu_rtnl_save(struct ksu_save *s, u64 groups);
/*
 * Queues on @changes the messages that lead from that state to the present one, each
 * with its group. Returns those of @groups for which that cannot be done.
 */
u64 ksu_rtnl_compare(struct ksu_restore *r, u64 groups, struct sk_buff_head *changes);

/* Differs if a device has come or gone. It is never 0. */
u64 ksu_devices_digest(void);

/* net/netlink/ksu_tail_af_netlink.c */

void ksu_netlink_lock_table(void);
void ksu_netlink_unlock_table(void);
struct sock *ksu_netlink_lookup(struct net *net, int protocol, u32 portid);
int ksu_netlink_insert(struct sock *sk, u32 portid);
void ksu_netlink_skb_set_owner_r(struct sk_buff *skb, struct sock *sk);

#endif /* _KSU_KINDS_NETLINK_H */
