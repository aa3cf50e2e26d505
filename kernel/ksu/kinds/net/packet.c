// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores packet sockets, with their memberships and their queued frames.
 *
 * They sit below the gate. A frame that arrives between the save and the restore misses
 * them, as if the network had dropped it.
 */
#include <linux/if_packet.h>
#include <linux/if_vlan.h>
#include <linux/rtnetlink.h>
#include <ksu/kinds/inet.h>
#include <ksu/kinds/packet.h>
#include <ksu/schema/raw.h>

#include "../../../../net/packet/internal.h"

static const struct ksu_option_type packet_option_types[] = {
	{ PACKET_AUXDATA },
	{ PACKET_COPY_THRESH },
	{ PACKET_IGNORE_OUTGOING },
	{ PACKET_LOSS },
	{ PACKET_ORIGDEV },
	{ PACKET_QDISC_BYPASS },
	{ PACKET_RESERVE },
	{ PACKET_TIMESTAMP },
	{ PACKET_TX_HAS_OFF },
	{ PACKET_VERSION },
};

static const struct ksu_option_set packet_options =
	KSU_OPTION_SET(SOL_PACKET, packet_option_types, ksu_packet_get_option);

/* This is a struct packet_mreq with room for the longest address. */
struct membership {
	int ifindex;
	u16 type;
	u16 length;
	u8 address[MAX_ADDR_LEN];
};

static bool is_carried(int family, int type)
{
	return family == AF_PACKET && (type == SOCK_RAW || type == SOCK_DGRAM);
}

static bool packet_owns_file(struct file *file)
{
	struct sock *sk = ksu_file_sock(file);

	return sk && is_carried(sk->sk_family, sk->sk_type);
}

static const char *find_blocker(struct packet_sock *po)
{
	int has_vnet_header;

	if (READ_ONCE(po->rx_ring.pg_vec))
		return "PACKET_RX_RING";
	if (READ_ONCE(po->tx_ring.pg_vec))
		return "PACKET_TX_RING";
	if (READ_ONCE(po->fanout))
		return "PACKET_FANOUT";
	ksu_packet_get_option(&po->sk, PACKET_VNET_HDR, &has_vnet_header);
	return has_vnet_header ? "PACKET_VNET_HDR" : NULL;
}

/* For such a frame, recvmsg() would look for the tag in the header that it has left out. */
static bool hides_vlan_tag(int type, __be16 protocol)
{
	return type == SOCK_DGRAM && eth_type_vlan(protocol);
}

static void save_frame(struct ksu_save *s, struct sock *sk, struct sk_buff *skb, ksu_id_t id)
{
	const struct sockaddr_ll *address = ksu_packet_address(skb);
	struct ksu_packet_frame_rec rec = {
		.protocol = ntohs(skb->protocol),
		.ifindex = address->sll_ifindex,
		.hardware_type = address->sll_hatype,
		.packet_type = address->sll_pkttype,
		.address = { address->sll_addr, address->sll_halen },
		.full_length = *ksu_packet_full_length(skb),
		.network_offset = (u16)skb_network_offset(skb),
		.checksum_pending = skb->ip_summed == CHECKSUM_PARTIAL,
		.checksum_valid = skb_csum_unnecessary(skb),
		.tcp_segment_size = skb_is_gso_tcp(skb) ? skb_shinfo(skb)->gso_size : 0,
		.stamp = ktime_to_ns(skb->tstamp),
		.mark = skb->mark,
		.drops = SOCK_SKB_CB(skb)->dropcount,
	};

	if (hides_vlan_tag(sk->sk_type, skb->protocol))
		ksu_refuse(s, "a queued frame with a VLAN tag in its header cannot be carried");
	if (skb_vlan_tag_present(skb)) {
		rec.vlan_protocol = ntohs(skb->vlan_proto);
		rec.vlan_tag = skb_vlan_tag_get(skb);
	}
	ksu_skb_save(s, &rec.data, skb, 0);
	ksu_emit(s, packet_frame, 0, id, &rec);
}

