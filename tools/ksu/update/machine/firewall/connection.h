/* SPDX-License-Identifier: GPL-2.0 */
/* One tracked connection, which is a message from a dump of ctnetlink. */
#ifndef KSU_CONNECTION_H
#define KSU_CONNECTION_H

#include "machine/firewall/nfnl.h"

#include <linux/netfilter/nfnetlink_conntrack.h>

void connection_check(struct machine_save *s, const struct nlmsghdr *connection);
/* Returns words for a message, to be freed. */
char *connection_describe(const struct nlmsghdr *connection);
/* Begins the request that creates @connection. It still lacks the timeout and the master. */
struct nlmsghdr *connection_request(const struct nlmsghdr *connection);
/* Returns 0 or less if @connection has expired @age_ms after the dump. */
int64_t connection_seconds_left(const struct nlmsghdr *connection, uint64_t age_ms);

#endif /* KSU_CONNECTION_H */
