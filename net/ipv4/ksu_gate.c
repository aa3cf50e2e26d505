// SPDX-License-Identifier: GPL-2.0
/*
 * The gate keeps packets and newcomers away from the ports of kept sockets,
 * from before their state is saved until they run again. Nothing can then make
 * the saved state stale, or draw a reset or an ICMP error.
 *
 * It goes by ports alone, so that it works before there are any addresses. A
 * kept socket has its whole local port. A connection without an owner may be
 * left over from a service that was stopped, and has only its pair of ports.
 */
#include <linux/xarray.h>
#include <net/ip.h>
#include <net/ksu.h>
#include <ksu/engine/access.h>
#include <ksu/kinds/gate.h>
#include <ksu/kinds/inet.h>

struct static_key_false ksu_gate_in_use = STATIC_KEY_FALSE_INIT;
EXPORT_SYMBOL_GPL(ksu_gate_in_use);

static DEFINE_XARRAY(tcp_ports);
static DEFINE_XARRAY(udp_ports);
static DEFINE_XARRAY(shut_windows);
static enum ksu_gate_state gate_state;
static unsigned long last_arrival;

static struct xarray *ports_of(int protocol)
{
	return protocol == IPPROTO_TCP ? &tcp_ports : &udp_ports;
}

static unsigned long port_pair(u16 local_port, u16 remote_port)
{
	return (unsigned long)local_port << 16 | remote_port;
}

bool ksu_gate_has_port(int protocol, u16 local_port)
{
	return xa_load(ports_of(protocol), port_pair(local_port, 0));
}

static bool has_pair(int protocol, u16 local_port, u16 remote_port)
{
	return ksu_gate_has_port(protocol, local_port) ||
	       xa_load(ports_of(protocol), port_pair(local_port, remote_port));
}

/* A @remote_port of 0 stands for all. */
static int add_pair(int protocol, u16 local_port, u16 remote_port)
{
	if (has_pair(protocol, local_port, remote_port))
		return 0;
	return xa_err(xa_store(ports_of(protocol), port_pair(local_port, remote_port),
			       xa_mk_value(0), GFP_KERNEL));
}

bool ksu_gate_is_empty(void)
{
	return xa_empty(&tcp_ports) && xa_empty(&udp_ports);
}

/*
 * While the gate drains, TCP takes what is on its way and acknowledges it, but
 * starts no connection, sends no new data, and shows a window of zero. It is
 * the same while the gate is shutting, except that the windows shut one by one.
 */
void ksu_gate_set(enum ksu_gate_state state)
{
	if (state == gate_state)
		return;
	WRITE_ONCE(last_arrival, jiffies);
	WRITE_ONCE(gate_state, state);
	if (state == KSU_GATE_OPEN)
		static_branch_disable(&ksu_gate_in_use);
	else
		static_branch_enable(&ksu_gate_in_use);
}

static enum ksu_gate_state get_state(void)
{
	return READ_ONCE(gate_state);
}

/* When the draining gate last let a segment in, in jiffies. */
unsigned long ksu_gate_last_arrival(void)
{
	return READ_ONCE(last_arrival);
}

static void clear_gate(void)
{
	ksu_gate_set(KSU_GATE_OPEN);
	xa_destroy(&tcp_ports);
	xa_destroy(&udp_ports);
	xa_destroy(&shut_windows);
}

static bool is_draining(void)
{
	enum ksu_gate_state state = get_state();

	return state == KSU_GATE_SHUTTING || state == KSU_GATE_DRAINING;
}

static bool drops_while_draining(const struct sk_buff *skb, int offset)
{
	struct tcphdr copy;
	const struct tcphdr *th = skb_header_pointer(skb, offset, sizeof(copy), &copy);

	if (th && th->syn && !th->ack)
		return true;
	WRITE_ONCE(last_arrival, jiffies);
	return false;
}

bool __ksu_gate_drops(const struct sk_buff *skb, int protocol, int offset)
{
	const __be16 *ports;
	__be16 copy[2];

	if ((protocol != IPPROTO_TCP && protocol != IPPROTO_UDP) ||
	    !net_eq(dev_net(skb->dev), &init_net))
		return false;
	ports = skb_header_pointer(skb, offset, sizeof(copy), copy);
	if (!ports || !has_pair(protocol, ntohs(ports[1]), ntohs(ports[0])))
		return false;
	if (is_draining() && protocol == IPPROTO_TCP)
		return drops_while_draining(skb, offset);
	return get_state() == KSU_GATE_CLOSED;
}
EXPORT_SYMBOL_GPL(__ksu_gate_drops);

bool __ksu_gate_drops_ip(const struct sk_buff *skb)
{
	const struct iphdr *iph = ip_hdr(skb);

	return !(iph->frag_off & htons(IP_OFFSET)) &&
	       __ksu_gate_drops(skb, iph->protocol, ip_hdrlen(skb));
}

