// SPDX-License-Identifier: GPL-2.0
/*
 * Gives kernel/ksu/kinds/net/packet.c the private parts of af_packet.c that it needs: the
 * control block of a queued frame, the options, and the functions that hook a socket to an
 * interface. This may end up in a module, so it calls nothing of KSU's.
 */

#include <ksu/compat/packet.h>
#include <ksu/kinds/packet.h>

/* This cannot use packet_getsockopt(), which writes the value to user memory. */
int ksu_packet_get_option(struct sock *sk, int name, int *value)
{
	const struct packet_sock *po = pkt_sk(sk);
	const int values[] = {
		[PACKET_AUXDATA]	 = packet_sock_flag(po, PACKET_SOCK_AUXDATA),
		[PACKET_COPY_THRESH]	 = READ_ONCE(po->copy_thresh),
		[PACKET_IGNORE_OUTGOING] = READ_ONCE(po->prot_hook.ignore_outgoing),
		[PACKET_LOSS]		 = packet_sock_flag(po, PACKET_SOCK_TP_LOSS),
		[PACKET_ORIGDEV]	 = packet_sock_flag(po, PACKET_SOCK_ORIGDEV),
		[PACKET_QDISC_BYPASS]	 = ksu_packet_bypasses_qdisc(po),
		[PACKET_RESERVE]	 = po->tp_reserve,
		[PACKET_TIMESTAMP]	 = READ_ONCE(po->tp_tstamp),
		[PACKET_TX_HAS_OFF]	 = packet_sock_flag(po, PACKET_SOCK_TX_HAS_OFF),
		[PACKET_VERSION]	 = po->tp_version,
		[PACKET_VNET_HDR]	 = ksu_packet_has_vnet_header(po),
	};

	*value = values[name];
	return 0;
}

struct sockaddr_ll *ksu_packet_address(struct sk_buff *skb)
{
	return &PACKET_SKB_CB(skb)->sa.ll;
}

unsigned int *ksu_packet_full_length(struct sk_buff *skb)
{
	return &PACKET_SKB_CB(skb)->sa.origlen;
}

static void ksu_packet_hook(struct packet_sock *po, struct net_device *dev)
{
	ASSERT_RTNL();

	spin_lock(&po->bind_lock);
	if (po->ifindex == KSU_PACKET_NO_DEVICE && !po->fanout) {
		netdev_hold(dev, &po->prot_hook.dev_tracker, GFP_ATOMIC);
		po->prot_hook.dev = dev;
		WRITE_ONCE(po->ifindex, dev ? dev->ifindex : 0);
		packet_cached_dev_assign(po, dev);
		if (po->num && (!dev || dev->flags & IFF_UP))
			register_prot_hook(&po->sk);
	}
	spin_unlock(&po->bind_lock);
}

int ksu_packet_attach(struct sock *sk, int ifindex)
{
	struct net_device *dev;
	int err = 0;

	rtnl_lock();
	lock_sock(sk);
	dev = __dev_get_by_index(sock_net(sk), ifindex);
	if (dev || !ifindex)
		ksu_packet_hook(pkt_sk(sk), dev);
	else
		err = -ENODEV;
	release_sock(sk);
	rtnl_unlock();
	return err;
}
