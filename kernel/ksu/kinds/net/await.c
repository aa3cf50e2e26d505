// SPDX-License-Identifier: GPL-2.0
/*
 * Runs the work that has to wait until the network is up.
 *
 * Sockets are restored before their interfaces have addresses and routes, or even
 * exist. No one notifier covers links, names, addresses, routes, rules and neighbours,
 * so the waiters poll instead.
 */
#include <linux/mutex.h>
#include <linux/netdevice.h>
#include <linux/workqueue.h>
#include <net/sch_generic.h>
#include <ksu/kinds/socket.h>

/*
 * The waiters that are being polled outlive the restore or roll-back that has started
 * them, so they are static. waiters_lock guards the list and the time of the last
 * start, and is held while a waiter is polled.
 */
static DEFINE_MUTEX(waiters_lock);
static LIST_HEAD(waiters);
static unsigned long started;

/* The waiters that a restore has added, but not yet started. */
DEFINE_KSU_RESTORE_LIST(new_waiters);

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
	/*
	 * Pause for at least as long as this pass took. However many waiters there
	 * are, that leaves half of a CPU to the programs that set up the network.
	 */
	if (!list_empty(&waiters))
		queue_delayed_work(system_unbound_wq, &poll_work,
				   max(poll_interval(waited), jiffies - now));
	mutex_unlock(&waiters_lock);
}

struct list_head *ksu_new_waiters(struct ksu_restore *r)
{
	return new_waiters(r);
}

void ksu_await(struct ksu_restore *r, struct ksu_waiter *waiter)
{
	list_add_tail(&waiter->node, new_waiters(r));
}

void ksu_await_start(struct list_head *list)
{
	mutex_lock(&waiters_lock);
	list_splice_tail_init(list, &waiters);
	started = jiffies;
	mod_delayed_work(system_unbound_wq, &poll_work, 0);
	mutex_unlock(&waiters_lock);
}

void ksu_await_cancel(struct ksu_restore *r)
{
	struct ksu_waiter *waiter, *next;

	list_for_each_entry_safe(waiter, next, new_waiters(r), node)
		waiter->free(waiter);
	INIT_LIST_HEAD(new_waiters(r));
}

bool ksu_device_is_up(const struct net_device *dev)
{
	/* The qdisc is attached only some time after the carrier has come up. */
	return netif_running(dev) && netif_carrier_ok(dev) && netif_oper_up(dev) &&
	       !qdisc_tx_is_noop(dev);
}
