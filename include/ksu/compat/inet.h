/* SPDX-License-Identifier: GPL-2.0 */
/* Hides how TCP and UDP sockets differ between kernels and configurations. */
#ifndef _KSU_COMPAT_INET_H
#define _KSU_COMPAT_INET_H

#include <linux/memcontrol.h>
#include <net/inet6_hashtables.h>
#include <net/ip6_fib.h>
#include <net/ipv6.h>
#include <net/ipv6_stubs.h>
#include <net/tcp.h>
#include <net/udp.h>
#include <ksu/compat/core.h>

/* Older kernels keep an IP socket's flags in bit fields, and in a word for control messages. */
#ifndef inet_test_bit
#define KSU_INET_DEFER_CONNECT(inet)		((inet)->defer_connect)
#define KSU_INET_HDRINCL(inet)			((inet)->hdrincl)
#define KSU_INET_NODEFRAG(inet)			((inet)->nodefrag)
#define KSU_INET_TRANSPARENT(inet)		((inet)->transparent)
#define KSU_INET_RECVFRAGSIZE(inet)		((inet)->cmsg_flags & IP_CMSG_RECVFRAGSIZE)
#define KSU_INET_RECVOPTS(inet)			((inet)->cmsg_flags & IP_CMSG_RECVOPTS)
#define KSU_INET_RETOPTS(inet)			((inet)->cmsg_flags & IP_CMSG_RETOPTS)
#define inet_cmsg_flags(inet)			((inet)->cmsg_flags)
#define inet_test_bit(name, sk)			(!!KSU_INET_##name(inet_sk(sk)))
#define inet_assign_bit(name, sk, on)		(KSU_INET_##name(inet_sk(sk)) = (on))
#endif

/* Older kernels keep an IPv6 socket's flags in bit fields too. */
#ifndef inet6_test_bit
#define KSU_INET6_AUTOFLOWLABEL_SET(np)		((np)->autoflowlabel_set)
#define inet6_test_bit(name, sk)		(!!KSU_INET6_##name(inet6_sk(sk)))
#endif

/* Returns the struct that lists a socket's flow labels, which is ipv6_pinfo in older kernels. */
#ifdef CONFIG_KSU_HAS_INET_SOCK_FL_LIST
#define ksu_flow_label_owner			inet_sk
#else
#define ksu_flow_label_owner			inet6_sk
#endif

/*
 * Returns a reference to the file of a socket, or NULL if the file has been closed.
 * Older kernels lack get_file_active(). They do not reuse a struct file while its
 * socket still points to it, so the pointer need not be checked a second time.
 */
#ifdef CONFIG_KSU_HAS_GET_FILE_ACTIVE
#define ksu_get_open_file			get_file_active
#else
static inline struct file *ksu_get_open_file(struct file **place)
{
	struct file *file = READ_ONCE(*place);

	return file && get_file_rcu(file) ? file : NULL;
}
#endif

/* In older kernels, skb_set_delivery_time() takes a bool that says "monotonic". */
#ifndef CONFIG_KSU_HAS_SKB_CLOCK_MONOTONIC
#define SKB_CLOCK_MONOTONIC			true
#endif

/* Older kernels also ask how much room for data the head of the skb should have. */
#ifdef CONFIG_KSU_HAS_TCP_ALLOC_SKB_WITHOUT_SIZE
#define ksu_tcp_alloc_skb(sk)			tcp_stream_alloc_skb(sk, GFP_KERNEL, true)
#else
#define ksu_tcp_alloc_skb(sk)			tcp_stream_alloc_skb(sk, 0, GFP_KERNEL, true)
#endif

/* Only newer kernels can receive payload into the memory of a device. */
#ifdef SO_DEVMEM_DONTNEED
#define ksu_tcp_has_device_memory(sk)		(!xa_empty(&(sk)->sk_user_frags))
#else
#define ksu_tcp_has_device_memory(sk)		((void)(sk), false)
#endif

