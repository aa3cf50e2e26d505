/* SPDX-License-Identifier: GPL-2.0 */
/* Hides how sockets and network devices differ between kernels and configurations. */
#ifndef _KSU_COMPAT_NET_H
#define _KSU_COMPAT_NET_H

#include <net/addrconf.h>
#include <net/sock.h>

/* In older kernels getsockopt() rejects this option, so no socket appears to have it. */
#ifndef SO_PASSPIDFD
#define SO_PASSPIDFD 76
#endif

/*
 * Returns how many IPv6 addresses of @dev have passed duplicate address detection.
 * The caller must be in an RCU read-side critical section.
 */
static inline unsigned int ksu_count_ipv6_addresses(const struct net_device *dev)
{
	unsigned int count = 0;
#if IS_ENABLED(CONFIG_IPV6)
	struct inet6_dev *idev = __in6_dev_get(dev);
	struct inet6_ifaddr *ifa;

	RCU_LOCKDEP_WARN(!rcu_read_lock_held(), "IPv6 addresses counted outside of RCU");
	if (idev)
		list_for_each_entry_rcu(ifa, &idev->addr_list, if_list)
			count += !(READ_ONCE(ifa->flags) & IFA_F_TENTATIVE);
#endif
	return count;
}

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

#endif /* _KSU_COMPAT_NET_H */
