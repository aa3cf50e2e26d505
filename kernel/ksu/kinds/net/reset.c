// SPDX-License-Identifier: GPL-2.0
/*
 * Resets the TCP connections that a fallback has lost. A peer that only reads would
 * otherwise wait for ever.
 *
 * The segments are built from the records, because the socket may never have been
 * created. If a reset does not have exactly the sequence number that the peer expects,
 * the peer answers with an ACK, and the closed port then resets that.
 */

#include <net/ip6_checksum.h>
#include <ksu/kinds/inet.h>
#include <ksu/kinds/net_ns.h>

/* Nothing acknowledges a reset, so it is repeated, after ever longer waits. */
#define NR_RESETS	8
#define RESET_MS	100

struct reset {
	struct ksu_waiter waiter;
	struct net *net;
	struct in6_addr local, remote;
	struct tcphdr segment;
	u32 snd_una, snd_nxt;
	int ifindex;
	unsigned int nr_sent;
	unsigned long due;
};

union address {
	sa_family_t family;
	struct sockaddr_in ipv4;
	struct sockaddr_in6 ipv6;
};

static union address make_address(const struct in6_addr *address, int ifindex)
{
	union address result = {};

	if (ipv6_addr_v4mapped(address)) {
		result.ipv4.sin_family = AF_INET;
		result.ipv4.sin_addr.s_addr = address->s6_addr32[3];
	} else {
		result.ipv6.sin6_family = AF_INET6;
		result.ipv6.sin6_addr = *address;
		result.ipv6.sin6_scope_id = ifindex;
	}
	return result;
}

static __sum16 checksum(const struct reset *reset, const struct tcphdr *th)
{
	__wsum sum = csum_partial(th, sizeof(*th), 0);

	if (ipv6_addr_v4mapped(&reset->remote))
		return tcp_v4_check(sizeof(*th), reset->local.s6_addr32[3],
				    reset->remote.s6_addr32[3], sum);
	return tcp_v6_check(sizeof(*th), &reset->local, &reset->remote, sum);
}

static int send_segment(struct socket *sock, const struct reset *reset, u32 seq)
{
	union address to = make_address(&reset->remote, reset->ifindex);
	struct msghdr msg = {
		.msg_name = &to,
		.msg_namelen = sizeof(to),
		.msg_flags = MSG_DONTWAIT,
	};
	struct tcphdr th = reset->segment;
	struct kvec vec = { &th, sizeof(th) };

	th.seq = htonl(seq);
	th.check = checksum(reset, &th);
	return min(kernel_sendmsg(sock, &msg, &vec, 1, sizeof(th)), 0);
}

/* Returns an errno for as long as the local address or the route is missing. */
static int send_reset(const struct reset *reset)
{
	union address from = make_address(&reset->local, reset->ifindex);
	struct socket *sock;
	int err = sock_create_kern(reset->net, from.family, SOCK_RAW, IPPROTO_TCP, &sock);

	if (err)
		return err;
	err = kernel_bind(sock, (struct sockaddr *)&from, sizeof(from));
	if (!err)
		err = send_segment(sock, reset, reset->snd_nxt);
	if (!err && reset->snd_una != reset->snd_nxt)
		err = send_segment(sock, reset, reset->snd_una);
	sock_release(sock);
	return err;
}

static bool reset_poll(struct ksu_waiter *waiter, bool late)
{
	struct reset *reset = container_of(waiter, struct reset, waiter);

	if (time_is_after_jiffies(reset->due))
		return false;
	if (send_reset(reset))
		return late;
	reset->due = jiffies + msecs_to_jiffies(RESET_MS << reset->nr_sent);
	return ++reset->nr_sent == NR_RESETS;
}

static void reset_free(struct ksu_waiter *waiter)
{
	struct reset *reset = container_of(waiter, struct reset, waiter);

	put_net(reset->net);
	kfree(reset);
}

/*
 * Adds a waiter that resets the peer of the lost connection @tcp, so nothing is sent
 * before the commit. If memory is short, the peer finds out only when it next sends.
 */
void ksu_tcp_reset_peer(struct ksu_restore *r, struct ksu_object *tcp)
{
	const struct ksu_object *ends = ksu_image_object(&r->image, ksu_rec(tcp, tcp)->inet);
	const struct ksu_inet_rec *inet = ksu_rec(ends, inet);
	const struct ksu_object *stream = ksu_first_child(tcp, tcp_stream);
	struct net *net = ksu_net_ns_of(r, ends);
	struct reset *reset;

	if (!stream || IS_ERR_OR_NULL(net) || ksu_rec(tcp, tcp)->state == TCP_CLOSE)
		return;
	reset = kmalloc(sizeof(*reset), GFP_KERNEL);
	if (!reset)
		return;

	*reset = (struct reset){
		.waiter = { .poll = reset_poll, .free = reset_free },
		.net = get_net(net),
		.local = ksu_address(inet->local),
		.remote = ksu_address(inet->remote),
		.segment = {
			.source = htons(inet->local_port),
			.dest = htons(inet->remote_port),
			.doff = sizeof(struct tcphdr) / sizeof(u32),
			.rst = 1,
		},
		.snd_una = ksu_rec(stream, tcp_stream)->snd_una,
		.snd_nxt = ksu_rec(stream, tcp_stream)->snd_nxt,
		.ifindex = ksu_interface_index(r, net, inet->device),
		.due = jiffies,
	};
	ksu_await(r, &reset->waiter);
}
