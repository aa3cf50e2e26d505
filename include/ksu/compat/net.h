/* SPDX-License-Identifier: GPL-2.0 */
/* What sockets need that depends on the kernel's series or configuration. */
#ifndef _KSU_COMPAT_NET_H
#define _KSU_COMPAT_NET_H

#include <linux/memcontrol.h>
#include <net/addrconf.h>
#include <net/inet6_hashtables.h>
#include <net/ipv6.h>
#include <net/ipv6_stubs.h>
#include <net/tcp.h>
#include <net/udp.h>

static inline bool ksu_sk_is_ipv6(const struct sock *sk)
{
	return IS_ENABLED(CONFIG_IPV6) && sk->sk_family == AF_INET6;
}

/* The IPv6 addresses of any kind of sock. Use them only if ksu_sk_is_ipv6(). */
#if IS_ENABLED(CONFIG_IPV6)
#define ksu_sk_local6(sk)		(&(sk)->sk_v6_rcv_saddr)
#define ksu_sk_remote6(sk)		(&(sk)->sk_v6_daddr)
#define ksu_sk_flow_labels(sk)		rcu_access_pointer(inet_sk(sk)->ipv6_fl_list)
#define ksu_inet6_lookup_established	__inet6_lookup_established
#else
#define ksu_sk_local6(sk)		((void)(sk), (struct in6_addr *)NULL)
#define ksu_sk_remote6(sk)		((void)(sk), (struct in6_addr *)NULL)
#define ksu_sk_flow_labels(sk)		((void)(sk), NULL)
#define ksu_inet6_lookup_established(...) NULL
#endif

/* The addresses of @dev that duplicate address detection has passed. Needs RCU. */
static inline unsigned int ksu_count_ipv6_addresses(const struct net_device *dev)
{
	unsigned int count = 0;
#if IS_ENABLED(CONFIG_IPV6)
	struct inet6_dev *idev = __in6_dev_get(dev);
	struct inet6_ifaddr *ifa;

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

/* Stops charging a new, empty sock to the cgroup of the task that made it. */
static inline void ksu_sk_leave_memcg(struct sock *sk)
{
	mem_cgroup_sk_free(sk);
	sk->sk_memcg = NULL;
}

/* A reference to the file of @sk, or NULL if that has been closed. */
static inline struct file *ksu_sk_get_file(struct sock *sk)
{
	struct file *file = NULL;

	read_lock_bh(&sk->sk_callback_lock);
	if (sk->sk_socket)
		file = get_file_active(&sk->sk_socket->file);
	read_unlock_bh(&sk->sk_callback_lock);
	return file;
}

static inline bool ksu_tcp_is_signed(const struct sock *sk)
{
	bool is_signed = false;

#ifdef CONFIG_TCP_MD5SIG
	is_signed |= !!rcu_access_pointer(tcp_sk(sk)->md5sig_info);
#endif
#ifdef CONFIG_TCP_AO
	is_signed |= !!rcu_access_pointer(tcp_sk(sk)->ao_info);
#endif
	return is_signed;
}

static inline bool ksu_tcp_time_wait_is_signed(const struct tcp_timewait_sock *tw)
{
	bool is_signed = false;

#ifdef CONFIG_TCP_MD5SIG
	is_signed |= !!tw->tw_md5_key;
#endif
#ifdef CONFIG_TCP_AO
	is_signed |= !!rcu_access_pointer(tw->ao_info);
#endif
	return is_signed;
}

#if defined(CONFIG_TCP_MD5SIG) || defined(CONFIG_TCP_AO)
#define ksu_tcp_set_signing_ops(sk, ops) (tcp_sk(sk)->af_specific = (ops))
#else
#define ksu_tcp_set_signing_ops(...) do { } while (0)
#endif

#endif /* _KSU_COMPAT_NET_H */
