// SPDX-License-Identifier: GPL-2.0
/*
 * Translates between a file of /dev/net/tun and its record, for kernel/ksu/kinds/net/tun.c.
 * This needs struct tun_file and struct tun_struct, and the functions that attach a file
 * to a link and detach it.
 */

#include <ksu/kinds/tun.h>

static const struct {
	u64 flags;
	netdev_features_t feature;
} ksu_tun_offloads[] = {
	{ TUN_F_CSUM, NETIF_F_HW_CSUM },
	{ TUN_F_TSO4, NETIF_F_TSO },
	{ TUN_F_TSO6, NETIF_F_TSO6 },
	{ TUN_F_TSO_ECN, NETIF_F_TSO_ECN },
	{ KSU_TUN_F_USO, NETIF_F_GSO_UDP_L4 },
};

static u64 ksu_tun_offloads_of(netdev_features_t features)
{
	u64 flags = 0;

	for (unsigned int i = 0; i < ARRAY_SIZE(ksu_tun_offloads); i++)
		if (features & TUN_USER_FEATURES & ksu_tun_offloads[i].feature)
			flags |= ksu_tun_offloads[i].flags;
	return flags;
}

static netdev_features_t ksu_tun_features_of(u64 flags)
{
	netdev_features_t features = 0;

	for (unsigned int i = 0; i < ARRAY_SIZE(ksu_tun_offloads); i++)
		if (flags & ksu_tun_offloads[i].flags)
			features |= ksu_tun_offloads[i].feature;
	return features & TUN_USER_FEATURES;
}

static struct sock *ksu_tun_sock_of(struct file *file)
{
	struct tun_file *tfile = file->private_data;

	return &tfile->sk;
}

static struct net *ksu_tun_net_of_link(struct file *file)
{
	struct tun_file *tfile = file->private_data;
	struct tun_struct *tun = rtnl_dereference(tfile->tun);

	return tun ? dev_net(tun->dev) : sock_net(&tfile->sk);
}

static void ksu_tun_describe_link(struct tun_struct *tun, struct ksu_tun_file_rec *rec)
{
	rec->link = tun->dev->name;
	rec->link_flags = tun_flags(tun);
	rec->no_carrier = !netif_carrier_ok(tun->dev);
	rec->header_size = tun->vnet_hdr_sz;
	rec->little_endian = tun->flags & TUN_VNET_LE;
	rec->big_endian = tun->flags & TUN_VNET_BE;
	rec->offloads = ksu_tun_offloads_of(tun->set_features);
	rec->wanted_offloads = ksu_tun_offloads_of(tun->dev->wanted_features);
	rec->link_sndbuf = tun->sndbuf;
	rec->exact_addresses = (struct ksu_bytes){ tun->txflt.addr, tun->txflt.count * ETH_ALEN };
	rec->hashed_addresses = (u64)tun->txflt.mask[1] << 32 | tun->txflt.mask[0];
	rec->link_has_filter = tun->filter_attached;
	rec->filter_address = (unsigned long)tun->fprog.filter;
	rec->filter_length = tun->fprog.len;
}

static const char *ksu_tun_describe(struct file *file, struct ksu_tun_file_rec *rec)
{
	struct tun_file *tfile = file->private_data;
	struct tun_struct *tun = rtnl_dereference(tfile->tun);

	rec->sndbuf = tfile->sk.sk_sndbuf;
	if (!tun) {
		rec->wanted_ifindex = tfile->ifindex;
		return NULL;
	}
	if (rcu_access_pointer(tun->steering_prog) || rcu_access_pointer(tun->filter_prog))
		return "with an eBPF program";
	rec->queue = tfile->queue_index;
	rec->queue_flags = (tfile->napi_enabled ? IFF_NAPI : 0) |
			   (tfile->napi_frags_enabled ? IFF_NAPI_FRAGS : 0) |
			   (tfile->detached ? IFF_DETACH_QUEUE : 0);
	ksu_tun_describe_link(tun, rec);
	return NULL;
}

