// SPDX-License-Identifier: GPL-2.0
/* Finds the subsystems of netfilter, and sends them requests, singly or in batches. */
#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <linux/netfilter/ipset/ip_set.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink_acct.h>
#include <linux/netfilter/nfnetlink_cthelper.h>
#include <linux/netfilter/nfnetlink_cttimeout.h>

#include "machine/firewall/nfnl.h"
#include "machine/kmod.h"

/**
 * struct subsystem - a subsystem of nfnetlink
 * @module: The module that has it.
 * @probe: A command that changes nothing, and fails with EINVAL only without the subsystem.
 * @probed: @built_in is known.
 * @built_in: It is there even if @module is not loaded.
 */
struct subsystem {
	const char *module;
	uint8_t probe;
	bool probed;
	bool built_in;
};

static struct subsystem subsystems[] = {
	[NFNL_SUBSYS_IPSET] = { "ip_set", .probe = IPSET_CMD_PROTOCOL },
	[NFNL_SUBSYS_ACCT] = { "nfnetlink_acct", .probe = NFNL_MSG_ACCT_GET },
	[NFNL_SUBSYS_CTNETLINK_TIMEOUT] = { "nfnetlink_cttimeout",
					    .probe = IPCTNL_MSG_TIMEOUT_GET },
	[NFNL_SUBSYS_CTHELPER] = { "nfnetlink_cthelper", .probe = NFNL_MSG_CTHELPER_GET },
	[NFNL_SUBSYS_NFTABLES] = { "nf_tables", .probe = NFT_MSG_GETTABLE },
};

bool module_is_loaded(const char *name)
{
	char *path __autofree = format("/sys/module/%s/initstate", name);

	/* In doubt it is, so that no rules are left behind. */
	return !access(path, F_OK) || errno != ENOENT;
}

static bool module_has_file(const char *name)
{
	struct kmod_module *module __automodule = find_module(name);

	return module;
}

/* An alias that leads to no module is built in, or else its user will fail. */
void load_modules(struct items aliases)
{
	items_for_each(alias, aliases)
		load_module(alias->data);
}

/* A request would load the module if there were one. In doubt, the answer is yes. */
static bool is_built_in(uint8_t id)
{
	struct netlink nl __autoclose = {};
	struct items replies __autoitems = {};

	if (module_has_file("nfnetlink") || module_has_file(subsystems[id].module))
		return false;
	if (netlink_open(&nl, NETLINK_NETFILTER))
		return errno != EPROTONOSUPPORT;
	return !nfnl_dump(&nl, nfnl_begin(id, subsystems[id].probe, 0, AF_UNSPEC), &replies, 0) ||
	       errno != EINVAL;
}

bool subsystem_is_active(uint8_t id)
{
	struct subsystem *subsystem = &subsystems[id];

	if (!subsystem->probed)
		subsystem->built_in = is_built_in(id);
	subsystem->probed = true;
	return subsystem->built_in || module_is_loaded(subsystem->module);
}

struct nlmsghdr *nfnl_begin(uint8_t subsystem, uint8_t command, uint16_t flags, uint8_t family)
{
	static struct nlmsghdr buffer[NETLINK_MESSAGE_MAX / sizeof(struct nlmsghdr)];
	struct nlmsghdr *request;
	struct nfgenmsg *header;

	memset(buffer, 0, buffer->nlmsg_len);
	request = mnl_nlmsg_put_header(buffer);
	request->nlmsg_type = subsystem << 8 | command;
	request->nlmsg_flags = NLM_F_REQUEST | flags;
	header = mnl_nlmsg_put_extra_header(request, sizeof(*header));
	header->nfgen_family = family;
	return request;
}

int nfnl_call(struct netlink *nl, const struct nlmsghdr *request, struct items *replies)
{
	memcpy(nl->request, request, request->nlmsg_len);
	return netlink_call(nl, replies, 0);
}

int nfnl_dump(struct netlink *nl, const struct nlmsghdr *request, struct items *replies,
	      uint32_t type)
{
	memcpy(nl->request, request, request->nlmsg_len);
	return netlink_dump(nl, replies, type);
}

void batch_add(struct items *batch, uint32_t tag, const struct nlmsghdr *request)
{
	items_add(batch, tag, request, request->nlmsg_len);
}

/*
 * The kernel has handled all requests by the time that it has taken them, and answers only
 * those that fail. If the answers overflow the socket, the first ones are still there.
 */
static int read_first_error(int fd, int harmless, uint32_t *tag)
{
	struct {
		struct nlmsghdr header;
		struct nlmsgerr verdict;
	} reply;
	int error = 0, overflow = 0;

	for (;;) {
		if (recv(fd, &reply, sizeof(reply), MSG_DONTWAIT) < 0) {
			if (errno != ENOBUFS)
				break;
			overflow = errno;
		} else if (!error && reply.verdict.error != -harmless) {
			error = -reply.verdict.error;
			*tag = reply.header.nlmsg_seq;
		}
	}
	errno = error ?: overflow ?: errno == EAGAIN ? 0 : errno;
	return errno ? -1 : 0;
}

int batch_send(struct netlink *nl, struct items *batch, int harmless, uint32_t *tag)
{
	char *buffer __autofree = must(malloc(batch->len + 1));
	int fd = mnl_socket_get_fd(nl->socket), room = batch->len + NETLINK_MESSAGE_MAX;
	size_t len = 0;

	*tag = NO_TAG;
	items_for_each(item, *batch) {
		struct nlmsghdr *request = memcpy(buffer + len, item->data, item->len);

		request->nlmsg_seq = item->type;
		len += item->len;
	}
	batch->len = 0;
	if (!len)
		return 0;
	/* The socket must still have room for any single request afterwards. */
	if (setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &room, sizeof(room)) ||
	    mnl_socket_sendto(nl->socket, buffer, len) < 0)
		return -1;
	return read_first_error(fd, harmless, tag);
}

static int compare_items(const void *left, const void *right)
{
	const struct item *a = *(const struct item **)left, *b = *(const struct item **)right;

	return a->len != b->len ? (int)(a->len - b->len) : memcmp(a->data, b->data, a->len);
}

const struct item *first_missing(struct items wanted, struct items found)
{
	const struct item **sorted __autofree = NULL;
	size_t count = 0;

	items_for_each(item, found)
		count++;
	sorted = must(calloc(count + 1, sizeof(*sorted)));
	count = 0;
	items_for_each(item, found)
		sorted[count++] = item;
	qsort(sorted, count, sizeof(*sorted), compare_items);
	items_for_each(item, wanted)
		if (!bsearch(&item, sorted, count, sizeof(*sorted), compare_items))
			return item;
	return NULL;
}

uint64_t attr_number(const struct nlattr *attr)
{
	uint64_t value = 0;

	for (size_t i = 0; attr && i < mnl_attr_get_payload_len(attr); i++)
		value = value << 8 | ((const uint8_t *)mnl_attr_get_payload(attr))[i];
	return value;
}

const char *attr_text(const struct nlattr *attr)
{
	return attr ? mnl_attr_get_str(attr) : "";
}
