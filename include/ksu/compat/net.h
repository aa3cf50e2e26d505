/* SPDX-License-Identifier: GPL-2.0 */
/* Hides how sockets differ between kernels and configurations. */
#ifndef _KSU_COMPAT_NET_H
#define _KSU_COMPAT_NET_H

#include <linux/netfilter.h>
#include <uapi/linux/netfilter/nfnetlink.h>
#include <net/sock.h>

/* In older kernels getsockopt() rejects this option, so no socket appears to have it. */
#ifndef SO_PASSPIDFD
#define SO_PASSPIDFD 76
#endif

static inline bool ksu_sk_has_ipsec_policy(const struct sock *sk)
{
#ifdef CONFIG_XFRM
	return rcu_access_pointer(sk->sk_policy[0]) || rcu_access_pointer(sk->sk_policy[1]);
#else
	return false;
#endif
}

static inline bool ksu_sk_has_bpf_storage(const struct sock *sk)
{
#ifdef CONFIG_BPF_SYSCALL
	return rcu_access_pointer(sk->sk_bpf_storage);
#else
	return false;
#endif
}

static inline int ksu_sk_busy_poll_budget(const struct sock *sk)
{
#ifdef CONFIG_NET_RX_BUSY_POLL
	return READ_ONCE(sk->sk_busy_poll_budget);
#else
	return 0;
#endif
}

/*
 * Says that the @groups of NETLINK_NETFILTER have listeners, with bit N for group N + 1.
 * By default, a tracked connection that is made while there is none never causes an event.
 */
static inline void ksu_conntrack_expect_listeners(u64 groups)
{
#ifdef CONFIG_NF_CONNTRACK_EVENTS
	nf_ctnetlink_has_listener |= (groups << 1) & GENMASK(NFNLGRP_CONNTRACK_EXP_DESTROY, 0);
#endif
}

#endif /* _KSU_COMPAT_NET_H */
