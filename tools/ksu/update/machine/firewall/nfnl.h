/* SPDX-License-Identifier: GPL-2.0 */
/* What the subsystems of netfilter have in common. A failure is -1, with errno set. */
#ifndef KSU_NFNL_H
#define KSU_NFNL_H

#include <endian.h>
#include <netinet/in.h>
#include <stddef.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nfnetlink.h>

#include "machine/machine.h"
#include "machine/netlink.h"

/* The files of the caller's network namespace, which is another one in a rehearsal. */
#define PROC_NET	"/proc/thread-self/net/"

bool module_is_loaded(const char *name);
void load_modules(struct items aliases);
/*
 * Returns whether the kernel runs the subsystem NFNL_SUBSYS_*, and never has it loaded. The
 * first call for each must not be in the pause.
 */
bool subsystem_is_active(uint8_t subsystem);

/* Begins a request in a buffer that is valid until the next call. Its padding is zero. */
struct nlmsghdr *nfnl_begin(uint8_t subsystem, uint8_t command, uint16_t flags, uint8_t family);
/* These do as netlink_call() and netlink_dump(). */
int nfnl_call(struct netlink *nl, const struct nlmsghdr *request, struct items *replies);
int nfnl_dump(struct netlink *nl, const struct nlmsghdr *request, struct items *replies,
	      uint32_t type);

/* A batch is a list of requests. The type of each item is a tag that tells what it is for. */
#define NO_TAG		UINT32_MAX

void batch_add(struct items *batch, uint32_t tag, const struct nlmsghdr *request);
/*
 * Sends all in one system call, and empties @batch. Sets @tag to the first that has failed
 * with another errno than @harmless.
 */
int batch_send(struct netlink *nl, struct items *batch, int harmless, uint32_t *tag);
/* Returns the first item of @wanted that has no equal in @found, or NULL. */
const struct item *first_missing(struct items wanted, struct items found);

/* The offset of an item in its list can serve as a tag. */
static inline uint32_t tag_of(struct items items, const struct item *item)
{
	return (const char *)item - items.data;
}

static inline const struct item *item_with_tag(struct items items, uint32_t tag)
{
	return (const struct item *)(items.data + tag);
}

static inline uint8_t family_of(const struct nlmsghdr *message)
{
	return ((const struct nfgenmsg *)mnl_nlmsg_get_payload(message))->nfgen_family;
}

static inline const struct nlattr *attr_of(const struct nlmsghdr *message, uint16_t type)
{
	return message_attr(message, sizeof(struct nfgenmsg), type);
}

#define message_for_each_attr(attr, message) \
	mnl_attr_for_each(attr, message, sizeof(struct nfgenmsg))

/* Numbers are big-endian. An attribute that is missing reads as 0 or as "". */
uint64_t attr_number(const struct nlattr *attr);
const char *attr_text(const struct nlattr *attr);

static inline void put_be32(struct nlmsghdr *message, uint16_t type, uint32_t value)
{
	mnl_attr_put_u32(message, type, htobe32(value));
}

static inline void put_be64(struct nlmsghdr *message, uint16_t type, uint64_t value)
{
	mnl_attr_put_u64(message, type, htobe64(value));
}

static inline uint64_t ms_since_save(const struct machine_replay *r)
{
	return (monotonic_us() - r->saved_us) / 1000;
}

#endif /* KSU_NFNL_H */
