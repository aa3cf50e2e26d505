// SPDX-License-Identifier: GPL-2.0
/* The state of the network that is not carried at all. Looking for it must load no module. */
#include <string.h>
#include <unistd.h>

#include "machine/network/network.h"

#include <linux/fou.h>
#include <linux/genetlink.h>
#include <linux/ila.h>
#include <linux/ioam6_genl.h>
#include <linux/l2tp.h>
#include <linux/mptcp.h>
#include <linux/seg6_genl.h>
#include <linux/xfrm.h>

/* Dumps of generic netlink that must be empty. */
static const struct {
	const char *family;
	uint8_t command;
	const char *what;
} generic_dumps[] = {
	{ "fou", FOU_CMD_GET, "foo-over-UDP ports (see ip fou)" },
	{ "ila", ILA_CMD_GET, "ILA mappings (see ip ila)" },
	{ "IOAM6", IOAM6_CMD_DUMP_NAMESPACES, "IOAM namespaces (see ip ioam)" },
	{ "l2tp", L2TP_CMD_TUNNEL_GET, "L2TP tunnels (see ip l2tp)" },
	{ "mptcp_pm", MPTCP_PM_CMD_GET_ADDR, "MPTCP endpoints (see ip mptcp)" },
	{ "SEG6", SEG6_CMD_DUMPHMAC, "segment routing keys (see ip sr)" },
};

static void refuse(struct network *n, const char *what)
{
	network_fail(n, "there are %s, which cannot be carried", what);
}

/* A dump fails if the kernel has been built without its objects. */
static void refuse_any(struct network *n, struct netlink *nl, const char *what)
{
	struct items dump = {};

	netlink_dump(nl, &dump, 0);
	if (dump.len)
		refuse(n, what);
	items_free(&dump);
}

static bool begin_generic(struct network *n, const char *name, uint8_t command)
{
	uint16_t family = find_family(n, name);
	struct nlmsghdr *request = netlink_begin(&n->generic, family, 0, GENL_HDRLEN);

	*(struct genlmsghdr *)mnl_nlmsg_get_payload(request) = (struct genlmsghdr){ command, 1, 0 };
	return family;
}

static void refuse_mptcp_limits(struct network *n)
{
	struct items reply = {};

	if (begin_generic(n, "mptcp_pm", MPTCP_PM_CMD_GET_LIMITS))
		netlink_call(&n->generic, &reply, 0);
	items_for_each(item, reply) {
		const struct nlmsghdr *limits = message_of(item);

		if (value_of(message_attr(limits, GENL_HDRLEN, MPTCP_PM_ATTR_RCV_ADD_ADDRS)) ||
		    value_of(message_attr(limits, GENL_HDRLEN, MPTCP_PM_ATTR_SUBFLOWS)) != 2)
			refuse(n, "MPTCP limits (see ip mptcp)");
	}
	items_free(&reply);
}

/* Returns whether a file in /proc/net has a number from @least to @most in that @column. */
static bool has_line(const char *name, int column, unsigned long least, unsigned long most)
{
	char *path __autofree = format("/proc/self/net/%s", name);
	char *text __autofree = read_file(path);

	for (char *lines = text, *line; (line = strsep(&lines, "\n"));) {
		char *rest, *end, *word = strtok_r(line, " ", &rest);
		unsigned long value;

		for (int i = 0; word && i < column; i++)
			word = strtok_r(NULL, " ", &rest);
		if (!word)
			continue;
		value = strtoul(word, &end, 10);
		if (!*end && value >= least && value <= most)
			return true;
	}
	return false;
}

/* The kernel has a socket of its own for each netlink protocol that it has loaded. */
static void refuse_ipsec(struct network *n)
{
	struct netlink nl __autoclose = {};
	struct items reply = {};

	if (!has_line("netlink", 1, NETLINK_XFRM, NETLINK_XFRM) || netlink_open(&nl, NETLINK_XFRM))
		return;
	netlink_begin(&nl, XFRM_MSG_GETSA, 0, 0);
	refuse_any(n, &nl, "IPsec states (see ip xfrm state)");
	netlink_begin(&nl, XFRM_MSG_GETPOLICY, 0, 0);
	refuse_any(n, &nl, "IPsec policies (see ip xfrm policy)");

	netlink_begin(&nl, XFRM_MSG_GETDEFAULT, 0, sizeof(struct xfrm_userpolicy_default));
	netlink_call(&nl, &reply, 0);
	items_for_each(item, reply)
		if (memchr(mnl_nlmsg_get_payload(message_of(item)), XFRM_USERPOLICY_BLOCK,
			   sizeof(struct xfrm_userpolicy_default)))
			refuse(n, "IPsec default policies (see ip xfrm policy getdefault)");
	items_free(&reply);
}

/* What has been set through PF_KEY can only be seen once NETLINK_XFRM is loaded too. */
void load_xfrm_user(struct machine_save *s __attr(unused))
{
	struct netlink nl __autoclose = {};

	if (!access("/proc/self/net/pfkey", F_OK))
		netlink_open(&nl, NETLINK_XFRM);
}

void refuse_other_state(struct network *n)
{
	for (size_t i = 0; i < ARRAY_SIZE(generic_dumps); i++)
		if (begin_generic(n, generic_dumps[i].family, generic_dumps[i].command))
			refuse_any(n, &n->generic, generic_dumps[i].what);
	refuse_mptcp_limits(n);
	refuse_ipsec(n);
	if (has_line("ip_mr_vif", 0, 0, INT32_MAX) || has_line("ip6_mr_vif", 0, 0, INT32_MAX))
		refuse(n, "links that route multicast");
}
