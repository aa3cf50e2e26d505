// SPDX-License-Identifier: GPL-2.0
/* Saves and restores UDP sockets, and their queued datagrams with all that recvmsg() reports. */
#include <net/dsfield.h>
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

/*
 * Returns whether recvmsg() would add a control message to @skb that the record has no
 * field for.
 */
static bool has_uncarried_cmsg(const struct sock *sk, const struct sk_buff *skb)
{
	if (skb->protocol != htons(ETH_P_IP))
		return (inet6_sk(sk)->rxopt.bits.recvfragsize && IP6CB(skb)->frag_max_size) ||
		       (inet6_sk(sk)->rxopt.all && IP6CB(skb)->lastopt) ||
		       (inet6_sk(sk)->rxopt.all && IP6CB(skb)->flags & IP6SKB_HOPBYHOP);
	if (inet_cmsg_flags(inet_sk(sk)) & (IP_CMSG_PASSSEC | IP_CMSG_CHECKSUM))
		return true;
	return (inet_test_bit(RECVFRAGSIZE, sk) && IPCB(skb)->frag_max_size) ||
	       ((inet_test_bit(RECVOPTS, sk) || inet_test_bit(RETOPTS, sk)) &&
		ip_hdrlen(skb) > sizeof(struct iphdr));
}

static void save_ipv4_header(struct ksu_udp_datagram_rec *rec, struct in6_addr ends[2],
			     const struct sk_buff *skb)
{
	ipv6_addr_set_v4mapped(ip_hdr(skb)->saddr, &ends[0]);
	ipv6_addr_set_v4mapped(ip_hdr(skb)->daddr, &ends[1]);
	rec->hop_limit = ip_hdr(skb)->ttl;
	rec->traffic_class = ip_hdr(skb)->tos;
	rec->ifindex = PKTINFO_SKB_CB(skb)->ipi_ifindex;
	rec->reply_address = ntohl(PKTINFO_SKB_CB(skb)->ipi_spec_dst.s_addr);
}

static void save_ipv6_header(struct ksu_udp_datagram_rec *rec, struct in6_addr ends[2],
			     const struct sk_buff *skb)
{
	ends[0] = ipv6_hdr(skb)->saddr;
	ends[1] = ipv6_hdr(skb)->daddr;
	rec->hop_limit = ipv6_hdr(skb)->hop_limit;
	rec->traffic_class = ipv6_get_dsfield(ipv6_hdr(skb));
	rec->flow_label = ntohl(ip6_flowlabel(ipv6_hdr(skb)));
	rec->ifindex = IP6CB(skb)->iif;
}

static void save_datagram(struct ksu_save *s, struct sock *sk, struct sk_buff *skb, ksu_id_t udp)
{
	struct in6_addr ends[2];
	struct ksu_udp_datagram_rec rec = {
		.source = KSU_BYTES_OF(ends[0]),
		.destination = KSU_BYTES_OF(ends[1]),
		.source_port = ntohs(udp_hdr(skb)->source),
		.destination_port = ntohs(udp_hdr(skb)->dest),
		.stamp = ktime_to_ns(skb->tstamp),
		.mark = skb->mark,
		.drops = SOCK_SKB_CB(skb)->dropcount,
	};

	/* Skip a datagram with a bad checksum, which recvmsg() would drop. */
	if (!udp_skb_csum_unnecessary(skb) && __udp_lib_checksum_complete(skb))
		return;
	if (has_uncarried_cmsg(sk, skb))
		ksu_refuse(s, "the control messages of a queued datagram cannot be carried");
	if (skb->protocol == htons(ETH_P_IP))
		save_ipv4_header(&rec, ends, skb);
	else
		save_ipv6_header(&rec, ends, skb);
	if (skb_shinfo(skb)->gso_type & SKB_GSO_UDP_L4)
		rec.segment_size = skb_shinfo(skb)->gso_size;
	ksu_skb_save(s, &rec.data, skb, 0);
	ksu_emit(s, udp_datagram, 0, udp, &rec);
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
		.multicast_device = ksu_interface_save(s, READ_ONCE(inet_sk(sk)->mc_index)),
		.multicast_source = ntohl(READ_ONCE(inet_sk(sk)->mc_addr)),
	};

	sock_owned_by_me(sk);

	if (udp_sk(sk)->pending)
		ksu_refuse(s, "a UDP socket with a corked datagram cannot be carried");
	if (READ_ONCE(udp_sk(sk)->encap_type))
		ksu_refuse(s, "a UDP socket with UDP_ENCAP cannot be carried");
	if (ksu_sk_is_ipv6(sk))
		rec.multicast6_device = ksu_interface_save(s, READ_ONCE(inet6_sk(sk)->mcast_oif));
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