bool __ksu_gate_drops_ipv6(const struct sk_buff *skb)
{
	u8 protocol = ipv6_hdr(skb)->nexthdr;
	__be16 fragment;
	int offset = ipv6_skip_exthdr(skb, sizeof(struct ipv6hdr), &protocol, &fragment);

	return offset >= 0 && !(fragment & htons(IP6_OFFSET)) &&
	       __ksu_gate_drops(skb, protocol, offset);
}
EXPORT_SYMBOL_GPL(__ksu_gate_drops_ipv6);

/* @sk is any kind of TCP sock. */
bool ksu_gate_covers(const struct sock *sk)
{
	/* One that is being reset has given up sk_num already. */
	u16 port = sk_fullsock(sk) ? ntohs(inet_sk(sk)->inet_sport) : sk->sk_num;

	return net_eq(sock_net(sk), &init_net) && has_pair(IPPROTO_TCP, port, ntohs(sk->sk_dport));
}

/* If memory is short, the window shuts with all the others. */
void ksu_gate_shut_window(const struct sock *sk)
{
	xa_store(&shut_windows, port_pair(sk->sk_num, ntohs(sk->sk_dport)), xa_mk_value(0),
		 GFP_KERNEL);
}

bool __ksu_gate_shuts_window(const struct sock *sk)
{
	if (get_state() == KSU_GATE_SHUTTING)
		return xa_load(&shut_windows, port_pair(sk->sk_num, ntohs(sk->sk_dport))) &&
		       ksu_gate_covers(sk);
	return ksu_gate_covers(sk);
}

bool __ksu_gate_defers(const struct sock *sk, const struct sk_buff *skb)
{
	if (!ksu_gate_covers(sk))
		return false;
	if (is_draining())
		return after(TCP_SKB_CB(skb)->end_seq, tcp_sk(sk)->snd_nxt);
	return get_state() == KSU_GATE_CLOSED;
}

bool __ksu_gate_reserves(const struct sock *sk, u16 port, bool chosen)
{
	unsigned long first = port_pair(port, 0);

	if ((sk->sk_protocol != IPPROTO_TCP && sk->sk_protocol != IPPROTO_UDP) ||
	    !net_eq(sock_net(sk), &init_net))
		return false;
	/* The restore itself binds by force. */
	if (chosen)
		return sk->sk_reuse != SK_FORCE_REUSE && ksu_gate_has_port(sk->sk_protocol, port);
	return xa_find(ports_of(sk->sk_protocol), &first, port_pair(port, U16_MAX), XA_PRESENT);
}

static void open_gate(struct list_head *waiters)
{
	bool was_used = get_state() != KSU_GATE_OPEN;

	if (was_used)
		ksu_tcp_wake_all(waiters);
	clear_gate();
	if (was_used)
		ksu_await_start(waiters);
}

static void undo_gate(struct ksu_save *s, void *live, ksu_id_t id)
{
	LIST_HEAD(waiters);

	open_gate(&waiters);
}

/* Lists a port in the gate. That has no effect until the walk is over. */
void ksu_gate_add_ports(struct ksu_save *s, int protocol, u16 local_port, u16 remote_port)
{
	lockdep_assert_held(&ksu_lock);

	if (ksu_gate_is_empty() && ksu_save_on_undo(s, undo_gate, NULL, 0))
		return;
	ksu_refuse_error(s, add_pair(protocol, local_port, remote_port), "reserve a port");
}

/* For a socket that a kept process has. Its state must not be read before the gate closes. */
void ksu_gate_add_socket(struct ksu_save *s, struct sock *sk)
{
	if (sk->sk_num)
		ksu_gate_add_ports(s, sk->sk_protocol, sk->sk_num, 0);
}

void ksu_gate_close(struct ksu_save *s)
{
	lockdep_assert_held(&ksu_lock);

	if (s->dry_run || ksu_save_blocked(s))
		return;
	ksu_tcp_drain(s);
	if (ksu_gate_is_empty())
		return;
	ksu_gate_set(KSU_GATE_CLOSED);
	/* Packets that have passed the gate get to their sockets. */
	synchronize_rcu_expedited();
}

int ksu_gate_reserve(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_inet_rec *rec = ksu_rec(obj, inet);

	if (!rec->bound)
		return 0;
	ksu_gate_set(KSU_GATE_CLOSED);
	return add_pair(rec->protocol, rec->local_port, rec->ownerless ? rec->remote_port : 0);
}

void ksu_gate_open(struct ksu_restore *r)
{
	lockdep_assert_held(&ksu_lock);

	if (!ksu_gate_is_empty())
		ksu_announce_addresses(r);
	open_gate(ksu_new_waiters(r));
	ksu_await_start(ksu_new_waiters(r));
}

/* After a failure, the gate has kept the half-built sockets silent up to here. */
void ksu_gate_cleanup(struct ksu_restore *r)
{
	ksu_await_cancel(r);
	clear_gate();
}
