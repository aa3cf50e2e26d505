// SPDX-License-Identifier: GPL-2.0
/*
 * The gate keeps packets and new sockets away from the ports of the kept sockets, from
 * before their state is saved until their processes run again. No packet can then make
 * the saved state stale, or be answered with a reset or an ICMP error.
 *
 * The gate matches on ports alone, so it works before the new kernel has any
 * addresses. For a kept socket, it covers the whole local port. For a connection that
 * no process owns, it covers only the pair of local and remote port, because that
 * connection may be left over from a service that starts afresh and binds the port
 * again.
 *
 * With the whole system, the closed gate drops every IP packet that arrives. Connection
 * tracking then stands still while user space saves it, and nothing gets in or is
 * forwarded before the firewall is back.
 *
 * The ports are those of the initial network namespace. The others are carried only with the
 * whole system, so all their sockets are kept, and no program runs that could take a port. The
 * gate therefore covers them whole.
 */
#include <linux/etherdevice.h>
#include <linux/xarray.h>
#include <net/ip.h>
#include <net/ksu.h>
#include <ksu/engine/access.h>
#include <ksu/kinds/gate.h>
#include <ksu/kinds/inet.h>

struct static_key_false ksu_gate_in_use = STATIC_KEY_FALSE_INIT;
EXPORT_SYMBOL_GPL(ksu_gate_in_use);

/*
 * The gate's state is static because the hooks consult it in any task and in softirqs,
 * in the new kernel from early boot on. They take no lock, and write only
 * last_arrival. The rest has one writer at a time: the holder of ksu_lock, or PID 1
 * before user space starts.
 *
 * The XArrays are sets. The first two have port_pair() values. shut_windows has the
 * window_key() of each connection that already advertises a window of zero in the state
 * KSU_GATE_SHUTTING.
 */
static DEFINE_XARRAY(tcp_ports);
static DEFINE_XARRAY(udp_ports);
static DEFINE_XARRAY(shut_windows);
static enum ksu_gate_state gate_state;
static bool covers_other_nets, covers_all_packets;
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

static bool covers(const struct net *net, int protocol, u16 local_port, u16 remote_port)
{
	if (!net_eq(net, &init_net))
		return READ_ONCE(covers_other_nets);
	return has_pair(protocol, local_port, remote_port);
}

/* A @remote_port of 0 stands for all remote ports. */
static int add_pair(int protocol, u16 local_port, u16 remote_port)
{
	if (has_pair(protocol, local_port, remote_port))
		return 0;
	return xa_err(xa_store(ports_of(protocol), port_pair(local_port, remote_port),
			       xa_mk_value(0), GFP_KERNEL));
}

bool ksu_gate_is_empty(void)
{
	return !covers_other_nets && xa_empty(&tcp_ports) && xa_empty(&udp_ports);
}

/* This may sleep. */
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

/* Returns when the gate last let a segment in while draining, or changed its state, in jiffies. */
unsigned long ksu_gate_last_arrival(void)
{
	return READ_ONCE(last_arrival);
}

static void clear_gate(void)
{
	ksu_gate_set(KSU_GATE_OPEN);
	WRITE_ONCE(covers_other_nets, false);
	WRITE_ONCE(covers_all_packets, false);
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

	if (protocol != IPPROTO_TCP && protocol != IPPROTO_UDP)
		return false;
	ports = skb_header_pointer(skb, offset, sizeof(copy), copy);
	if (!ports || !covers(dev_net(skb->dev), protocol, ntohs(ports[1]), ntohs(ports[0])))
		return false;
	if (is_draining() && protocol == IPPROTO_TCP)
		return drops_while_draining(skb, offset);
	return get_state() == KSU_GATE_CLOSED;
}
EXPORT_SYMBOL_GPL(__ksu_gate_drops);

bool __ksu_gate_drops_ip(const struct sk_buff *skb)
{
	const struct iphdr *iph = ip_hdr(skb);

	if (READ_ONCE(covers_all_packets))
		return true;
	return !(iph->frag_off & htons(IP_OFFSET)) &&
	       __ksu_gate_drops(skb, iph->protocol, ip_hdrlen(skb));
}

bool __ksu_gate_drops_ipv6(const struct sk_buff *skb)
{
	u8 protocol = ipv6_hdr(skb)->nexthdr;
	__be16 fragment;
	int offset = ipv6_skip_exthdr(skb, sizeof(struct ipv6hdr), &protocol, &fragment);

	if (READ_ONCE(covers_all_packets))
		return true;
	return offset >= 0 && !(fragment & htons(IP6_OFFSET)) &&
	       __ksu_gate_drops(skb, protocol, offset);
}
EXPORT_SYMBOL_GPL(__ksu_gate_drops_ipv6);

/*
 * A bridge may pass a frame to the firewall without IP having seen it. Multicast goes on, since
 * the bridge has to hear the reports that its ports send as they come up.
 */
bool __ksu_gate_drops_frame(const struct sk_buff *skb)
{
	return READ_ONCE(covers_all_packets) && !is_multicast_ether_addr(eth_hdr(skb)->h_dest) &&
	       (skb->protocol == htons(ETH_P_IP) || skb->protocol == htons(ETH_P_IPV6));
}
EXPORT_SYMBOL_GPL(__ksu_gate_drops_frame);

