// SPDX-License-Identifier: GPL-2.0
/* Saves and restores UDP sockets and their queues. */
#include <net/ip.h>
#include <net/sock_reuseport.h>
#include <net/tcp.h>
#include <ksu/kinds/inet.h>

static const struct ksu_option_type udp_option_types[] = {
	{ UDP_CORK },
	{ UDP_GRO },
	{ UDP_NO_CHECK6_RX },
	{ UDP_NO_CHECK6_TX },
	{ UDP_SEGMENT },
};

/* This cannot use UDP's own getsockopt(), which writes the value to user memory. */
static int get_udp_option(struct sock *sk, int name, int *value)
{
	switch (name) {
	case UDP_CORK:
		*value = udp_test_bit(CORK, sk);
		break;
	case UDP_GRO:
		*value = udp_test_bit(GRO_ENABLED, sk);
		break;
	case UDP_NO_CHECK6_RX:
		*value = udp_get_no_check6_rx(sk);
		break;
	case UDP_NO_CHECK6_TX:
		*value = udp_get_no_check6_tx(sk);
		break;
	default:
		*value = READ_ONCE(udp_sk(sk)->gso_size);
	}
	return 0;
}

static const struct ksu_option_set udp_options =
	KSU_OPTION_SET(SOL_UDP, udp_option_types, get_udp_option);

static const struct ksu_option_set *const udp_option_sets[] = {
	&ksu_ip_options, &ksu_ipv6_options, &udp_options, NULL
};

static void save_datagram(struct ksu_save *s, struct sock *sk, struct sk_buff *skb, ksu_id_t udp)
{
	struct ksu_datagram datagram = { .rec.drops = SOCK_SKB_CB(skb)->dropcount };

	/* Skip a datagram with a bad checksum, which recvmsg() would drop. */
	if (!udp_skb_csum_unnecessary(skb) && __udp_lib_checksum_complete(skb))
		return;
	if (skb_shinfo(skb)->gso_type & SKB_GSO_UDP_L4)
		datagram.rec.segment_size = skb_shinfo(skb)->gso_size;
	ksu_datagram_read_headers(s, &datagram, sk, skb);
	ksu_datagram_save(s, &datagram, skb, udp);
}

/*
 * Puts references to the first @max datagrams into @skbs, and returns how many. They
 * stay queued.
 */
static unsigned int peek_all(struct sock *sk, struct sk_buff **skbs, unsigned int max)
{
	struct sk_buff_head *queues[] = { &udp_sk(sk)->reader_queue, &sk->sk_receive_queue };
	unsigned int count = 0;
	struct sk_buff *skb;

	spin_lock_bh(&queues[0]->lock);
	spin_lock(&queues[1]->lock);
	for (unsigned int i = 0; i < ARRAY_SIZE(queues); i++)
		skb_queue_walk(queues[i], skb)
			if (count < max)
				skbs[count++] = skb_get(skb);
	spin_unlock(&queues[1]->lock);
	spin_unlock_bh(&queues[0]->lock);
	return count;
}

static void save_queue(struct ksu_save *s, struct sock *sk, ksu_id_t udp)
{
	unsigned int count = skb_queue_len_lockless(&udp_sk(sk)->reader_queue) +
			     skb_queue_len_lockless(&sk->sk_receive_queue);
	struct sk_buff **skbs = kvmalloc_array(count, sizeof(*skbs), GFP_KERNEL);

	if (ksu_refuse_error(s, skbs ? 0 : -ENOMEM, "read the queue of a socket"))
		return;
	count = peek_all(sk, skbs, count);
	for (unsigned int i = 0; i < count; i++) {
		save_datagram(s, sk, skbs[i], udp);
		consume_skb(skbs[i]);
	}
	kvfree(skbs);
}

static void save_locked(struct ksu_save *s, struct sock *sk, ksu_id_t id,
			struct ksu_options *options)
{
	struct ksu_udp_rec rec = {
		.socket = ksu_socket_save(s, sk, options),
		.inet = ksu_inet_save(s, sk, false),
		.connected = sk->sk_state == TCP_ESTABLISHED,
		.multicast_device = ksu_interface_save(s, sk, READ_ONCE(inet_sk(sk)->mc_index)),
		.multicast_source = ntohl(READ_ONCE(inet_sk(sk)->mc_addr)),
	};

	sock_owned_by_me(sk);

	if (udp_sk(sk)->pending)
		ksu_refuse(s, "a UDP socket with a corked datagram cannot be carried");
	if (READ_ONCE(udp_sk(sk)->encap_type))
		ksu_refuse(s, "a UDP socket with UDP_ENCAP cannot be carried");
	if (ksu_sk_is_ipv6(sk))
		rec.multicast6_device = ksu_interface_save(s, sk,
							   READ_ONCE(inet6_sk(sk)->mcast_oif));
	ksu_emit(s, udp, id, 0, &rec);
	ksu_memberships_save(s, sk, id);
	save_queue(s, sk, id);
}

static void save_sock(struct ksu_save *s, void *sk, ksu_id_t id)
{
	struct ksu_options options = {};

	ksu_inet_save_options(s, &options, sk);
	ksu_options_save(s, &options, sk, &udp_options);
	lock_sock(sk);
	save_locked(s, sk, id, &options);
	release_sock(sk);
}

