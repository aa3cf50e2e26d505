/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Declares what the files that carry netlink sockets offer one another. In a mask of
 * groups, bit N stands for group N + 1.
 */
#ifndef _KSU_KINDS_NETLINK_H
#define _KSU_KINDS_NETLINK_H

#include <ksu/engine/kind.h>

struct net;
struct sk_buff;
struct sk_buff_head;
struct sock;

/* Saves the state that the @groups of NETLINK_ROUTE report on. Each is saved only once. */
void ksu_rtnl_save(struct ksu_save *s, u64 groups);
/*
 * Compares the saved state with the present one, and queues a message on @changes for
 * each difference, with its group in NETLINK_CB(). Returns those of @groups that could
 * not be compared.
 */
u64 ksu_rtnl_compare(struct ksu_restore *r, u64 groups, struct sk_buff_head *changes);

/* Returns a value that changes when a device comes or goes. It is never 0. */
u64 ksu_devices_digest(void);

/* net/netlink/ksu_tail_af_netlink.c */

void ksu_netlink_lock_table(void);
void ksu_netlink_unlock_table(void);
struct sock *ksu_netlink_lookup(struct net *net, int protocol, u32 portid);
int ksu_netlink_insert(struct sock *sk, u32 portid);
void ksu_netlink_skb_set_owner_r(struct sk_buff *skb, struct sock *sk);
/* Makes sure that ksu_netlink_join() can be called with these arguments, or returns an errno. */
int ksu_netlink_prepare_join(struct sock *sk, unsigned long groups);
/* Adds @sk to the @groups, without asking its protocol or telling it. */
void ksu_netlink_join(struct sock *sk, unsigned long groups);

/* kernel/ksu_tail_audit.c, which exists only with CONFIG_AUDIT */

/* Returns whether the audit daemon has registered the socket with this address. */
bool ksu_audit_is_daemon(const struct net *net, u32 portid);

#endif /* _KSU_KINDS_NETLINK_H */
