// SPDX-License-Identifier: GPL-2.0
/*
 * Waiting for the network.
 *
 * Sockets are restored before their interfaces have addresses and routes, or
 * even exist. Links, names, addresses, routes, rules and neighbours each have
 * a notifier of their own or none, so the waiters poll instead.
 */
#define pr_fmt(fmt) "ksu: " fmt

#include <linux/inetdevice.h>
#include <linux/rtnetlink.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>
#include <net/arp.h>
#include <net/ipv6_stubs.h>
#include <net/sch_generic.h>
#include <ksu/compat/net.h>
#include <ksu/kinds/socket.h>

static DEFINE_MUTEX(waiters_lock);
static LIST_HEAD(waiters);
static LIST_HEAD(new_waiters);
static unsigned long started;

static void poll_waiters(struct work_struct *work);
static DECLARE_DELAYED_WORK(poll_work, poll_waiters);

/* The longer the network takes, the less a few milliseconds matter. */
static unsigned long poll_interval(unsigned long waited)
{
	if (waited > KSU_NETWORK_TIMEOUT)
		return HZ;
	return clamp(waited / 64, msecs_to_jiffies(10), msecs_to_jiffies(100));
}

static void poll_waiters(struct work_struct *work)
{
	struct ksu_waiter *waiter, *next;
	unsigned long now = jiffies, waited;

	mutex_lock(&waiters_lock);
	waited = jiffies - started;
	list_for_each_entry_safe(waiter, next, &waiters, node) {
		if (waiter->poll(waiter, waited > KSU_NETWORK_TIMEOUT)) {
			list_del(&waiter->node);
			waiter->free(waiter);
		}
		cond_resched();
	}
	/* However many there are, leave half of a CPU to whoever sets up the network. */
	if (!list_empty(&waiters))
		queue_delayed_work(system_unbound_wq, &poll_work,
				   max(poll_interval(waited), jiffies - now));
	mutex_unlock(&waiters_lock);
}

/* Only the one save or restore that can be under way uses @new_waiters. */
void ksu_await(struct ksu_waiter *waiter)
{
	list_add_tail(&waiter->node, &new_waiters);
}

void ksu_await_start(void)
{
	mutex_lock(&waiters_lock);
	list_splice_tail_init(&new_waiters, &waiters);
	started = jiffies;
	mod_delayed_work(system_unbound_wq, &poll_work, 0);
	mutex_unlock(&waiters_lock);
}

void ksu_await_cancel(void)
{
	struct ksu_waiter *waiter, *next;

	list_for_each_entry_safe(waiter, next, &new_waiters, node)
		waiter->free(waiter);
	INIT_LIST_HEAD(&new_waiters);
}

bool ksu_device_is_up(const struct net_device *dev)
{
	/* The queue is only attached some time after the carrier has come. */
	return netif_running(dev) && netif_carrier_ok(dev) && netif_oper_up(dev) &&
	       !qdisc_tx_is_noop(dev);
}

/* For each ifindex, how many usable addresses it had when last seen. */
static DEFINE_XARRAY(announced);

static unsigned int count_addresses(const struct net_device *dev)
{
	const struct in_ifaddr *ifa;
	struct in_device *in_dev;
	unsigned int count;

	guard(rcu)();
	if (!ksu_device_is_up(dev))
		return 0;
	count = ksu_count_ipv6_addresses(dev);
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
#if IS_ENABLED(CONFIG_IPV6)
	struct inet6_dev *idev = __in6_dev_get(dev);
	struct inet6_ifaddr *ifa;

	if (!idev)
		return;
	read_lock_bh(&idev->lock);
	list_for_each_entry(ifa, &idev->addr_list, if_list)
		if (!(READ_ONCE(ifa->flags) & IFA_F_TENTATIVE))
			ipv6_stub->ndisc_send_na(dev, &in6addr_linklocal_allnodes, &ifa->addr,
						 READ_ONCE(idev->cnf.forwarding), false, true, true);
	read_unlock_bh(&idev->lock);
#endif
}

/* Not with NETDEV_NOTIFY_PEERS, which would tell netlink's listeners that the link has changed. */
static void announce_device(struct net_device *dev)
{
	unsigned long before = xa_to_value(xa_load(&announced, dev->ifindex));
	unsigned long count = count_addresses(dev);

	if (count == before)
		return;
	if (!xa_err(xa_store(&announced, dev->ifindex, xa_mk_value(count), GFP_KERNEL)) &&
	    count > before) {
		announce_ipv4(dev);
		announce_ipv6(dev);
	}
}

static bool announce(struct ksu_waiter *waiter, bool late)
{
	struct net_device *dev;

	if (!rtnl_trylock())
		return false;
	for_each_netdev(&init_net, dev)
		if (!(dev->flags & (IFF_LOOPBACK | IFF_NOARP)))
			announce_device(dev);
	rtnl_unlock();
	return late;
}

static void stop_announcing(struct ksu_waiter *waiter)
{
	xa_destroy(&announced);
}

void ksu_announce_addresses(void)
{
	static struct ksu_waiter announcer = { .poll = announce, .free = stop_announcing };

	ksu_await(&announcer);
}
