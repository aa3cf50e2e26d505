// SPDX-License-Identifier: GPL-2.0
/*
 * Decides whether a network namespace is still as it was made, apart from its loopback
 * device being up. Links and what rtnetlink dumps are looked at. For sysctls, and for the
 * subsystems behind the other netlink protocols, hooks note whether anybody has touched them.
 */

#include <linux/fib_rules.h>
#include <linux/ksu_net_ns.h>
#include <linux/netdevice.h>
#include <linux/rtnetlink.h>
#include <linux/security.h>
#include <linux/sizes.h>
#include <net/ipv6.h>
#include <net/netns/generic.h>
#include <ksu/compat/net.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/net_ns.h>
#include <ksu/kinds/netlink.h>

/* The storage of each namespace is a string that says how it has been touched, or NULL. */
static unsigned int touched_id __ro_after_init;

static struct pernet_operations touched_ops = {
	.id	= &touched_id,
	.size	= sizeof(const char *),
};

static int __init touched_init(void)
{
	return register_pernet_subsys(&touched_ops);
}
subsys_initcall(touched_init);

static const char **touched(const struct net *net)
{
	return net_generic(net, touched_id);
}

static void note(const struct net *net, const char *how)
{
	if (net && !net_eq(net, &init_net))
		WRITE_ONCE(*touched(net), how);
}

struct net *ksu_net_of_sysctls(const struct ctl_table_set *set)
{
	if (set->is_seen != init_net.sysctls.is_seen)
		return NULL;
	return container_of(set, struct net, sysctls);
}

void ksu_note_sysctl_write(const struct ctl_table_set *set)
{
	note(ksu_net_of_sysctls(set), "sysctls of its own");
}

void ksu_note_loopback_change(const struct net *net)
{
	note(net, "changed files of lo in sysfs");
}

/* A request can set something up only if its sender has CAP_NET_ADMIN. */
void ksu_note_netlink_request(const struct sock *sk)
{
	const struct net *net = sock_net(sk);

	if (net_eq(net, &init_net) || sk->sk_kern_sock ||
	    security_capable(current_cred(), net->user_ns, CAP_NET_ADMIN, CAP_OPT_NOAUDIT))
		return;
	if (sk->sk_protocol == NETLINK_NETFILTER)
		note(net, "a firewall, or a past use of NETLINK_NETFILTER,");
	else if (sk->sk_protocol == NETLINK_XFRM)
		note(net, "IPsec, or a past use of NETLINK_XFRM,");
	else if (sk->sk_protocol == NETLINK_GENERIC)
		note(net, "a past use of NETLINK_GENERIC with CAP_NET_ADMIN");
}

/* The module of such a tunnel creates it in every namespace. */
static bool is_idle_fallback_tunnel(const struct net_device *dev)
{
	static const char *const names[] = {
		"erspan0", "gre0", "gretap0", "ip6_vti0", "ip6gre0", "ip6tnl0", "ip_vti0", "sit0",
		"tunl0",
	};

	return !netif_running(dev) && match_string(names, ARRAY_SIZE(names), dev->name) >= 0;
}

static bool is_plain_loopback(const struct net_device *dev)
{
	return (dev->flags & ~IFF_UP) == IFF_LOOPBACK && !strcmp(dev->name, "lo") &&
	       dev->mtu == SZ_64K;
}

static const char *find_link_blocker(struct net *net)
{
	struct net_device *dev;

	guard(rcu)();
	for_each_netdev_rcu(net, dev)
		if (dev != net->loopback_dev && !is_idle_fallback_tunnel(dev))
			return "a link other than lo";
	return is_plain_loopback(net->loopback_dev) ? NULL : "changed settings of lo";
}

