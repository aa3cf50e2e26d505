// SPDX-License-Identifier: GPL-2.0
/*
 * A WireGuard link sends from the namespace that it was created in, even after it has been
 * moved. No interface tells user space of that, so it would create the link in the wrong place.
 */

#include <linux/netdevice.h>
#include <net/rtnetlink.h>
#include <ksu/engine/save.h>

#include "../../../../drivers/net/wireguard/device.h"
#include "net_ns.h"

static bool has_been_moved(const struct net_device *dev)
{
	const struct wg_device *wg = netdev_priv(dev);

	return dev->rtnl_link_ops && !strcmp(dev->rtnl_link_ops->kind, "wireguard") &&
	       rcu_access_pointer(wg->creating_net) != dev_net(dev);
}

void ksu_wireguard_check(struct ksu_save *s, struct net *net)
{
	struct net_device *dev;

	guard(rcu)();
	for_each_netdev_rcu(net, dev)
		if (has_been_moved(dev))
			ksu_refuse(s, "the WireGuard link %s has been moved from another namespace",
				   dev->name);
}
