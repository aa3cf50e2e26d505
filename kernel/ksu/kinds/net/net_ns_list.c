// SPDX-License-Identifier: GPL-2.0
/*
 * KSU_STATE_NETWORKS, which opens the network namespaces for the saver and the loader. They
 * could not find one that only a socket holds, or one whose processes are not back yet.
 */

#include <linux/fdtable.h>
#include <linux/proc_fs.h>
#include <linux/rtnetlink.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <net/net_namespace.h>
#include <ksu/engine/restore.h>
#include <ksu/schema/net.h>
#include <ksu/schema/sandbox.h>

#include "net_ns.h"

/* @count goes on beyond @room. */
struct listing {
	struct ksu_network *entries;
	size_t room, count;
};

DEFINE_KSU_RESTORE_SLOT(is_listed, bool, NULL, NULL);

bool ksu_loader_has_networks(const struct ksu_restore *r)
{
	return *is_listed(r);
}

/* The caller holds a reference to @net. */
static int add(struct listing *list, struct net *net, u64 inode, bool own_sysctls)
{
	if (list->count < list->room) {
		int fd = open_related_ns(&net->ns, get_net_ns);

		if (fd < 0)
			return fd;
		list->entries[list->count] = (struct ksu_network){
			.inode = inode,
			.fd = fd,
			.flags = (net->user_ns != &init_user_ns ? KSU_NETWORK_OF_USER : 0) |
				 (own_sysctls ? KSU_NETWORK_OWN_SYSCTLS : 0),
		};
	}
	list->count++;
	return 0;
}

static int add_living(struct listing *list)
{
	struct net *net;
	int err = 0;

	guard(rwsem_read)(&net_rwsem);
	for_each_net(net) {
		if (err || net_eq(net, &init_net) || !maybe_get_net(net))
			continue;
		err = add(list, net, net->ns.inum, READ_ONCE(*ksu_net_own_sysctls(net)));
		put_net(net);
	}
	return err;
}

static int add_restored(struct listing *list, struct ksu_restore *r)
{
	const struct ksu_object *obj, *number;
	int err = 0;

	ksu_for_each_object(obj, &r->image, net_ns) {
		number = ksu_first_child(obj, ns_number);
		if (!err && obj->live && number)
			err = add(list, obj->live, ksu_rec(number, ns_number)->ino,
				  ksu_rec(obj, net_ns)->own_sysctls);
	}
	*is_listed(r) |= list->room && list->count;
	return err;
}

long ksu_networks_to_user(struct ksu_restore *r, struct ksu_network __user *to, size_t size)
{
	struct listing list = { .room = size / sizeof(*to) };
	size_t nr_open;
	int err;

	if (size % sizeof(*to))
		return -EINVAL;
	if (size > INT_MAX)
		return -E2BIG;
	list.entries = kvcalloc(list.room, sizeof(*to), GFP_KERNEL | __GFP_NOWARN);
	if (!list.entries)
		return -ENOMEM;

	err = r ? add_restored(&list, r) : add_living(&list);
	nr_open = min(list.count, list.room);
	if (!err && copy_to_user(to, list.entries, nr_open * sizeof(*to)))
		err = -EFAULT;
	while (err && nr_open)
		close_fd(list.entries[--nr_open].fd);
	kvfree(list.entries);
	return err ?: (long)list.count;
}