static bool udp_owns_file(struct file *file)
{
	return ksu_file_is_inet(file, SOCK_DGRAM, IPPROTO_UDP);
}

static ksu_id_t udp_save_file(struct ksu_save *s, struct file *file)
{
	struct sock *sk = ksu_file_sock(file);
	ksu_id_t id;

	if (ksu_save_once(s, udp, sk, &id)) {
		ksu_gate_add_socket(s, sk);
		ksu_save_last(s, save_sock, sk, id);
	}
	return id;
}

static const char *udp_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_udp_rec *rec = ksu_rec(obj, udp);

	return ksu_inet_validate_socket(image, rec->socket, rec->inet, SOCK_DGRAM, IPPROTO_UDP);
}

static int restore_datagram(struct sock *sk, const struct ksu_udp_datagram_rec *rec)
{
	struct in6_addr source = ksu_address(rec->source);
	struct sk_buff *skb = ksu_datagram_create(rec, !ipv6_addr_v4mapped(&source), 0);
	int err;

	if (IS_ERR(skb))
		return PTR_ERR(skb);
	skb_shinfo(skb)->gso_size = rec->segment_size;
	skb_shinfo(skb)->gso_type = rec->segment_size ? SKB_GSO_UDP_L4 : 0;

	/* The previous kernel had accepted the datagram, so it is charged even beyond udp_mem. */
	sk_forced_mem_schedule(sk, skb->truesize);
	local_bh_disable();
	err = __udp_enqueue_schedule_skb(sk, skb);
	local_bh_enable();
	if (err)
		kfree_skb(skb);
	else
		SOCK_SKB_CB(skb)->dropcount = rec->drops;
	return err;
}

/*
 * Lifts the limit of the receive buffer meanwhile. The datagrams fitted into it
 * before, but may take more memory in this kernel.
 */
static int restore_queue(struct sock *sk, struct ksu_object *obj)
{
	struct ksu_object *datagram;
	int rcvbuf = sk->sk_rcvbuf, err = 0;

	sk->sk_rcvbuf = INT_MAX;
	ksu_for_each_child(datagram, obj, udp_datagram)
		err = err ?: restore_datagram(sk, ksu_rec(datagram, udp_datagram));
	sk->sk_rcvbuf = rcvbuf;
	ksu_udp_rcvbuf_changed(sk);
	return err;
}

/*
 * Marks @sk as connected. It also fills in the flow as connect() does, because send()
 * takes the addresses from there once an IPv4 route is cached.
 */
static void restore_connection(struct sock *sk)
{
	struct inet_sock *inet = inet_sk(sk);

	flowi4_init_output(&inet->cork.fl.u.ip4, sk->sk_bound_dev_if, sk->sk_mark, 0,
			   RT_SCOPE_UNIVERSE, IPPROTO_UDP, inet_sk_flowi_flags(sk),
			   inet->inet_daddr, inet->inet_saddr, inet->inet_dport, inet->inet_sport,
			   sk->sk_uid);
	sk->sk_state = TCP_ESTABLISHED;
	reuseport_has_conns_set(sk);
}

static int restore_locked(struct ksu_restore *r, struct ksu_object *obj, struct sock *sk)
{
	const struct ksu_udp_rec *rec = ksu_rec(obj, udp);
	const struct ksu_inet_rec *inet = ksu_inet_rec(&r->image, rec->inet);
	int err;

	sock_owned_by_me(sk);

	err = ksu_inet_restore(r, sk, inet) ?:
	      ksu_multicast_restore(r, sk, rec->multicast_device, rec->multicast6_device,
				    rec->multicast_source);
	/* udp_link() restores sk_reuse, once all sockets that share the port are bound to it. */
	sk->sk_reuse = SK_FORCE_REUSE;
	if (!err && inet->bound)
		err = sk->sk_prot->get_port(sk, inet->local_port);
	if (err)
		return err;
	if (rec->connected)
		restore_connection(sk);
	return restore_queue(sk, obj);
}

static void *udp_create(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_udp_rec *rec = ksu_rec(obj, udp);
	struct socket *sock = ksu_socket_create(r, rec->socket, udp_option_sets);
	int err;

	if (IS_ERR(sock))
		return sock;
	lock_sock(sock->sk);
	err = restore_locked(r, obj, sock->sk);
	release_sock(sock->sk);
	if (!err)
		return sock;
	sock_release(sock);
	return ERR_PTR(ksu_restore_fail(r, err, "cannot restore the UDP socket on port %u",
					ksu_inet_rec(&r->image, rec->inet)->local_port));
}

static int udp_link(struct ksu_restore *r, struct ksu_object *obj)
{
	ksu_socket_restore_reuse(r, obj->live, ksu_rec(obj, udp)->socket);
	return 0;
}

static const struct ksu_kind udp_kind = {
	.owns_file = udp_owns_file,
	.save_file = udp_save_file,
	.validate = udp_validate,
	.create = udp_create,
	.open_file = ksu_socket_open_file,
	.link = udp_link,
	.put = ksu_socket_put,
};

ksu_register_kind(udp, udp_kind);
