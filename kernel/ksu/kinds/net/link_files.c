// SPDX-License-Identifier: GPL-2.0
/*
 * Refuses a network namespace in which a link has a change in sysfs that is not carried.
 * /proc/ksu_changed_files leaves those links out, since any user can make them without limit.
 */

#include <linux/dcache.h>
#include <linux/string.h>
#include <net/netns/generic.h>
#include <ksu/engine/save.h>

#include "net_ns.h"

#define NAME_LEN	32

/* User space reads these through netlink, or whether or not they have been written. */
static const char *const carried_folders[] = { "bonding", "bonding_slave", "bridge", "brport" };
static const char *const carried_files[] = {
	"carrier", "flags", "gro_flush_timeout", "ifalias", "limit_max", "limit_min", "mtu",
	"napi_defer_hard_irqs", "netdev_group", "proto_down", "rps_cpus", "rps_flow_cnt",
	"threaded", "tx_maxrate", "tx_queue_len", "xps_cpus", "xps_rxqs",
};

/* Each namespace has the name of the last such file. Its last byte is always zero. */
static unsigned int changed_id __ro_after_init;

static struct pernet_operations changed_ops = {
	.id	= &changed_id,
	.size	= NAME_LEN,
};

static int __init link_files_init(void)
{
	return register_pernet_subsys(&changed_ops);
}
subsys_initcall(link_files_init);

static bool is_among(const char *const *names, size_t count, struct dentry *dentry)
{
	struct name_snapshot name;
	bool found;

	take_dentry_name_snapshot(&name, dentry);
	found = match_string(names, count, name.name.name) >= 0;
	release_dentry_name_snapshot(&name);
	return found;
}

static bool is_carried(struct dentry *dentry)
{
	struct dentry *folder = dget_parent(dentry);
	bool found = is_among(carried_files, ARRAY_SIZE(carried_files), dentry) ||
		     is_among(carried_folders, ARRAY_SIZE(carried_folders), folder);

	dput(folder);
	return found;
}

/* A mount of sysfs keeps the memory of its namespace, but does not keep that from ending. */
void ksu_note_link_file(struct net *net, struct dentry *dentry, bool only_written)
{
	if ((only_written && is_carried(dentry)) || !maybe_get_net(net))
		return;
	snprintf(net_generic(net, changed_id), NAME_LEN, "%pd", dentry);
	put_net(net);
}

void ksu_link_files_check(struct ksu_save *s, const struct net *net)
{
	const char *name = net_generic(net, changed_id);

	if (*name)
		ksu_refuse(s, "a link of a network namespace has a changed \"%s\" in sysfs", name);
}
