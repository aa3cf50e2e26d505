/* SPDX-License-Identifier: GPL-2.0 */
/* Netlink dumps and requests, for the parts of the machine. A failure is -1, with errno set. */
#ifndef KSU_NETLINK_H
#define KSU_NETLINK_H

#include <libmnl/libmnl.h>

#include "machine/items.h"

/* An attribute has at most 64 KiB, and a message seldom has more than one that is large. */
#define NETLINK_MESSAGE_MAX	(128 << 10)

/**
 * struct netlink - a socket in the network namespace that was current when it was opened
 * @socket: The socket.
 * @request: The message that netlink_begin() has begun.
 * @complaint: Why the last call has failed, in the kernel's words if it had any.
 */
struct netlink {
	struct mnl_socket *socket;
	struct nlmsghdr *request;
	char *complaint;
};

int netlink_open(struct netlink *nl, int protocol);
void netlink_close(struct netlink *nl);
#define __autoclose	__attr(cleanup(netlink_close))

/* Begins a request, with room for a zeroed header of @header_len bytes at its payload. */
struct nlmsghdr *netlink_begin(struct netlink *nl, uint16_t type, uint16_t flags, size_t header_len);
/*
 * Sends the request, and waits for the end of the answer. Each message of that becomes an
 * item of @type in @replies, unless that is NULL.
 */
int netlink_call(struct netlink *nl, struct items *replies, uint32_t type);
/* The same, but asks for a dump, and repeats that if it was interrupted by a change. */
int netlink_dump(struct netlink *nl, struct items *replies, uint32_t type);

static inline const struct nlmsghdr *message_of(const struct item *item)
{
	return (const struct nlmsghdr *)item->data;
}

/* These return the first attribute of @type, or NULL. @nest may be NULL. */
const struct nlattr *message_attr(const struct nlmsghdr *message, size_t header_len, uint16_t type);
const struct nlattr *nested_attr(const struct nlattr *nest, uint16_t type);
/* Adds a copy of @attr to @message, unless it is NULL. */
void copy_attr(struct nlmsghdr *message, const struct nlattr *attr);

#endif /* KSU_NETLINK_H */
