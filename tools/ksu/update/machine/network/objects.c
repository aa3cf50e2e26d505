// SPDX-License-Identifier: GPL-2.0
/* Reads a topic: turns the kernel's dumps into objects, which are the same in every kernel. */
#include <arpa/inet.h>
#include <errno.h>
#include <stddef.h>
#include <string.h>
#include <sys/param.h>

#include "machine/network/network.h"

uint32_t value_of(const struct nlattr *attr)
{
	switch (attr ? mnl_attr_get_payload_len(attr) : 0) {
	case sizeof(uint8_t):
		return mnl_attr_get_u8(attr);
	case sizeof(uint16_t):
		return mnl_attr_get_u16(attr);
	case sizeof(uint32_t):
		return mnl_attr_get_u32(attr);
	default:
		return 0;
	}
}

uint64_t hash_bytes(uint64_t hash, const void *data, size_t len)
{
	for (const uint8_t *byte = data; len--; byte++) {
		hash = (hash + *byte + 1) * 0x9e3779b97f4a7c15;
		hash ^= hash >> 32;
	}
	return hash;
}

uint64_t hash_attr(uint64_t hash, const struct nlattr *attr)
{
	return attr ? hash_bytes(hash, attr, attr->nla_len) : hash;
}

char *format_address(int family, const struct nlattr *attr)
{
	struct in6_addr address = {};
	char text[INET6_ADDRSTRLEN];

	if (attr)
		memcpy(&address, mnl_attr_get_payload(attr),
		       MIN(mnl_attr_get_payload_len(attr), sizeof(address)));
	if (!inet_ntop(family, &address, text, sizeof(text)))
		return format("(family %d)", family);
	return format("%s", text);
}

void parse_hex(const char *hex, void *bytes, size_t len)
{
	for (uint8_t *byte = bytes; len--; hex += 2)
		*byte++ = strtoul((char[]){ hex[0], hex[1], '\0' }, NULL, 16);
}

void *begin_dump(struct network *n, uint16_t type)
{
	struct nlmsghdr *request = netlink_begin(&n->nl, type, 0, n->topic->header_len);
	struct rtgenmsg *header = mnl_nlmsg_get_payload(request);

	header->rtgen_family = n->topic->family;
	return header;
}

struct items finish_dump(struct network *n)
{
	struct items dump = {};

	if (netlink_dump(&n->nl, &dump, 0) && errno != EOPNOTSUPP && errno != EAFNOSUPPORT)
		network_fail(n, "cannot read the %s: %s", n->topic->name, n->nl.complaint);
	return dump;
}

void distil_message(struct network *n, const struct nlmsghdr *dumped)
{
	const struct rtgenmsg *header = mnl_nlmsg_get_payload(dumped);
	uint8_t family = n->topic->family;

	/* A kernel that lacks the family dumps all others instead. */
	if (family && header->rtgen_family && header->rtgen_family != family)
		return;
	n->dumped = dumped;
	n->topic->distil(n, dumped);
}

void distil_dump(struct network *n)
{
	struct items dump = finish_dump(n);

	items_for_each(item, dump)
		distil_message(n, message_of(item));
	items_free(&dump);
}

struct items read_topic(struct network *n, const struct topic *topic)
{
	n->draft = n->draft ?: must(calloc(1, sizeof(*n->draft) + NETLINK_MESSAGE_MAX));
	n->topic = topic;
	n->objects = (struct items){};
	n->last_group = 0;
	if (topic->read) {
		topic->read(n);
	} else {
		begin_dump(n, topic->type + RTM_GETLINK - RTM_NEWLINK);
		distil_dump(n);
	}
	return n->objects;
}

struct nlmsghdr *begin_object(struct network *n, const void *header)
{
	struct nlmsghdr *request = &n->draft->request;
	size_t len = n->topic->header_len;

	/* libmnl does not clear the padding of an attribute. */
	memset(request, 0, request->nlmsg_len);
	mnl_nlmsg_put_header(request)->nlmsg_type = n->topic->type;
	memcpy(mnl_nlmsg_put_extra_header(request, len), header, len);
	return request;
}

/*
 * The digest of an object in a group covers all that precede it there. Once one is out of
 * place, so is the rest of the group, which a replay then removes and adds again in order.
 */
void keep_object(struct network *n, uint64_t group)
{
	const struct nlmsghdr *request = &n->draft->request;
	uint64_t digest = group && group == n->last_group ? n->last_digest : request->nlmsg_type;
	const struct topic *topic = n->topic;
	const struct nlattr *attr;

	digest = hash_bytes(digest, mnl_nlmsg_get_payload(request), topic->header_len);
	n->draft->digest = digest;
	mnl_attr_for_each(attr, request, topic->header_len)
		if (topic->timer && attr->nla_type == topic->timer)
			n->draft->digest++;
		else
			n->draft->digest += hash_attr(digest, attr);
	n->last_group = group;
	n->last_digest = n->draft->digest;
	items_add(&n->objects, 0, n->draft, offsetof(struct object, request) + request->nlmsg_len);
}

void refuse_object(struct network *n, const char *fmt, ...)
{
	char *what __autofree = n->topic->describe(n, n->dumped);
	char *reason __autofree = format_rest(fmt);

	if (n->s)
		machine_refuse(n->s, "%s %s", what, reason);
}

/* An attribute without a payload is a flag that is set. */
static bool is_usual(const struct attr_rule *rule, const struct nlattr *attr)
{
	const uint8_t *payload = mnl_attr_get_payload(attr);
	size_t len = mnl_attr_get_payload_len(attr);

	if (rule->usual)
		return rule->usual != ABSENT && value_of(attr) == rule->usual;
	return len && !payload[0] && !memcmp(payload, payload + 1, len - 1);
}

const struct attr_rule *judge_attr(struct network *n, const struct attr_rule *schema,
				   const struct nlattr *attr)
{
	static const struct attr_rule unknown;
	uint16_t type = mnl_attr_get_type(attr);
	const struct attr_rule *rule = schema && type < NR_ATTRS ? &schema[type] : &unknown;

	switch (rule->use) {
	case USE_FIXED:
		if (is_usual(rule, attr))
			return NULL;
		if (rule->name)
			refuse_object(n, "has the setting %s, which cannot be carried", rule->name);
		else
			refuse_object(n, "has an unknown setting, in attribute %u", type);
		return NULL;
	case USE_NEWER:
		if (is_usual(rule, attr))
			return NULL;
		if (n->s && strverscmp(n->s->next_release, "6.12") < 0)
			refuse_object(n, "has the setting %s, which the next kernel may lack",
				      rule->name);
		return rule;
	case USE_DROP:
		return NULL;
	default:
		return rule;
	}
}

void copy_kept_attrs(struct network *n, const struct attr_rule *schema)
{
	const struct nlattr *attr;

	mnl_attr_for_each(attr, n->dumped, n->topic->header_len)
		if (judge_attr(n, schema, attr))
			copy_attr(&n->draft->request, attr);
}

void copy_kept_nested(struct network *n, const struct attr_rule *schema, struct nlmsghdr *request,
		      const struct nlattr *nest)
{
	const struct nlattr *attr;

	mnl_attr_for_each_nested(attr, nest)
		if (judge_attr(n, schema, attr))
			copy_attr(request, attr);
}