static void save_memberships(struct ksu_save *s, struct packet_sock *po, ksu_id_t id)
{
	rtnl_lock();
	for (const struct packet_mclist *item = po->mclist; item; item = item->next) {
		struct ksu_packet_membership_rec rec = {
			.device = ksu_interface_save(s, &po->sk, item->ifindex),
			.type = item->type,
			.address = { item->addr, item->alen },
			.count = item->count,
		};

		ksu_emit(s, packet_membership, 0, id, &rec);
	}
	rtnl_unlock();
}

static void save_sock(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct sock *sk = live;
	struct packet_sock *po = pkt_sk(sk);
	int ifindex = READ_ONCE(po->ifindex);
	struct ksu_packet_rec rec = {
		.protocol = ntohs(READ_ONCE(po->num)),
		.device = ksu_interface_save(s, sk, max(ifindex, 0)),
		.device_gone = ifindex == KSU_PACKET_NO_DEVICE,
		.option_device = ksu_interface_save(s, sk, READ_ONCE(sk->sk_bound_dev_if)),
		.received = READ_ONCE(po->stats.stats1.tp_packets),
		.dropped = atomic_read(&po->tp_drops),
	};
	struct ksu_options options = {};
	struct sk_buff *skb = NULL;

	ksu_options_save(s, &options, sk, &packet_options);
	rec.socket = ksu_socket_save(s, sk, &options);
	ksu_emit(s, packet, id, 0, &rec);
	save_memberships(s, po, id);
	while ((skb = ksu_skb_next(s, &sk->sk_receive_queue, skb)))
		save_frame(s, sk, skb, id);
}

static ksu_id_t packet_save_file(struct ksu_save *s, struct file *file)
{
	struct sock *sk = ksu_file_sock(file);
	const char *blocker = find_blocker(pkt_sk(sk));
	ksu_id_t id = 0;

	if (blocker)
		ksu_refuse(s, "a packet socket with %s cannot be carried", blocker);
	else if (ksu_save_once(s, packet, sk, &id))
		ksu_save_last(s, save_sock, sk, id);
	return id;
}

static const char *packet_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_socket_rec *socket = ksu_socket_rec(image, ksu_rec(obj, packet)->socket);
	const struct ksu_object *child;

	/* With a protocol, the socket would receive as soon as it is created. */
	if (!is_carried(socket->family, socket->type) || socket->protocol)
		return "it is not a packet socket";
	ksu_for_each_child(child, obj, packet_frame) {
		const struct ksu_packet_frame_rec *frame = ksu_rec(child, packet_frame);

		if (frame->data.len > GSO_MAX_SIZE)
			return "a frame is too long";
		if (hides_vlan_tag(socket->type, htons(frame->protocol)))
			return "a frame lacks its VLAN tag";
	}
	return NULL;
}

static void restore_address(struct sk_buff *skb, const struct ksu_packet_frame_rec *rec)
{
	struct sockaddr_ll *address = ksu_packet_address(skb);

	address->sll_ifindex = rec->ifindex;
	address->sll_hatype = rec->hardware_type;
	address->sll_pkttype = rec->packet_type;
	address->sll_halen = rec->address.len;
	unsafe_memcpy(address->sll_addr, rec->address.data, rec->address.len,
		      /* The control block has room for MAX_ADDR_LEN bytes. */);
}

