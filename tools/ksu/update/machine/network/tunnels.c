// SPDX-License-Identifier: GPL-2.0
/*
 * The fallback tunnels, such as sit0, which a module creates in every network namespace.
 * They come back with their modules. They can be neither moved nor deleted, so one that has
 * taken the index of a saved link has to be created again later.
 */
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "machine/network/network.h"

/* Each module comes before those that it needs. */
static const struct {
	const char *module, *links;
} tunnels[] = {
	{ "ip6_gre", "ip6gre0" },
	{ "ip6_vti", "ip6_vti0" },
	{ "ip6_tunnel", "ip6tnl0" },
	{ "ip_gre", "gre0 gretap0 erspan0" },
	{ "ip_vti", "ip_vti0" },
	{ "ipip", "tunl0" },
	{ "sit", "sit0" },
	{ "sch_teql", "teql0" },
};

bool is_fallback_tunnel(const struct link *link)
{
	for (size_t i = 0; i < ARRAY_SIZE(tunnels); i++)
		if (matches_any_of(tunnels[i].links, link->name))
			return !is_nic(link) && !find_kind(link->kind);
	return false;
}

static bool is_any_in_the_way(struct network *n)
{
	struct items dump = dump_links(n);
	bool found = false;

	items_for_each(item, dump) {
		struct link link = parse_link(message_of(item));

		found |= is_fallback_tunnel(&link) && find_link(n, link.index);
	}
	items_free(&dump);
	return found;
}

/*
 * Moves the rehearsal to a namespace without fallback tunnels. The sysctl for that only exists
 * in the initial namespace, and is changed for the length of one system call.
 */
static void rehearse_elsewhere(struct network *n)
{
	int initial __autofd = open("/proc/1/ns/net", O_RDONLY | O_CLOEXEC);
	struct net_ns *ns = enter_network(n);
	struct items held = {};
	int there = -1;

	if (initial >= 0) {
		enter_namespace(initial);
		hold_sysctl(&held, "1", "core/fb_tunnels_only_for_init_net");
		there = make_namespace();
		enter_namespace(initial);
		release_sysctls(&held);
	}
	if (there < 0) {
		network_fail(n, "cannot make a network namespace without fallback tunnels: %m");
	} else {
		close(ns->fd);
		ns->fd = there;
	}
	enter_namespace(ns->fd);
	open_sockets(n);
}

unsigned int evict_fallback_tunnels(struct network *n)
{
	unsigned int evicted = 0;

	if (!is_any_in_the_way(n))
		return 0;
	if (n->r->rehearsal) {
		rehearse_elsewhere(n);
		return 0;
	}
	for (size_t i = 0; i < ARRAY_SIZE(tunnels); i++)
		if (!syscall(SYS_delete_module, tunnels[i].module, O_NONBLOCK))
			evicted |= 1 << i;
	return evicted;
}

void return_fallback_tunnels(unsigned int evicted)
{
	for (size_t i = 0; i < ARRAY_SIZE(tunnels); i++)
		if (evicted & 1 << i)
			load_module(tunnels[i].module);
}