static void ksu_tun_restore_link(struct tun_struct *tun, const struct ksu_tun_file_rec *rec)
{
	tun->flags &= ~(TUN_FEATURES | TUN_VNET_LE | TUN_VNET_BE);
	tun->flags |= (rec->link_flags & TUN_FEATURES) | (rec->little_endian ? TUN_VNET_LE : 0) |
		      (rec->big_endian ? TUN_VNET_BE : 0);
	tun->vnet_hdr_sz = rec->header_size;
	tun->sndbuf = rec->link_sndbuf;

	memcpy(tun->txflt.addr, rec->exact_addresses.data, rec->exact_addresses.len);
	tun->txflt.mask[0] = lower_32_bits(rec->hashed_addresses);
	tun->txflt.mask[1] = upper_32_bits(rec->hashed_addresses);
	tun->txflt.count = rec->exact_addresses.len / ETH_ALEN;
	tun->filter_attached = rec->link_has_filter;
	tun->fprog.filter = u64_to_user_ptr(rec->filter_address);
	tun->fprog.len = rec->filter_length;

	tun->set_features = ksu_tun_features_of(rec->offloads);
	tun->dev->wanted_features &= ~TUN_USER_FEATURES;
	tun->dev->wanted_features |= ksu_tun_features_of(rec->wanted_offloads);
	netdev_update_features(tun->dev);
}

static int ksu_tun_attach(struct file *file, struct net *net, const struct ksu_tun_file_rec *rec)
{
	const u64 napi = IFF_NAPI | IFF_NAPI_FRAGS;
	struct tun_file *tfile = file->private_data;
	struct ifreq request = {};
	int err;

	ASSERT_RTNL();

	tfile->sk.sk_sndbuf = rec->sndbuf;
	if (!*rec->link) {
		tfile->ifindex = rec->wanted_ifindex;
		return 0;
	}
	/* tun_set_iff() would create the link. */
	if (!__dev_get_by_name(net, rec->link))
		return -ENODEV;

	/*
	 * The link's own filter is in the memory of the program, so it cannot be attached now.
	 * IFF_NOFILTER is the same bit as IFF_NO_PI, which ksu_tun_restore_link() puts right.
	 */
	request.ifr_flags = (rec->link_flags & ~napi) | (rec->queue_flags & napi) | IFF_NOFILTER |
			    (rec->no_carrier ? IFF_NO_CARRIER : 0);
	strscpy(request.ifr_name, rec->link, sizeof(request.ifr_name));
	err = tun_set_iff(net, file, &request);
	if (err)
		return err;
	ksu_tun_restore_link(rtnl_dereference(tfile->tun), rec);
	if (rec->queue_flags & IFF_DETACH_QUEUE)
		__tun_detach(tfile, false);
	return 0;
}

static void ksu_tun_set_queue(struct tun_struct *tun, struct tun_file *tfile, u16 queue)
{
	tfile->queue_index = queue;
	tfile->xdp_rxq.queue_index = queue;
	rcu_assign_pointer(tun->tfiles[queue], tfile);
}

static void ksu_tun_commit(struct file *file, const struct ksu_tun_file_rec *rec)
{
	struct tun_file *tfile = file->private_data;
	struct tun_struct *tun = rtnl_dereference(tfile->tun);

	if (!tun)
		return;
	if (!tfile->detached && rec->queue < tun->numqueues) {
		ksu_tun_set_queue(tun, rtnl_dereference(tun->tfiles[rec->queue]),
				  tfile->queue_index);
		ksu_tun_set_queue(tun, tfile, rec->queue);
	}
	if (tun->flags & ~rec->link_flags & IFF_PERSIST) {
		tun->flags &= ~IFF_PERSIST;
		module_put(THIS_MODULE);
	}
}

const struct ksu_tun_driver ksu_tun_driver = {
	.fops		= &tun_fops,
	.sock_of	= ksu_tun_sock_of,
	.net_of_link	= ksu_tun_net_of_link,
	.describe	= ksu_tun_describe,
	.attach		= ksu_tun_attach,
	.commit		= ksu_tun_commit,
};
EXPORT_SYMBOL_GPL(ksu_tun_driver);