static int restore_frame(struct sock *sk, const struct ksu_packet_frame_rec *rec)
{
	struct sk_buff *skb = ksu_skb_create(0, rec->data.data, rec->data.len);

	if (IS_ERR(skb))
		return PTR_ERR(skb);
	restore_address(skb, rec);
	*ksu_packet_full_length(skb) = rec->full_length;
	skb->protocol = htons(rec->protocol);
	skb->pkt_type = rec->packet_type;
	skb_set_network_header(skb, rec->network_offset);
	if (rec->checksum_pending)
		skb->ip_summed = CHECKSUM_PARTIAL;
	else if (rec->checksum_valid)
		skb->ip_summed = CHECKSUM_UNNECESSARY;
	skb_shinfo(skb)->gso_size = rec->tcp_segment_size;
	skb_shinfo(skb)->gso_type = rec->tcp_segment_size ? SKB_GSO_TCPV4 : 0;
	if (rec->vlan_protocol)
		__vlan_hwaccel_put_tag(skb, htons(rec->vlan_protocol), rec->vlan_tag);
	skb->tstamp = ns_to_ktime(rec->stamp);
	skb->mark = rec->mark;
	ksu_skb_requeue(sk, skb, rec->drops);
	return 0;
}

static int add_membership(struct socket *sock, int ifindex, const void *data)
{
	struct membership request = *(const struct membership *)data;

	request.ifindex = ifindex;
	return sock->ops->setsockopt(sock, SOL_PACKET, PACKET_ADD_MEMBERSHIP,
				     KERNEL_SOCKPTR(&request), sizeof(request));
}

static int restore_membership(struct ksu_restore *r, struct socket *sock,
			      const struct ksu_packet_membership_rec *rec)
{
	struct membership request = { .type = rec->type, .length = rec->address.len };
	int err = 0;

	memcpy(request.address, rec->address.data, rec->address.len);
	for (u32 i = 0; i < rec->count && !err; i++)
		err = ksu_interface_use(r, rec->device, sock, add_membership, &request,
					sizeof(request));
	return err;
}

static int attach(struct socket *sock, int ifindex, const void *data)
{
	return ksu_packet_attach(sock->sk, ifindex);
}

/* The socket is attached last, so that no new frame can get ahead of the saved ones. */
static int restore_sock(struct ksu_restore *r, struct socket *sock, const struct ksu_object *obj)
{
	const struct ksu_packet_rec *rec = ksu_rec(obj, packet);
	struct packet_sock *po = pkt_sk(sock->sk);
	const struct ksu_object *child;
	int err;

	po->num = htons(rec->protocol);
	po->prot_hook.type = po->num;
	po->ifindex = KSU_PACKET_NO_DEVICE;
	po->stats.stats1.tp_packets = rec->received;
	atomic_set(&po->tp_drops, rec->dropped);

	err = ksu_interface_restore(r, rec->option_device, sock->sk, &sock->sk->sk_bound_dev_if);
	ksu_for_each_child(child, obj, packet_frame)
		err = err ?: restore_frame(sock->sk, ksu_rec(child, packet_frame));
	ksu_for_each_child(child, obj, packet_membership)
		err = err ?: restore_membership(r, sock, ksu_rec(child, packet_membership));
	if (err || rec->device_gone)
		return err;
	if (!rec->device)
		return ksu_packet_attach(sock->sk, 0);
	return ksu_interface_use(r, rec->device, sock, attach, NULL, 0);
}

/* All this comes before the netlink sockets join their groups, so none hears of promiscuity. */
static void *create_socket(struct ksu_restore *r, struct ksu_object *obj)
{
	static const struct ksu_option_set *const sets[] = { &packet_options, NULL };
	struct socket *sock = ksu_socket_create(r, ksu_rec(obj, packet)->socket, sets);
	int err;

	if (IS_ERR(sock))
		return sock;
	err = restore_sock(r, sock, obj);
	if (!err)
		return sock;
	sock_release(sock);
	return ERR_PTR(err);
}

static const struct ksu_kind packet_kind = {
	.owns_file	= packet_owns_file,
	.save_file	= packet_save_file,
	.validate	= packet_validate,
	.create		= create_socket,
	.open_file	= ksu_socket_open_file,
	.put		= ksu_socket_put,
};

ksu_register_kind(packet, packet_kind);
