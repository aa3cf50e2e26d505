/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Declares what the files that carry netlink sockets offer one another. In a mask of
 * groups, bit N stands for group N + 1.
 */
#ifndef _KSU_KINDS_NETLINK_H
#define _KSU_KINDS_NETLINK_H

#include <ksu/engine/kind.h>

struct net;
struct netlink_sock;
struct pid;
struct sk_buff;
struct sk_buff_head;
struct sock;
struct socket;

/* Returns whether any socket of @protocol can be carried. */
bool ksu_netlink_is_carried(unsigned int protocol);
/*
 * Returns whether the protocol of @sk lets it be carried, and blocks the update if not. @port is
 * 0 if the socket is not bound. @listens says whether it is in any group.
 */
bool ksu_netlink_check(struct ksu_save *s, struct sock *sk, u32 port, bool listens);
/* Saves what the kernel's end keeps for @sk, as children of @socket. This may queue messages. */
void ksu_netlink_save_client(struct ksu_save *s, struct sock *sk, u32 port, ksu_id_t socket);
/* These are its parts in tails. They exist only with CONFIG_PROC_EVENTS and CONFIG_TASKSTATS. */
void ksu_process_events_save(struct ksu_save *s, struct sock *sk, ksu_id_t socket);
void ksu_taskstats_save(struct ksu_save *s, u32 portid, ksu_id_t socket);
/* Joins a group as setsockopt() does. */
int ksu_netlink_add_membership(struct socket *sock, int group);

/* Saves the groups of the NETLINK_GENERIC socket @sk, and the ids of all families. */
void ksu_genl_save(struct ksu_save *s, struct sock *sk, ksu_id_t socket);
/*
 * If the audit daemon has registered @sk, this adds that to its record @id, and arranges to
 * save the messages that follow the first @nr_saved. It exists only with CONFIG_AUDIT.
 */
void ksu_audit_save(struct ksu_save *s, struct sock *sk, ksu_id_t id, unsigned int nr_saved);

/* Saves the state of @net that the @groups of NETLINK_ROUTE report on. Each is saved only once. */
void ksu_rtnl_save(struct ksu_save *s, struct net *net, u64 groups);
/*
 * Compares the saved state of @net with the present one, unless that has been done. Returns a
 * message for each difference, with its group in NETLINK_CB(), or NULL if nothing was saved.
 * @unknown gets the groups that could not be compared.
 */
struct sk_buff_head *ksu_rtnl_compare(struct ksu_restore *r, struct net *net, u64 *unknown);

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
/* Queues the next part of the dump that is running, as a read does. Returns 0 or an errno. */
int ksu_netlink_dump(struct sock *sk);
/* Lets the senders that wait for room in the socket try again. */
void ksu_netlink_end_congestion(struct netlink_sock *nlk);

/*
 * These tails say whether their subsystem holds on to a socket. They may be in modules, so
 * they must be reached through symbol_get().
 */

bool ksu_nfqueue_has_port(struct net *net, u32 portid);
bool ksu_nftables_has_port(struct net *net, u32 portid);

/* kernel/ksu_tail_audit.c, which exists only with CONFIG_AUDIT */

/* Returns a reference to the audit daemon's pid if it has registered this address, or NULL. */
struct pid *ksu_audit_get_daemon(const struct net *net, u32 portid);
int ksu_audit_set_daemon(struct pid *pid, struct net *net, u32 portid);
/* Returns the queues of the records that wait for the daemon, oldest first, and then NULL. */
struct sk_buff_head *ksu_audit_queue(unsigned int index);

#endif /* _KSU_KINDS_NETLINK_H */
