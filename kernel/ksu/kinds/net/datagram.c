// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores an IP datagram that waits in the queue of a socket, with all that
 * recvmsg() reports about it. UDP, raw and ping sockets use this, and so do error queues.
 */
#include <net/dsfield.h>
#include <net/ip.h>
#include <ksu/kinds/inet.h>

/*
 * Returns whether recvmsg() would add a control message to @skb that the record has no
 * field for.
 */
static bool has_uncarried_cmsg(const struct sock *sk, const struct sk_buff *skb, bool ipv6)
{
	if (ipv6)
		return inet6_sk(sk)->rxopt.all &&
		       (IP6CB(skb)->lastopt || IP6CB(skb)->flags & IP6SKB_HOPBYHOP);
	if (inet_cmsg_flags(inet_sk(sk)) & (IP_CMSG_PASSSEC | IP_CMSG_CHECKSUM))
		return true;
	return (inet_test_bit(RECVOPTS, sk) || inet_test_bit(RETOPTS, sk)) &&
	       ip_hdrlen(skb) > sizeof(struct iphdr);
}

static void read_ipv4_header(struct ksu_datagram *datagram, const struct sock *sk,
			     const struct sk_buff *skb)
{
	struct ksu_udp_datagram_rec *rec = &datagram->rec;

	ipv6_addr_set_v4mapped(ip_hdr(skb)->saddr, &datagram->source);
	ipv6_addr_set_v4mapped(ip_hdr(skb)->daddr, &datagram->destination);
	rec->hop_limit = ip_hdr(skb)->ttl;
	rec->traffic_class = ip_hdr(skb)->tos;
	rec->ifindex = PKTINFO_SKB_CB(skb)->ipi_ifindex;
	rec->reply_address = ntohl(PKTINFO_SKB_CB(skb)->ipi_spec_dst.s_addr);
	if (inet_test_bit(RECVFRAGSIZE, sk))
		rec->fragment_size = IPCB(skb)->frag_max_size;
}

static void read_ipv6_header(struct ksu_datagram *datagram, const struct sock *sk,
			     const struct sk_buff *skb)
{
	struct ksu_udp_datagram_rec *rec = &datagram->rec;

	datagram->source = ipv6_hdr(skb)->saddr;
	datagram->destination = ipv6_hdr(skb)->daddr;
	rec->hop_limit = ipv6_hdr(skb)->hop_limit;
	rec->traffic_class = ipv6_get_dsfield(ipv6_hdr(skb));
	rec->flow_label = ntohl(ip6_flowlabel(ipv6_hdr(skb)));
	rec->ifindex = IP6CB(skb)->iif;
	if (inet6_sk(sk)->rxopt.bits.recvfragsize)
		rec->fragment_size = IP6CB(skb)->frag_max_size;
}

/* Whatever the protocol, IP_RECVORIGDSTADDR takes the start of its header for two ports. */
static void read_ports(struct ksu_udp_datagram_rec *rec, const struct sk_buff *skb)
{
	const __be16 *ports = NULL;
	__be16 copy[2];

	if (skb_transport_header_was_set(skb))
		ports = skb_header_pointer(skb, skb_transport_offset(skb), sizeof(copy), copy);
	if (ports) {
		rec->source_port = ntohs(ports[0]);
		rec->destination_port = ntohs(ports[1]);
	}
}

/* Fills in what @datagram says about the headers of @skb, which the IP socket @sk has queued. */
void ksu_datagram_read_headers(struct ksu_save *s, struct ksu_datagram *datagram,
			       const struct sock *sk, const struct sk_buff *skb)
{
	bool ipv6 = ksu_sk_is_ipv6(sk) && skb->protocol == htons(ETH_P_IPV6);

	if (has_uncarried_cmsg(sk, skb, ipv6))
		ksu_refuse(s, "the control messages of a queued datagram cannot be carried");
	if (ipv6)
		read_ipv6_header(datagram, sk, skb);
	else
		read_ipv4_header(datagram, sk, skb);
	read_ports(&datagram->rec, skb);
}

/* Adds the rest of @skb to @datagram, and writes that as a child of the record @parent. */
void ksu_datagram_save(struct ksu_save *s, struct ksu_datagram *datagram,
		       const struct sk_buff *skb, ksu_id_t parent)
{
	struct ksu_udp_datagram_rec *rec = &datagram->rec;

	rec->source = KSU_BYTES_OF(datagram->source);
	rec->destination = KSU_BYTES_OF(datagram->destination);
	rec->stamp = ktime_to_ns(skb->tstamp);
	rec->mark = skb->mark;
	ksu_skb_save(s, &rec->data, skb, 0);
	ksu_emit(s, udp_datagram, 0, parent, rec);
}

static const char *datagram_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_udp_datagram_rec *rec = ksu_rec(obj, udp_datagram);
	struct in6_addr source = ksu_address(rec->source);
	const struct ksu_object *parent = obj->parent;

	if (rec->source.len != sizeof(source) || rec->destination.len != sizeof(source))
		return "an address is cut short";
	if (parent->type == KSU_TYPE_raw || parent->type == KSU_TYPE_socket_error)
		return rec->data.len > GSO_MAX_SIZE ? "it is too long" : NULL;
	if (parent->type != KSU_TYPE_udp)
		return "it is in no queue";
	if (ksu_socket_rec(image, ksu_rec(parent, udp)->socket)->family != AF_INET6 &&
	    !ipv6_addr_v4mapped(&source))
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
	IPCB(skb)->frag_max_size = rec->fragment_size;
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
	IP6CB(skb)->frag_max_size = rec->fragment_size;
	IP6CB(skb)->iif = rec->ifindex;
}

/*
 * Returns a new buffer for @rec, or an ERR_PTR(). In front of the data, where recvmsg()
 * looks for them, are an IP header, @gap bytes for the caller's use, and the ports.
 */
struct sk_buff *ksu_datagram_create(const struct ksu_udp_datagram_rec *rec, bool ipv6,
				    unsigned int gap)
{
	struct udphdr *header;
	struct sk_buff *skb;

	skb = ksu_skb_create(sizeof(struct ipv6hdr) + gap + sizeof(*header), rec->data.data,
			     rec->data.len);
	if (IS_ERR(skb))
		return skb;

	header = skb_push(skb, sizeof(*header));
	*header = (struct udphdr) {
		.source = htons(rec->source_port),
		.dest = htons(rec->destination_port),
	};
	skb_reset_transport_header(skb);
	memset(skb_push(skb, gap), 0, gap);
	if (ipv6)
		push_ipv6_header(skb, rec);
	else
		push_ipv4_header(skb, rec);
	skb_reset_network_header(skb);
	skb_pull(skb, skb->len - rec->data.len);

	skb->ip_summed = CHECKSUM_UNNECESSARY;
	skb->tstamp = ns_to_ktime(rec->stamp);
	skb->mark = rec->mark;
	return skb;
}

static const struct ksu_kind datagram_kind = {
	.validate = datagram_validate,
};

ksu_register_kind(udp_datagram, datagram_kind);