/* Returns whether the gate has the ports of @sk, which may be a request or in TIME_WAIT. */
bool ksu_gate_covers(const struct sock *sk)
{
	/* A full sock that is sending its reset has cleared sk_num already. */
	u16 port = sk_fullsock(sk) ? ntohs(inet_sk(sk)->inet_sport) : sk->sk_num;

	return covers(sock_net(sk), IPPROTO_TCP, port, ntohs(sk->sk_dport));
}

static unsigned long window_key(const struct sock *sk)
{
	return (unsigned long)sock_net(sk)->ns.inum << 32 |
	       port_pair(sk->sk_num, ntohs(sk->sk_dport));
}

/*
 * Makes @sk advertise a window of zero from now on. If memory is short, that begins
 * only with KSU_GATE_DRAINING.
 */
void ksu_gate_shut_window(const struct sock *sk)
{
	xa_store(&shut_windows, window_key(sk), xa_mk_value(0), GFP_KERNEL);
}

bool __ksu_gate_shuts_window(const struct sock *sk)
{
	if (get_state() == KSU_GATE_SHUTTING)
		return xa_load(&shut_windows, window_key(sk)) && ksu_gate_covers(sk);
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

/* @chosen is true if a program has asked for @port, and false if the kernel is picking one. */
bool __ksu_gate_reserves(const struct sock *sk, u16 port, bool chosen)
{
	unsigned long first = port_pair(port, 0);

	if ((sk->sk_protocol != IPPROTO_TCP && sk->sk_protocol != IPPROTO_UDP) ||
	    !net_eq(sock_net(sk), &init_net))
		return false;
	/* Only the restore binds to a kept port, and it does so with SK_FORCE_REUSE. */
	if (chosen)
		return sk->sk_reuse != SK_FORCE_REUSE && ksu_gate_has_port(sk->sk_protocol, port);
	return xa_find(ports_of(sk->sk_protocol), &first, port_pair(port, U16_MAX), XA_PRESENT);
}

/*
 * Opens and empties the gate, and adds to @waiters one for each connection that has
 * to be woken. Returns whether the gate was in use.
 */
static bool open_gate(struct list_head *waiters)
{
	bool was_used = get_state() != KSU_GATE_OPEN;

	if (was_used)
		ksu_tcp_wake_all(waiters);
	clear_gate();
	return was_used;
}

static void undo_gate(struct ksu_save *s, void *live, ksu_id_t id)
{
	LIST_HEAD(waiters);

	if (open_gate(&waiters))
		ksu_await_start(&waiters);
}

/*
 * Adds a pair of ports to the gate, or all of @local_port if @remote_port is 0. That
 * has no effect before ksu_gate_close().
 */
void ksu_gate_add_ports(struct ksu_save *s, int protocol, u16 local_port, u16 remote_port)
{
	lockdep_assert_held(&ksu_lock);

	if (ksu_gate_is_empty() && ksu_save_on_undo(s, undo_gate, NULL, 0))
		return;
	ksu_refuse_error(s, add_pair(protocol, local_port, remote_port), "reserve a port");
}

/* Adds the port of a kept socket. The caller must not save its state before the gate has closed. */
void ksu_gate_add_socket(struct ksu_save *s, struct sock *sk)
{
	if (sk->sk_num && net_eq(sock_net(sk), &init_net))
		ksu_gate_add_ports(s, sk->sk_protocol, sk->sk_num, 0);
}

void ksu_gate_close_to_all(void)
{
	WRITE_ONCE(covers_other_nets, true);
	WRITE_ONCE(covers_all_packets, true);
	ksu_gate_set(KSU_GATE_CLOSED);
}

void ksu_gate_close(struct ksu_save *s)
{
	lockdep_assert_held(&ksu_lock);

	if (s->dry_run || ksu_save_blocked(s))
		return;
	if (s->whole_system && ksu_gate_is_empty() && ksu_save_on_undo(s, undo_gate, NULL, 0))
		return;
	WRITE_ONCE(covers_other_nets, s->whole_system);
	ksu_tcp_drain(s);
	if (ksu_gate_is_empty())
		return;
	if (s->whole_system)
		ksu_gate_close_to_all();
	else
		ksu_gate_set(KSU_GATE_CLOSED);
	/* Wait until the packets that have already passed the gate have reached their sockets. */
	synchronize_rcu_expedited();
}

/* Closes the gate in the new kernel for the ports of the inet record @obj. */
int ksu_gate_reserve(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_inet_rec *rec = ksu_rec(obj, inet);

	if (!rec->bound || ksu_first_child(obj, in_net_ns))
		return 0;
	ksu_gate_set(KSU_GATE_CLOSED);
	return add_pair(rec->protocol, rec->local_port, rec->ownerless ? rec->remote_port : 0);
}

void ksu_gate_open(struct ksu_restore *r)
{
	lockdep_assert_held(&ksu_lock);

	if (get_state() != KSU_GATE_OPEN)
		ksu_announce_addresses(r);
	open_gate(ksu_new_waiters(r));
	/* A socket without a port may wait for an interface even if the gate was not in use. */
	ksu_await_start(ksu_new_waiters(r));
}

/*
 * After a failed restore, the gate stays closed up to here, so that the half-built
 * sockets send nothing while they are destroyed.
 */
void ksu_gate_cleanup(struct ksu_restore *r)
{
	ksu_await_cancel(r);
	clear_gate();
}