static bool is_loopback_address(const struct nlmsghdr *message)
{
	const struct ifaddrmsg *header = nlmsg_data(message);
	const struct nlattr *address = nlmsg_find_attr(message, sizeof(*header), IFA_ADDRESS);

	if (!address || header->ifa_index != LOOPBACK_IFINDEX)
		return false;
	if (header->ifa_family == AF_INET6)
		return header->ifa_prefixlen == 128 && ipv6_addr_loopback(nla_data(address));
	return header->ifa_prefixlen == 8 && nla_get_in_addr(address) == htonl(INADDR_LOOPBACK);
}

static bool is_kernel_route(const struct nlmsghdr *message)
{
	return ((const struct rtmsg *)nlmsg_data(message))->rtm_protocol == RTPROT_KERNEL;
}

static bool is_kernel_rule(const struct nlmsghdr *message)
{
	const struct nlattr *protocol = nlmsg_find_attr(message, sizeof(struct fib_rule_hdr),
							FRA_PROTOCOL);

	return protocol && nla_get_u8(protocol) == RTPROT_KERNEL;
}

static bool is_no_qdisc(const struct nlmsghdr *message)
{
	const struct nlattr *kind = nlmsg_find_attr(message, sizeof(struct tcmsg), TCA_KIND);

	return kind && !nla_strcmp(kind, "noqueue");
}

/*
 * Says what a new namespace has of the objects that @group reports on. @is_default is NULL if
 * it has none. @count is their number while lo is up, or 0 if that depends on the configuration.
 */
static const struct expectation {
	unsigned int group;
	const char *blocker;
	bool (*is_default)(const struct nlmsghdr *message);
	unsigned int count;
} expectations[] = {
	{ RTNLGRP_IPV4_IFADDR, "IPv4 addresses of its own", is_loopback_address, 1 },
	{ RTNLGRP_IPV6_IFADDR, "IPv6 addresses of its own", is_loopback_address },
	{ RTNLGRP_IPV4_ROUTE, "IPv4 routes of its own", is_kernel_route, 3 },
	{ RTNLGRP_IPV6_ROUTE, "IPv6 routes of its own", is_kernel_route },
	{ RTNLGRP_IPV4_RULE, "IPv4 rules of its own", is_kernel_rule,
	  3 * IS_ENABLED(CONFIG_IP_MULTIPLE_TABLES) },
	{ RTNLGRP_IPV6_RULE, "IPv6 rules of its own", is_kernel_rule },
	{ RTNLGRP_NEXTHOP, "a next hop" },
	{ RTNLGRP_NSID, "an id for another namespace" },
	{ RTNLGRP_TC, "a qdisc", is_no_qdisc },
};

struct census {
	const struct expectation *expectation;
	unsigned int count;
};

static int count_default(const struct nlmsghdr *message, void *data)
{
	struct census *census = data;

	if (!census->expectation->is_default || !census->expectation->is_default(message))
		return -EEXIST;
	census->count++;
	return 0;
}

static bool meets(struct net *net, const struct expectation *expectation)
{
	struct census census = { expectation };
	int err = ksu_rtnl_dump(net, expectation->group, count_default, &census);

	if (err && err != -EAFNOSUPPORT)
		return false;
	return !expectation->count || !netif_running(net->loopback_dev) ||
	       census.count == expectation->count;
}

static const char *find_blocker(struct net *net)
{
	const char *blocker = find_link_blocker(net) ?: READ_ONCE(*touched(net));

	if (blocker)
		return blocker;
	if (ksu_net_has_firewall(net))
		return "a firewall";
	if (ksu_net_has_ipsec(net))
		return "IPsec";
	for (unsigned int i = 0; i < ARRAY_SIZE(expectations); i++)
		if (!meets(net, &expectations[i]))
			return expectations[i].blocker;
	return NULL;
}

void ksu_net_ns_check(struct ksu_save *s, struct net *net)
{
	const char *blocker = find_blocker(net);

	if (blocker)
		ksu_refuse(s, "a network namespace with %s cannot be carried", blocker);
}
