// SPDX-License-Identifier: GPL-2.0
/* Netlink dumps and requests, on top of libmnl. */
#include <errno.h>
#include <string.h>

#include "machine/netlink.h"

#define DUMP_TRIES	16

static int complain(struct netlink *nl, int error, const char *text)
{
	free(nl->complaint);
	nl->complaint = format("%s", text ?: strerror(error));
	errno = error;
	return -1;
}

int netlink_open(struct netlink *nl, int protocol)
{
	int on = 1;

	*nl = (struct netlink){ .request = must(malloc(NETLINK_MESSAGE_MAX)) };
	nl->socket = mnl_socket_open2(protocol, SOCK_CLOEXEC);
	if (!nl->socket || mnl_socket_bind(nl->socket, 0, MNL_SOCKET_AUTOPID) ||
	    mnl_socket_setsockopt(nl->socket, NETLINK_EXT_ACK, &on, sizeof(on)) ||
	    mnl_socket_setsockopt(nl->socket, NETLINK_CAP_ACK, &on, sizeof(on)))
		return complain(nl, errno, NULL);
	return 0;
}

void netlink_close(struct netlink *nl)
{
	if (nl->socket)
		mnl_socket_close(nl->socket);
	free(nl->request);
	free(nl->complaint);
	*nl = (struct netlink){};
}

struct nlmsghdr *netlink_begin(struct netlink *nl, uint16_t type, uint16_t flags, size_t header_len)
{
	struct nlmsghdr *request = mnl_nlmsg_put_header(nl->request);

	request->nlmsg_type = type;
	request->nlmsg_flags = NLM_F_REQUEST | flags;
	mnl_nlmsg_put_extra_header(request, header_len);
	return request;
}

/* Both NLMSG_ERROR and NLMSG_DONE begin with a negative errno, or with 0. */
static int read_verdict(struct netlink *nl, const struct nlmsghdr *message)
{
	size_t len = message->nlmsg_type == NLMSG_ERROR ? sizeof(struct nlmsgerr) : sizeof(int);
	const struct nlattr *text = NULL;
	int error = 0;

	if (mnl_nlmsg_get_payload_len(message) >= sizeof(error))
		memcpy(&error, mnl_nlmsg_get_payload(message), sizeof(error));
	if (error >= 0)
		return 0;
	if (message->nlmsg_flags & NLM_F_ACK_TLVS)
		text = message_attr(message, len, NLMSGERR_ATTR_MSG);
	return complain(nl, -error, text ? mnl_attr_get_str(text) : NULL);
}

/* Sets @interrupted if the state has changed in the middle of a dump. */
static int exchange(struct netlink *nl, struct items *replies, uint32_t type, bool *interrupted)
{
	char *buffer __autofree = must(malloc(NETLINK_MESSAGE_MAX));
	static uint32_t sequence;

	nl->request->nlmsg_seq = ++sequence;
	if (mnl_socket_sendto(nl->socket, nl->request, nl->request->nlmsg_len) < 0)
		return complain(nl, errno, NULL);
	for (;;) {
		int len = mnl_socket_recvfrom(nl->socket, buffer, NETLINK_MESSAGE_MAX);
		const struct nlmsghdr *message = (struct nlmsghdr *)buffer;

		if (len < 0)
			return complain(nl, errno, NULL);
		for (; mnl_nlmsg_ok(message, len); message = mnl_nlmsg_next(message, &len)) {
			if (message->nlmsg_seq != sequence)
				continue;
			*interrupted |= message->nlmsg_flags & NLM_F_DUMP_INTR;
			if (message->nlmsg_type == NLMSG_ERROR || message->nlmsg_type == NLMSG_DONE)
				return read_verdict(nl, message);
			if (replies)
				items_add(replies, type, message, message->nlmsg_len);
		}
	}
}

int netlink_call(struct netlink *nl, struct items *replies, uint32_t type)
{
	bool interrupted = false;

	nl->request->nlmsg_flags |= NLM_F_ACK;
	return exchange(nl, replies, type, &interrupted);
}

int netlink_dump(struct netlink *nl, struct items *replies, uint32_t type)
{
	size_t len = replies->len;

	nl->request->nlmsg_flags |= NLM_F_DUMP;
	for (int tries = 0; tries < DUMP_TRIES; tries++) {
		bool interrupted = false;

		replies->len = len;
		if (exchange(nl, replies, type, &interrupted))
			return -1;
		if (!interrupted)
			return 0;
	}
	return complain(nl, EAGAIN, "it keeps changing while it is read");
}

const struct nlattr *message_attr(const struct nlmsghdr *message, size_t header_len, uint16_t type)
{
	const struct nlattr *attr;

	mnl_attr_for_each(attr, message, header_len)
		if (mnl_attr_get_type(attr) == type)
			return attr;
	return NULL;
}

const struct nlattr *nested_attr(const struct nlattr *nest, uint16_t type)
{
	const struct nlattr *attr;

	if (!nest)
		return NULL;
	mnl_attr_for_each_nested(attr, nest)
		if (mnl_attr_get_type(attr) == type)
			return attr;
	return NULL;
}

void copy_attr(struct nlmsghdr *message, const struct nlattr *attr)
{
	if (attr)
		mnl_attr_put(message, attr->nla_type, mnl_attr_get_payload_len(attr),
			     mnl_attr_get_payload(attr));
}
