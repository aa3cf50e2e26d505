/* SPDX-License-Identifier: GPL-2.0 */
/* Declares KSU's hooks in the network stack. Most belong to the gate: see net/ipv4/ksu_gate.c. */
#ifndef _NET_KSU_H
#define _NET_KSU_H

#include <linux/jump_label.h>
#include <linux/types.h>

struct sk_buff;
struct sock;

DECLARE_STATIC_KEY_FALSE(ksu_gate_in_use);

bool __ksu_gate_drops(const struct sk_buff *skb, int protocol, int offset);
bool __ksu_gate_drops_ip(const struct sk_buff *skb);
bool __ksu_gate_drops_ipv6(const struct sk_buff *skb);
bool __ksu_gate_drops_frame(const struct sk_buff *skb);
bool __ksu_gate_defers(const struct sock *sk, const struct sk_buff *skb);
bool __ksu_gate_shuts_window(const struct sock *sk);
bool __ksu_gate_reserves(const struct sock *sk, u16 port, bool chosen);

static __always_inline bool ksu_gate_active(void)
{
	return IS_ENABLED(CONFIG_KSU) && static_branch_unlikely(&ksu_gate_in_use);
}

/* These return whether to drop a packet that has just arrived, before a firewall can reject it. */
static inline bool ksu_gate_drops_ip(const struct sk_buff *skb)
{
	return ksu_gate_active() && __ksu_gate_drops_ip(skb);
}

static inline bool ksu_gate_drops_ipv6(const struct sk_buff *skb)
{
	return ksu_gate_active() && __ksu_gate_drops_ipv6(skb);
}

static inline bool ksu_gate_drops_frame(const struct sk_buff *skb)
{
	return ksu_gate_active() && __ksu_gate_drops_frame(skb);
}

/*
 * Returns whether to drop a packet whose data starts at its transport header. By then
 * NAT, IPsec and reassembly have shown which ports it is really for.
 */
static inline bool ksu_gate_drops(const struct sk_buff *skb, int protocol)
{
	return ksu_gate_active() && __ksu_gate_drops(skb, protocol, 0);
}

/* Returns whether TCP must not send the segment @skb yet. */
static inline bool ksu_gate_defers(const struct sock *sk, const struct sk_buff *skb)
{
	return ksu_gate_active() && __ksu_gate_defers(sk, skb);
}

/* Returns whether the segments that @sk does send must advertise a window of zero. */
static inline bool ksu_gate_shuts_window(const struct sock *sk)
{
	return ksu_gate_active() && __ksu_gate_shuts_window(sk);
}

/* Returns whether @sk must not bind to @port, which its program has asked for. */
static inline bool ksu_gate_denies_bind(const struct sock *sk, u16 port)
{
	return ksu_gate_active() && __ksu_gate_reserves(sk, port, true);
}

/* Returns whether the kernel must skip @port when it picks a port for @sk. */
static inline bool ksu_gate_denies_autobind(const struct sock *sk, u16 port)
{
	return ksu_gate_active() && __ksu_gate_reserves(sk, port, false);
}

u32 __ksu_cookie_time(void);

/* Replaces tcp_cookie_time() with a clock that can continue from the previous kernel's. */
#define ksu_cookie_time() (IS_ENABLED(CONFIG_KSU) ? __ksu_cookie_time() : tcp_cookie_time())

void __ksu_tcp6_init(void);

/* Tells KSU that TCP over IPv6 is available. */
static inline void ksu_tcp6_init(void)
{
	if (IS_ENABLED(CONFIG_KSU))
		__ksu_tcp6_init();
}

#endif /* _NET_KSU_H */