/* Older kernels change the counter directly. */
#ifndef CONFIG_KSU_HAS_TCP_ORPHAN_COUNT_INC
#define tcp_orphan_count_inc()			this_cpu_inc(tcp_orphan_count)
#endif

/*
 * Sets the share of the receive buffer that counts as window. Older kernels take
 * that from the sysctl tcp_adv_win_scale, for all sockets alike.
 */
#ifdef CONFIG_KSU_HAS_TCP_SCALING_RATIO
#define ksu_tcp_set_payload_ratio(sk, ratio)	(tcp_sk(sk)->scaling_ratio = (ratio))
#else
#define ksu_tcp_set_payload_ratio(sk, ratio)	((void)(sk), (void)(ratio))
#endif

/* TCP timestamps can count microseconds in newer kernels, and only milliseconds in older ones. */
#ifdef CONFIG_KSU_HAS_TCP_USEC_TS
#define ksu_tcp_usec_ts(tp)			((tp)->tcp_usec_ts)
#define ksu_tcp_set_usec_ts(tp, on)		((tp)->tcp_usec_ts = !!(on))
#define ksu_request_usec_ts(treq)		((treq)->req_usec_ts)
#define ksu_request_set_usec_ts(treq, on)	((treq)->req_usec_ts = (on))
#define ksu_time_wait_usec_ts(tw)		((tw)->tw_usec_ts)
#else
#define ksu_tcp_usec_ts(tp)			((void)(tp), false)
#define ksu_tcp_set_usec_ts(tp, on)		((void)(tp), (void)(on))
#define ksu_request_usec_ts(treq)		((void)(treq), false)
#define ksu_request_set_usec_ts(treq, on)	((void)(treq), (void)(on))
#define ksu_time_wait_usec_ts(tw)		((void)(tw), false)
#endif

/* In newer kernels, UDP caches a threshold that depends on the size of the receive buffer. */
#ifdef CONFIG_KSU_HAS_UDP_FORWARD_THRESHOLD
#define ksu_udp_rcvbuf_changed(sk)	(udp_sk(sk)->forward_threshold = (sk)->sk_rcvbuf >> 2)
#else
#define ksu_udp_rcvbuf_changed(sk)	((void)(sk))
#endif

static inline bool ksu_sk_is_ipv6(const struct sock *sk)
{
	return IS_ENABLED(CONFIG_IPV6) && sk->sk_family == AF_INET6;
}

/* These compile without IPv6 too. Use them only on a sock for which ksu_sk_is_ipv6() is true. */
#if IS_ENABLED(CONFIG_IPV6)
#define ksu_sk_local6(sk)		(&(sk)->sk_v6_rcv_saddr)
#define ksu_sk_remote6(sk)		(&(sk)->sk_v6_daddr)
#define ksu_sk_flow_labels(sk)		rcu_access_pointer(ksu_flow_label_owner(sk)->ipv6_fl_list)
#define ksu_inet6_lookup_established	__inet6_lookup_established
#else
#define ksu_sk_local6(sk)		((void)(sk), (struct in6_addr *)NULL)
#define ksu_sk_remote6(sk)		((void)(sk), (struct in6_addr *)NULL)
#define ksu_sk_flow_labels(sk)		((void)(sk), NULL)
#define ksu_inet6_lookup_established(...) NULL
#endif

/* Stops charging a new, empty sock to the cgroup of the task that made it. */
static inline void ksu_sk_leave_memcg(struct sock *sk)
{
	mem_cgroup_sk_free(sk);
	sk->sk_memcg = NULL;
}

/* Returns a reference to the file of @sk, or NULL if the file has been closed. */
static inline struct file *ksu_sk_get_file(struct sock *sk)
{
	struct file *file = NULL;

	read_lock_bh(&sk->sk_callback_lock);
	if (sk->sk_socket)
		file = ksu_get_open_file(&sk->sk_socket->file);
	read_unlock_bh(&sk->sk_callback_lock);
	return file;
}

/* Returns whether @sk has keys for TCP-MD5 or TCP-AO. */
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

#endif /* _KSU_COMPAT_INET_H */
