// SPDX-License-Identifier: GPL-2.0
/*
 * Notes which network namespaces have sysctls of their own. Most have none, such as those of
 * PrivateNetwork=, and user space then reads only the few that a namespace inherits.
 */

#include <linux/ksu_net_ns.h>
#include <linux/netdevice.h>
#include <net/netns/generic.h>

#include "net_ns.h"

static unsigned int own_sysctls_id __ro_after_init;

bool *ksu_net_own_sysctls(const struct net *net)
{
	return net_generic(net, own_sysctls_id);
}

/* With net.core.devconf_inherit_init_net, a namespace inherits more than those few. */
static int __net_init note_inheritance(struct net *net)
{
	*ksu_net_own_sysctls(net) = net_inherit_devconf();
	return 0;
}

static struct pernet_operations own_sysctls_ops = {
	.init	= note_inheritance,
	.id	= &own_sysctls_id,
	.size	= sizeof(bool),
};

static int __init own_sysctls_init(void)
{
	return register_pernet_subsys(&own_sysctls_ops);
}
subsys_initcall(own_sysctls_init);

struct net *ksu_net_of_sysctls(const struct ctl_table_set *set)
{
	if (set->is_seen != init_net.sysctls.is_seen)
		return NULL;
	return container_of(set, struct net, sysctls);
}

void ksu_note_sysctl_write(const struct ctl_table_set *set)
{
	const struct net *net = ksu_net_of_sysctls(set);

	if (net)
		WRITE_ONCE(*ksu_net_own_sysctls(net), true);
}
