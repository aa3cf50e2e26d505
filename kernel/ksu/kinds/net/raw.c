// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores raw IP sockets and ping sockets.
 *
 * They have no ports for the gate to hold. So unless the whole system is carried, a packet
 * that arrives during the update may miss them, as if the network had dropped it.
 */
#include <linux/cred.h>
#include <net/ip.h>
#include <net/raw.h>
#include <ksu/compat/raw.h>
#include <ksu/kinds/inet.h>
#include <ksu/kinds/net_ns.h>
#include <ksu/kinds/without_limit.h>
#include <ksu/schema/raw.h>

static bool is_carried(int family, int type, int protocol)
{
	if (family != AF_INET && family != AF_INET6)
		return false;
	if (type == SOCK_DGRAM)
		return protocol == (family == AF_INET ? IPPROTO_ICMP : IPPROTO_ICMPV6);
	return type == SOCK_RAW && protocol <= U8_MAX;
}

static bool raw_owns_file(struct file *file)
{
	struct sock *sk = ksu_file_sock(file);

	return sk && is_carried(sk->sk_family, sk->sk_type, sk->sk_protocol);
}

/* The socket of an IPv4 multicast router is on this chain too. */
static bool hears_ipv4_alerts(const struct sock *sk)
{
	const struct ip_ra_chain *link;

	guard(rcu)();
	for (link = rcu_dereference(sock_net(sk)->ipv4.ra_chain); link;
	     link = rcu_dereference(link->next))
		if (link->sk == sk)
			return true;
	return false;
}

static bool hears_ipv6_alerts(const struct sock *sk)
{
	const struct ip6_ra_chain *link;

	if (!IS_BUILTIN(CONFIG_IPV6))
		return false;
	read_lock_bh(&ip6_ra_lock);
	for (link = ip6_ra_chain; link && link->sk != sk; link = link->next)
		;
	read_unlock_bh(&ip6_ra_lock);
	return link;
}

static bool serves_router(struct sock *sk)
{
	if (ksu_sk_is_ipv6(sk))
		return hears_ipv6_alerts(sk) || ksu_sk_routes_multicast6(sk) ||
		       raw6_sk(sk)->ip6mr_table;
	return hears_ipv4_alerts(sk) || raw_sk(sk)->ipmr_table;
}

/* This is the state that a ping socket lacks. */
static void save_raw_options(struct ksu_save *s, struct sock *sk, struct ksu_raw_rec *rec)
{
	if (serves_router(sk))
		ksu_refuse(s, "a raw socket for multicast routing or alerts cannot be carried");
	rec->header_included = inet_test_bit(HDRINCL, sk);
	rec->keeps_fragments = inet_test_bit(NODEFRAG, sk);
	if (!ksu_sk_is_ipv6(sk)) {
		rec->icmp_filter = KSU_BYTES_OF(raw_sk(sk)->filter);
		return;
	}
	rec->icmp_filter = KSU_BYTES_OF(raw6_sk(sk)->filter);
	rec->checksums = raw6_sk(sk)->checksum;
	rec->checksum_offset = raw6_sk(sk)->offset;
}

static void save_queue(struct ksu_save *s, struct sock *sk, ksu_id_t id)
{
	struct sk_buff *skb = NULL;

	while ((skb = ksu_skb_next(s, &sk->sk_receive_queue, skb))) {
		struct ksu_datagram datagram = { .rec.drops = SOCK_SKB_CB(skb)->dropcount };

		ksu_datagram_read_headers(s, &datagram, sk, skb);
		ksu_datagram_save(s, &datagram, skb, id);
	}
}

static void save_locked(struct ksu_save *s, struct sock *sk, ksu_id_t id,
			struct ksu_options *options)
{
	struct ksu_raw_rec rec = {
		.socket = ksu_socket_save(s, sk, options),
		.inet = ksu_inet_save(s, sk, false),
		.connected = sk->sk_state == TCP_ESTABLISHED,
		.receives = sk_hashed(sk),
		.multicast_device = ksu_interface_save(s, sk, READ_ONCE(inet_sk(sk)->mc_index)),
		.multicast_source = ntohl(READ_ONCE(inet_sk(sk)->mc_addr)),
	};

	sock_owned_by_me(sk);

	if (!skb_queue_empty(&sk->sk_write_queue))
		ksu_refuse(s, "a raw socket with a corked datagram cannot be carried");
	if (sk->sk_type == SOCK_RAW)
		save_raw_options(s, sk, &rec);
	if (ksu_sk_is_ipv6(sk))
		rec.multicast6_device = ksu_interface_save(s, sk,
							   READ_ONCE(inet6_sk(sk)->mcast_oif));
	ksu_emit(s, raw, id, 0, &rec);
	ksu_memberships_save(s, sk, id);
	save_queue(s, sk, id);
}

static void save_sock(struct ksu_save *s, void *sk, ksu_id_t id)
{
	struct ksu_options options = {};

	ksu_inet_save_options(s, &options, sk);
	lock_sock(sk);
	save_locked(s, sk, id, &options);
	release_sock(sk);
}

static ksu_id_t raw_save_file(struct ksu_save *s, struct file *file)
{
	struct sock *sk = ksu_file_sock(file);
	ksu_id_t id;

	if (ksu_save_once(s, raw, sk, &id))
		ksu_save_last(s, save_sock, sk, id);
	return id;
}