static const char *datagram_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_udp_datagram_rec *rec = ksu_rec(obj, udp_datagram);
	int family = ksu_socket_rec(image, ksu_rec(obj->parent, udp)->socket)->family;
	struct in6_addr source = ksu_address(rec->source);

	if (rec->source.len != sizeof(source) || rec->destination.len != sizeof(source))
		return "an address is cut short";
	if (family != AF_INET6 && !ipv6_addr_v4mapped(&source))
		return "its addresses belong to another family";
	return rec->data.len > U16_MAX ? "it is too long" : NULL;
}

static void push_ipv4_header(struct sk_buff *skb, const struct ksu_udp_datagram_rec *rec)
{
	struct iphdr *header = skb_push(skb, sizeof(*header));

	*header = (struct iphdr) {
		.version = 4,
		.ihl = sizeof(*header) / 4,
		.tos = rec->traffic_class,
		.ttl = rec->hop_limit,
		.protocol = IPPROTO_UDP,
		.saddr = ksu_address(rec->source).s6_addr32[3],
		.daddr = ksu_address(rec->destination).s6_addr32[3],
	};
	skb->protocol = htons(ETH_P_IP);
	PKTINFO_SKB_CB(skb)->ipi_ifindex = rec->ifindex;
	PKTINFO_SKB_CB(skb)->ipi_spec_dst.s_addr = htonl(rec->reply_address);
}

static void push_ipv6_header(struct sk_buff *skb, const struct ksu_udp_datagram_rec *rec)
{
	struct ipv6hdr *header = skb_push(skb, sizeof(*header));

	*header = (struct ipv6hdr) {
		.nexthdr = IPPROTO_UDP,
		.hop_limit = rec->hop_limit,
		.saddr = ksu_address(rec->source),
		.daddr = ksu_address(rec->destination),
	};
	ip6_flow_hdr(header, rec->traffic_class, htonl(rec->flow_label));
	skb->protocol = htons(ETH_P_IPV6);
	IP6CB(skb)->iif = rec->ifindex;
}

/* Leaves the headers in front of the data, where recvmsg() looks for them. */
static void add_headers(struct sk_buff *skb, const struct ksu_udp_datagram_rec *rec)
{
	struct in6_addr source = ksu_address(rec->source);
	struct udphdr *header = skb_push(skb, sizeof(*header));

	*header = (struct udphdr) {
		.source = htons(rec->source_port),
		.dest = htons(rec->destination_port),
	};
	skb_reset_transport_header(skb);
	if (ipv6_addr_v4mapped(&source))
		push_ipv4_header(skb, rec);
	else
		push_ipv6_header(skb, rec);
	skb_reset_network_header(skb);
	skb_pull(skb, skb->len - rec->data.len);
}

static int restore_datagram(struct sock *sk, const struct ksu_udp_datagram_rec *rec)
{
	struct sk_buff *skb;
	int err;

	skb = ksu_skb_create(sizeof(struct ipv6hdr) + sizeof(struct udphdr), rec->data.data,
			     rec->data.len);
	if (IS_ERR(skb))
		return PTR_ERR(skb);
	add_headers(skb, rec);
	skb->ip_summed = CHECKSUM_UNNECESSARY;
	skb->tstamp = ns_to_ktime(rec->stamp);
	skb->mark = rec->mark;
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

static int restore_multicast(struct ksu_restore *r, struct sock *sk, const struct ksu_udp_rec *rec)
{
	int err = ksu_interface_restore(r, rec->multicast_device, sk, &inet_sk(sk)->mc_index);

	inet_sk(sk)->mc_addr = htonl(rec->multicast_source);
	if (err || !ksu_sk_is_ipv6(sk))
		return err;
	return ksu_interface_restore(r, rec->multicast6_device, sk, &inet6_sk(sk)->mcast_oif);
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

	err = ksu_inet_restore(r, sk, inet) ?: restore_multicast(r, sk, rec);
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
	bool reuse = ksu_socket_rec(&r->image, ksu_rec(obj, udp)->socket)->reuse_address;
	struct socket *sock = obj->live;

	sock->sk->sk_reuse = reuse ? SK_CAN_REUSE : SK_NO_REUSE;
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

static const struct ksu_kind datagram_kind = {
	.validate = datagram_validate,
};

ksu_register_kind(udp_datagram, datagram_kind);
