// SPDX-License-Identifier: GPL-2.0
/*
 * Makes the objects of a topic what they were. That goes in rounds, because an object may
 * need another that comes later, and because one request may change more than its object.
 */
#include <string.h>
#include <sys/param.h>

#include "machine/network/network.h"

/* This is enough for the deepest tree of classes. */
#define MAX_ROUNDS	12
/* The most differences of one topic that the fallback reports. */
#define MAX_REPORTS	16
#define GRACE_SECONDS	15

/* Copies of the objects that were saved but are not there, and of those that are only there. */
struct difference {
	struct items missing, extra;
};

static int compare_digests(const void *a, const void *b)
{
	const uint64_t *first = a, *second = b;

	return (*first > *second) - (*first < *second);
}

/* Returns copies of those @objects that are not among the @others. */
static struct items subtract(struct items objects, struct items others)
{
	uint64_t *digests __autofree = must(calloc(others.len / sizeof(struct object) + 1,
						   sizeof(*digests)));
	struct items rest = {};
	size_t count = 0;

	items_for_each(item, others)
		digests[count++] = ((const struct object *)item->data)->digest;
	qsort(digests, count, sizeof(*digests), compare_digests);
	items_for_each(item, objects)
		if (!bsearch(item->data, digests, count, sizeof(*digests), compare_digests))
			items_add(&rest, 0, item->data, item->len);
	return rest;
}

static bool differs(struct network *n, const struct topic *topic, struct difference *d)
{
	struct items saved = saved_objects(n, topic), present;

	*d = (struct difference){};
	if (has_failed(n) || (!saved.len && !topic->removes))
		return false;
	present = read_topic(n, topic);
	d->missing = subtract(saved, present);
	if (topic->removes)
		d->extra = subtract(present, saved);
	items_free(&present);
	return d->missing.len || d->extra.len;
}

static void free_difference(struct difference *d)
{
	items_free(&d->missing);
	items_free(&d->extra);
}

static void begin_request(struct network *n, const struct nlmsghdr *object, uint16_t type,
			  uint16_t flags)
{
	struct nlmsghdr *request = netlink_begin(&n->nl, type, flags, n->topic->header_len);
	const struct nlattr *attr;

	memcpy(mnl_nlmsg_get_payload(request), mnl_nlmsg_get_payload(object), n->topic->header_len);
	mnl_attr_for_each(attr, object, n->topic->header_len)
		if (attr->nla_type != ATTR_NOTE)
			copy_attr(request, attr);
}

int reject_request(struct network *n, const char *text)
{
	free(n->nl.complaint);
	n->nl.complaint = format("%s", text);
	return -1;
}

static int add_object(struct network *n, const struct nlmsghdr *object)
{
	begin_request(n, object, object->nlmsg_type, n->topic->flags);
	return n->topic->add ? n->topic->add(n, object) : netlink_call(&n->nl, NULL, 0);
}

static int remove_object(struct network *n, const struct nlmsghdr *object)
{
	begin_request(n, object, object->nlmsg_type + RTM_DELLINK - RTM_NEWLINK, 0);
	return netlink_call(&n->nl, NULL, 0);
}

/* If there is a way to @retry, it is taken, to hear the kernel's reason. */
static void report(struct network *n, struct items objects, const char *problem,
		   int (*retry)(struct network *n, const struct nlmsghdr *object))
{
	int count = 0;

	items_for_each(item, objects) {
		char *what __autofree = n->topic->describe(n, request_of(item));

		if (++count == MAX_REPORTS) {
			network_fail(n, "more %s differ", n->topic->name);
			return;
		}
		if (retry && retry(n, request_of(item)))
			network_fail(n, "%s %s: %s", what, problem, n->nl.complaint);
		else
			network_fail(n, "%s %s", what, problem);
	}
}

void reconcile(struct network *n, const struct topic *topic)
{
	struct difference d;

	for (int round = 0; differs(n, topic, &d); round++) {
		if (round == MAX_ROUNDS) {
			report(n, d.missing, "cannot be made as it was", add_object);
			report(n, d.extra, "cannot be removed", remove_object);
		} else {
			items_for_each(item, d.extra)
				remove_object(n, request_of(item));
			items_for_each(item, d.missing)
				add_object(n, request_of(item));
		}
		free_difference(&d);
		if (round == MAX_ROUNDS || topic->optional)
			return;
	}
}

void verify(struct network *n, const struct topic *topic)
{
	struct difference d;

	if (!differs(n, topic, &d))
		return;
	report(n, d.missing, "is missing or has changed", NULL);
	report(n, d.extra, "has appeared", NULL);
	free_difference(&d);
}

uint32_t time_left(const struct network *n, uint32_t seconds)
{
	uint32_t passed = (monotonic_us() - n->r->saved_us) / 1000000;

	return seconds == UINT32_MAX ? seconds : seconds - MIN(seconds, passed);
}

uint32_t time_to_live(const struct network *n, uint32_t seconds)
{
	uint32_t least = n->r->rehearsal ? 3600 : GRACE_SECONDS;

	return MAX(time_left(n, seconds), least);
}