static size_t filter_size(const struct ksu_socket_rec *socket)
{
	if (socket->type != SOCK_RAW)
		return 0;
	return socket->family == AF_INET ? sizeof(struct icmp_filter) : sizeof(struct icmp6_filter);
}

static const char *raw_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_raw_rec *rec = ksu_rec(obj, raw);
	const struct ksu_socket_rec *socket = ksu_socket_rec(image, rec->socket);
	const struct ksu_inet_rec *inet = ksu_inet_rec(image, rec->inet);

	if (!is_carried(socket->family, socket->type, socket->protocol) || inet->bound)
		return "it is neither a raw socket nor a ping socket";
	if (rec->icmp_filter.len != filter_size(socket))
		return "its ICMP filter has the wrong size";
	if (rec->checksum_offset % 2)
		return "its checksum is at an odd offset";
	return ksu_inet_validate(inet, socket->family, socket->protocol);
}

static void restore_raw_options(struct sock *sk, const struct ksu_raw_rec *rec)
{
	inet_assign_bit(HDRINCL, sk, rec->header_included);
	inet_assign_bit(NODEFRAG, sk, rec->keeps_fragments);
	if (!ksu_sk_is_ipv6(sk)) {
		raw_sk(sk)->filter = *(const struct icmp_filter *)rec->icmp_filter.data;
		return;
	}
	raw6_sk(sk)->filter = *(const struct icmp6_filter *)rec->icmp_filter.data;
	raw6_sk(sk)->checksum = rec->checksums;
	raw6_sk(sk)->offset = rec->checksum_offset;
}

static int restore_queue(struct sock *sk, const struct ksu_object *obj)
{
	const struct ksu_object *datagram;

	ksu_for_each_child(datagram, obj, udp_datagram) {
		const struct ksu_udp_datagram_rec *rec = ksu_rec(datagram, udp_datagram);
		struct sk_buff *skb = ksu_datagram_create(rec, ksu_sk_is_ipv6(sk), 0);

		if (IS_ERR(skb))
			return PTR_ERR(skb);
		ksu_skb_requeue(sk, skb, rec->drops);
	}
	return 0;
}

/* A raw socket receives from the moment that it is created, before it has its filters. */
static void stop_receiving(struct sock *sk)
{
	sk->sk_prot->unhash(sk);
	synchronize_net();
	skb_queue_purge(&sk->sk_receive_queue);
}

static int start_receiving(struct sock *sk, const struct ksu_inet_rec *inet)
{
	if (sk->sk_type == SOCK_RAW)
		return sk->sk_prot->hash(sk);
	/* ksu_socket_restore_reuse() undoes this, once all sockets that share the ident have it. */
	sk->sk_reuse = SK_CAN_REUSE;
	return inet->local_port ? sk->sk_prot->get_port(sk, inet->local_port) : -EINVAL;
}

static int restore_locked(struct ksu_restore *r, struct ksu_object *obj, struct sock *sk)
{
	const struct ksu_raw_rec *rec = ksu_rec(obj, raw);
	const struct ksu_inet_rec *inet = ksu_inet_rec(&r->image, rec->inet);
	int err;

	sock_owned_by_me(sk);

	if (sk->sk_type == SOCK_RAW) {
		stop_receiving(sk);
		restore_raw_options(sk, rec);
	}
	if (rec->connected)
		sk->sk_state = TCP_ESTABLISHED;
	err = ksu_inet_restore(r, sk, inet) ?:
	      ksu_multicast_restore(r, sk, rec->multicast_device, rec->multicast6_device,
				    rec->multicast_source) ?:
	      restore_queue(sk, obj);
	return !err && rec->receives ? start_receiving(sk, inet) : err;
}

/* The sysctl ping_group_range may not admit the restore's group, whatever its capabilities. */
static struct socket *create_socket(struct ksu_restore *r, ksu_id_t id)
{
	static const struct ksu_option_set *const sets[] = {
		&ksu_ip_options, &ksu_ipv6_options, NULL
	};
	struct net *net = ksu_net_ns_of(r, ksu_image_object(&r->image, id));
	gid_t own = __kgid_val(current_egid());
	kgid_t *range;

	if (IS_ERR(net))
		return ERR_CAST(net);
	if (ksu_socket_rec(&r->image, id)->type == SOCK_RAW)
		return ksu_socket_create(r, id, sets);
	range = net->ipv4.ping_group_range.range;
	return ksu_without_limit(range[1].val, own,
				 ksu_without_limit(range[0].val, own,
						   ksu_socket_create(r, id, sets)));
}

static void *raw_create(struct ksu_restore *r, struct ksu_object *obj)
{
	struct socket *sock = create_socket(r, ksu_rec(obj, raw)->socket);
	int err;

	if (IS_ERR(sock))
		return sock;
	lock_sock(sock->sk);
	err = restore_locked(r, obj, sock->sk);
	release_sock(sock->sk);
	if (!err)
		return sock;
	sock_release(sock);
	return ERR_PTR(err);
}

static int raw_link(struct ksu_restore *r, struct ksu_object *obj)
{
	ksu_socket_restore_reuse(r, obj->live, ksu_rec(obj, raw)->socket);
	return 0;
}

static const struct ksu_kind raw_kind = {
	.owns_file	= raw_owns_file,
	.save_file	= raw_save_file,
	.validate	= raw_validate,
	.create		= raw_create,
	.open_file	= ksu_socket_open_file,
	.link		= raw_link,
	.put		= ksu_socket_put,
};

ksu_register_kind(raw, raw_kind);
