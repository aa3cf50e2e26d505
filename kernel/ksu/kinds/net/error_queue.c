// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the error queue of a socket for datagrams or frames. It holds the
 * errors of IP_RECVERR, and the times at which packets were sent.
 */
#include <linux/errqueue.h>
#include <ksu/kinds/inet.h>

static bool is_stamp(const struct sock_exterr_skb *error)
{
	return error->ee.ee_origin == SO_EE_ORIGIN_TIMESTAMPING;
}

/* Returns whether recvmsg() would look at the IP header of the message. */
static bool has_headers(const struct sock *sk, const struct sock_exterr_skb *error)
{
	if (is_stamp(error))
		return sk->sk_family != AF_PACKET && error->header.h4.iif;
	return error->ee.ee_origin != SO_EE_ORIGIN_LOCAL;
}

/* Reads where the packet that has caused the error was going, from the header that it quotes. */
static void read_destination(struct ksu_socket_error_rec *rec, struct in6_addr *destination,
			     const struct sk_buff *skb)
{
	void *address = skb_network_header(skb) + SKB_EXT_ERR(skb)->addr_offset;

	if (rec->ipv6) {
		const struct ipv6hdr *quoted = address - offsetof(struct ipv6hdr, daddr);

		*destination = quoted->daddr;
		rec->flow_info = ntohl(ip6_flowinfo(quoted));
	} else {
		ipv6_addr_set_v4mapped(*(__be32 *)address, destination);
	}
	rec->destination = KSU_BYTES_OF(*destination);
	rec->port = ntohs(SKB_EXT_ERR(skb)->port);
}

static void save_error(struct ksu_save *s, struct sock *sk, struct sk_buff *skb, ksu_id_t socket)
{
	const struct sock_exterr_skb *error = SKB_EXT_ERR(skb);
	struct ksu_socket_error_rec rec = {
		.error = error->ee.ee_errno,
		.origin = error->ee.ee_origin,
		.type = error->ee.ee_type,
		.code = error->ee.ee_code,
		.info = error->ee.ee_info,
		.data = error->ee.ee_data,
		.ipv6 = ksu_sk_is_ipv6(sk) && skb->protocol == htons(ETH_P_IPV6),
	};
	struct ksu_datagram datagram = {};
	struct in6_addr destination;

	if (!rec.origin || rec.origin > SO_EE_ORIGIN_TIMESTAMPING) {
		ksu_refuse(s, "a message of origin %u in an error queue cannot be carried",
			   rec.origin);
		return;
	}
	if (!is_stamp(error))
		read_destination(&rec, &destination, skb);
	if (has_headers(sk, error))
		ksu_datagram_read_headers(s, &datagram, sk, skb);
	ksu_datagram_save(s, &datagram, skb, ksu_emit(s, socket_error, 0, socket, &rec));
}

void ksu_error_queue_save(struct ksu_save *s, struct sock *sk, ksu_id_t socket)
{
	struct sk_buff *skb = NULL;

	while ((skb = ksu_skb_next(s, &sk->sk_error_queue, skb)))
		save_error(s, sk, skb, socket);
}

static const char *error_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_socket_rec *socket = ksu_rec(obj->parent, socket);
	const struct ksu_socket_error_rec *rec = ksu_rec(obj, socket_error);

	if (!ksu_carries_reports(socket->family, socket->type) || !rec->origin ||
	    (socket->family == AF_PACKET && rec->origin != SO_EE_ORIGIN_TIMESTAMPING))
		return "its socket cannot have such an error";
	if (!ksu_address_is_valid(rec->destination))
		return "an address is cut short";
	return ksu_first_child(obj, udp_datagram) ? NULL : "it has no datagram";
}

/* Fills in the gap after the IP header of @skb as the header that the error quotes. */
static void quote_destination(struct sk_buff *skb, const struct ksu_socket_error_rec *rec)
{
	struct ipv6hdr *quoted = (struct ipv6hdr *)skb_transport_header(skb) - 1;
	void *address = rec->ipv6 ? (void *)&quoted->daddr : &quoted->daddr.s6_addr32[3];

	ip6_flow_hdr(quoted, 0, htonl(rec->flow_info));
	quoted->daddr = ksu_address(rec->destination);
	SKB_EXT_ERR(skb)->addr_offset = address - (void *)skb_network_header(skb);
	SKB_EXT_ERR(skb)->port = htons(rec->port);
}

static int restore_error(struct sock *sk, const struct ksu_object *obj)
{
	const struct ksu_socket_error_rec *rec = ksu_rec(obj, socket_error);
	struct sk_buff *skb;
	int err;

	skb = ksu_datagram_create(ksu_rec(ksu_first_child(obj, udp_datagram), udp_datagram),
				  rec->ipv6, sizeof(struct ipv6hdr));
	if (IS_ERR(skb))
		return PTR_ERR(skb);
	quote_destination(skb, rec);
	SKB_EXT_ERR(skb)->ee = (struct sock_extended_err) {
		.ee_errno = rec->error,
		.ee_origin = rec->origin,
		.ee_type = rec->type,
		.ee_code = rec->code,
		.ee_info = rec->info,
		.ee_data = rec->data,
	};
	err = sock_queue_err_skb(sk, skb);
	if (err)
		kfree_skb(skb);
	return err;
}

/* The messages fitted into the receive buffer before, but may take more memory in this kernel. */
int ksu_error_queue_restore(struct sock *sk, const struct ksu_object *socket)
{
	int rcvbuf = sk->sk_rcvbuf, err = 0;
	const struct ksu_object *error;

	sk->sk_rcvbuf = INT_MAX;
	ksu_for_each_child(error, socket, socket_error)
		err = err ?: restore_error(sk, error);
	sk->sk_rcvbuf = rcvbuf;
	return err;
}

static const struct ksu_kind error_kind = {
	.validate = error_validate,
};

ksu_register_kind(socket_error, error_kind);
