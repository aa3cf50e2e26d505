// SPDX-License-Identifier: GPL-2.0
/*
 * Computes a digest of the machine's devices, which tells whether a listener for
 * uevents has missed anything. The digest is stored in the image, so every kernel must
 * compute it in the same way.
 *
 * The tree of devices differs between kernels on the same machine. The digest
 * therefore covers only the names of what programs can use: network interfaces, block
 * devices, and the character devices of hardware.
 */
#include <linux/blkdev.h>
#include <linux/device.h>
#include <linux/netdevice.h>
#include <linux/siphash.h>
#include <ksu/kinds/netlink.h>

#include "../../../../drivers/base/base.h"

static u64 hash_name(const char *name)
{
	static const siphash_key_t key;

	return siphash(name, strlen(name), &key);
}

/* A device that has a device number is never renamed, so its name is safe to read here. */
static u64 sum_nodes(void)
{
	struct device *dev;
	u64 sum = 0;

	spin_lock(&devices_kset->list_lock);
	list_for_each_entry(dev, &devices_kset->list, kobj.entry)
		if (MAJOR(dev->devt) && (dev->parent || dev->class == &block_class))
			sum += hash_name(dev_name(dev));
	spin_unlock(&devices_kset->list_lock);
	return sum;
}

static u64 sum_interfaces(void)
{
	struct net_device *dev;
	u64 sum = 0;

	guard(rcu)();
	for_each_netdev_rcu(&init_net, dev)
		sum += hash_name(dev->name);
	return sum;
}

u64 ksu_devices_digest(void)
{
	return (sum_nodes() + sum_interfaces()) | 1;
}
