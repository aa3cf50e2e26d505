// SPDX-License-Identifier: GPL-2.0
/*
 * Announces the machine's addresses to its neighbours after a restore.
 *
 * Nothing has answered ARP or neighbour solicitations during the pause, so the
 * neighbours may take the machine for unreachable. Each address is announced as
 * it comes up, until KSU_NETWORK_TIMEOUT has passed.
 */
#include <linux/if_vlan.h>
#include <linux/inetdevice.h>
#include <linux/rtnetlink.h>
#include <linux/xarray.h>
#include <net/addrconf.h>
#include <net/arp.h>
#include <net/ipv6_stubs.h>
#include <ksu/kinds/socket.h>

/*
 * Maps each device_key() to the number of usable addresses at the last poll.
 * This and the waiter are static because they outlive the restore, of which a boot has
 * only one. Only the waiter's operations use it, and they never run at the same time.
 */
static DEFINE_XARRAY(announced);

static unsigned long device_key(const struct net_device *dev)
{
	return (unsigned long)dev_net(dev)->ns.inum << 32 | dev->ifindex;
}

static struct inet6_dev *ipv6_device(const struct net_device *dev)
{
	return IS_ENABLED(CONFIG_IPV6) ? __in6_dev_get(dev) : NULL;
}

/* Returns whether @ifa has passed duplicate address detection. */
static bool is_usable(const struct inet6_ifaddr *ifa)
{
	return !(READ_ONCE(ifa->flags) & IFA_F_TENTATIVE);
}

static unsigned int count_addresses(const struct net_device *dev)
{
	const struct inet6_ifaddr *ifa6;
	const struct in_ifaddr *ifa;
	struct in_device *in_dev;
	struct inet6_dev *idev;
	unsigned int count = 0;

	guard(rcu)();
	if (!ksu_device_is_up(dev))
		return 0;
	idev = ipv6_device(dev);
	if (idev)
		list_for_each_entry_rcu(ifa6, &idev->addr_list, if_list)
			count += is_usable(ifa6);
	in_dev = __in_dev_get_rcu(dev);
	if (in_dev)
		in_dev_for_each_ifa_rcu(ifa, in_dev)
			count++;
	return count;
}

static void announce_ipv4(struct net_device *dev)
{
	struct in_device *in_dev = __in_dev_get_rtnl(dev);
	const struct in_ifaddr *ifa;

	if (!in_dev)
		return;
	in_dev_for_each_ifa_rtnl(ifa, in_dev)
		arp_send(ARPOP_REQUEST, ETH_P_ARP, ifa->ifa_local, dev, ifa->ifa_local, NULL,
			 dev->dev_addr, NULL);
}

static void announce_ipv6(struct net_device *dev)
{
	struct inet6_dev *idev = ipv6_device(dev);
	struct inet6_ifaddr *ifa;

	if (!idev)
		return;
	read_lock_bh(&idev->lock);
	list_for_each_entry(ifa, &idev->addr_list, if_list)
		if (is_usable(ifa))
			ipv6_stub->ndisc_send_na(dev, &in6addr_linklocal_allnodes, &ifa->addr,
						 READ_ONCE(idev->cnf.forwarding), false, true,
						 true);
	read_unlock_bh(&idev->lock);
}

/*
 * Announces all addresses of @dev if it has gained any. NETDEV_NOTIFY_PEERS would do
 * that too, but would also tell netlink's listeners that the link has changed.
 */
static void announce_device(struct net_device *dev)
{
	unsigned long before = xa_to_value(xa_load(&announced, device_key(dev)));
	unsigned long count = count_addresses(dev);

	ASSERT_RTNL();

	if (count == before)
		return;
	if (!xa_err(xa_store(&announced, device_key(dev), xa_mk_value(count), GFP_KERNEL)) &&
	    count > before) {
		announce_ipv4(dev);
		announce_ipv6(dev);
	}
}

/* The neighbours of a container's veth are mostly other containers, and each would hear all. */
static bool has_neighbours(const struct net_device *dev)
{
	if (dev->flags & (IFF_LOOPBACK | IFF_NOARP))
		return false;
	return net_eq(dev_net(dev), &init_net) || dev->dev.parent || netif_is_macvlan(dev) ||
	       is_vlan_dev(dev);
}

static bool announce(struct ksu_waiter *waiter, bool late)
{
	struct net_device *dev;
	struct net *net;

	if (!rtnl_trylock())
		return false;
	down_read(&net_rwsem);
	for_each_net(net)
		for_each_netdev(net, dev)
			if (check_net(net) && has_neighbours(dev))
				announce_device(dev);
	up_read(&net_rwsem);
	rtnl_unlock();
	return late;
}

static void stop_announcing(struct ksu_waiter *waiter)
{
	xa_destroy(&announced);
}

void ksu_announce_addresses(struct ksu_restore *r)
{
	static struct ksu_waiter announcer = { .poll = announce, .free = stop_announcing };

	ksu_await(r, &announcer);
}
