// SPDX-License-Identifier: GPL-2.0
/*
 * Qdiscs and their classes. Those with the handle 0 are the kernel's own, and cannot have been
 * changed, so only their kind is saved. Filters are refused.
 */
#include <string.h>

#include "machine/network/network.h"

#include <linux/gen_stats.h>
#include <linux/pkt_sched.h>

/* These are newer than Linux 6.1. */
#define TCA_NETEM_PRNG_SEED	14
#define TCA_FQ_PRIOMAP		16
#define TCA_FQ_WEIGHTS		17

static const struct attr_rule common_schema[NR_ATTRS] = {
	KEEP(TCA_KIND), FIXED(TCA_STAB, ABSENT), FIXED(TCA_INGRESS_BLOCK, 0),
	FIXED(TCA_EGRESS_BLOCK, 0), DROP(TCA_OPTIONS), DROP(TCA_STATS), DROP(TCA_XSTATS),
	DROP(TCA_STATS2), DROP(TCA_PAD), DROP(TCA_HW_OFFLOAD),
};

static const struct attr_rule fq_codel_schema[NR_ATTRS] = {
	KEEP(TCA_FQ_CODEL_TARGET ... TCA_FQ_CODEL_CE_THRESHOLD_MASK),
};

static const struct attr_rule fq_schema[NR_ATTRS] = {
	KEEP(TCA_FQ_PLIMIT ... TCA_FQ_HORIZON_DROP), FIXED(TCA_FQ_PRIOMAP, ABSENT),
	FIXED(TCA_FQ_WEIGHTS, ABSENT),
};

static const struct attr_rule htb_schema[NR_ATTRS] = {
	KEEP(TCA_HTB_PARMS), KEEP(TCA_HTB_INIT), KEEP(TCA_HTB_DIRECT_QLEN), KEEP(TCA_HTB_RATE64),
	KEEP(TCA_HTB_CEIL64), FIXED(TCA_HTB_OFFLOAD, ABSENT), DROP(TCA_HTB_PAD),
};

static const struct attr_rule netem_schema[NR_ATTRS] = {
	KEEP(TCA_NETEM_CORR), KEEP(TCA_NETEM_REORDER), KEEP(TCA_NETEM_CORRUPT),
	KEEP(TCA_NETEM_LOSS), KEEP(TCA_NETEM_RATE), KEEP(TCA_NETEM_ECN), KEEP(TCA_NETEM_RATE64),
	KEEP(TCA_NETEM_LATENCY64),
	/* A dump does not show which distribution these use. */
	FIXED(TCA_NETEM_JITTER64, 0), FIXED(TCA_NETEM_SLOT, ABSENT),
	DROP(TCA_NETEM_PAD), DROP(TCA_NETEM_PRNG_SEED),
};

static const struct attr_rule tbf_schema[NR_ATTRS] = {
	KEEP(TCA_TBF_PARMS), KEEP(TCA_TBF_RATE64), KEEP(TCA_TBF_PRATE64), DROP(TCA_TBF_PAD),
};

/* The kernel rounds these times down twice, so each update would take a microsecond off. */
static bool adjust_fq_codel(struct nlattr *option)
{
	if (option->nla_type == TCA_FQ_CODEL_TARGET || option->nla_type == TCA_FQ_CODEL_INTERVAL ||
	    option->nla_type == TCA_FQ_CODEL_CE_THRESHOLD)
		++*(uint32_t *)mnl_attr_get_payload(option);
	return true;
}

static bool has_payload(const struct nlattr *attr, const void *payload, size_t len)
{
	return mnl_attr_get_payload_len(attr) == len &&
	       !memcmp(mnl_attr_get_payload(attr), payload, len);
}

static bool adjust_fq(struct nlattr *option)
{
	static const struct tc_prio_qopt usual_bands = {
		3, { 1, 2, 2, 2, 1, 2, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1 },
	};
	static const int32_t usual_weights[] = { 9 << 16, 3 << 16, 1 << 16 };

	if (option->nla_type == TCA_FQ_PRIOMAP)
		return !has_payload(option, &usual_bands, sizeof(usual_bands));
	if (option->nla_type == TCA_FQ_WEIGHTS)
		return !has_payload(option, usual_weights, sizeof(usual_weights));
	return true;
}

static bool adjust_htb(struct nlattr *option)
{
	struct tc_htb_glob *qdisc = mnl_attr_get_payload(option);
	struct tc_htb_opt *class = mnl_attr_get_payload(option);

	if (option->nla_type == TCA_HTB_INIT) {
		qdisc->version = TC_HTB_PROTOVER;
		qdisc->direct_pkts = 0;
	} else if (option->nla_type == TCA_HTB_PARMS) {
		class->level = 0;
	}
	return true;
}

/**
 * struct qdisc_kind - kinds of qdisc that are carried
 * @names: Their names.
 * @schema: The rules for their options. Without any, the options are copied whole.
 * @header_len: The length of the struct that precedes the attributes.
 * @adjust: Turns an option from a dump into one for a request. Returns false to drop it.
 */
static const struct qdisc_kind {
	const char *names;
	const struct attr_rule *schema;
	size_t header_len;
	bool (*adjust)(struct nlattr *option);
} kinds[] = {
	{ "bfifo clsact ingress mq noqueue pfifo pfifo_fast pfifo_head_drop prio", NULL, 0, NULL },
	{ "fq", fq_schema, 0, adjust_fq },
	{ "fq_codel", fq_codel_schema, 0, adjust_fq_codel },
	{ "htb", htb_schema, 0, adjust_htb },
	{ "netem", netem_schema, sizeof(struct tc_netem_qopt), NULL },
	{ "tbf", tbf_schema, 0, NULL },
};

static const char *kind_of(const struct nlmsghdr *message)
{
	return mnl_attr_get_str(message_attr(message, sizeof(struct tcmsg), TCA_KIND));
}

static char *describe_qdisc(struct network *n, const struct nlmsghdr *message)
{
	const struct tcmsg *header = mnl_nlmsg_get_payload(message);
	const char *link = link_name(n, header->tcm_ifindex);
	uint32_t major = TC_H_MAJ(header->tcm_handle) >> 16;

	if (message->nlmsg_type == RTM_NEWQDISC)
		return format("the %s qdisc %x: on %s", kind_of(message), major, link);
	return format("the class %x:%x on %s", major, TC_H_MIN(header->tcm_handle), link);
}

static void copy_options(struct network *n, const struct qdisc_kind *kind,
			 const struct nlattr *options)
{
	struct nlmsghdr *request = &n->draft->request;
	struct nlattr *nest = mnl_attr_nest_start(request, TCA_OPTIONS), *attr;
	char *payload = mnl_attr_get_payload(options);

	memcpy(mnl_nlmsg_put_extra_header(request, kind->header_len), payload, kind->header_len);
	mnl_attr_for_each_payload((void *)(payload + kind->header_len),
				  mnl_attr_get_payload_len(options) - kind->header_len)
		if ((!kind->adjust || kind->adjust(attr)) && judge_attr(n, kind->schema, attr))
			copy_attr(request, attr);
	mnl_attr_nest_end(request, nest);
}

static void distil_qdisc(struct network *n, const struct nlmsghdr *dumped)
{
	struct tcmsg header = *(struct tcmsg *)mnl_nlmsg_get_payload(dumped);
	const struct nlattr *options = message_attr(dumped, sizeof(header), TCA_OPTIONS);
	const struct qdisc_kind *kind = kinds;
	struct nlmsghdr *request;

	while (!matches_any_of(kind->names, kind_of(dumped))) {
		if (++kind == kinds + ARRAY_SIZE(kinds)) {
			refuse_object(n, "is of a kind that cannot be carried");
			return;
		}
	}
	if (nested_attr(message_attr(dumped, sizeof(header), TCA_STATS2), TCA_STATS_RATE_EST))
		refuse_object(n, "has a rate estimator, which cannot be carried. Create it without");
	header.tcm_info = 0;
	request = begin_object(n, &header);
	request->nlmsg_type = dumped->nlmsg_type;
	copy_kept_attrs(n, common_schema);
	if (options && kind->schema)
		copy_options(n, kind, options);
	else
		copy_attr(request, options);
	keep_object(n, 0);
}

static struct items dump_below(struct network *n, uint16_t type, int index, uint32_t parent)
{
	struct tcmsg *header = begin_dump(n, type);

	header->tcm_ifindex = index;
	header->tcm_parent = parent;
	return finish_dump(n);
}

static void refuse_filters(struct network *n, int index, uint32_t parent)
{
	struct items filters = n->s ? dump_below(n, RTM_GETTFILTER, index, parent) :
				      (struct items){};

	if (filters.len)
		network_fail(n, "the link %s has tc filters, which cannot be carried",
			     link_name(n, index));
	items_free(&filters);
}

static void read_classes(struct network *n, const struct tcmsg *qdisc)
{
	struct items classes = dump_below(n, RTM_GETTCLASS, qdisc->tcm_ifindex, qdisc->tcm_handle);

	items_for_each(item, classes) {
		const struct tcmsg *class = mnl_nlmsg_get_payload(message_of(item));

		distil_message(n, message_of(item));
		refuse_filters(n, class->tcm_ifindex, class->tcm_handle);
	}
	items_free(&classes);
}

/* The kernel chooses mq and noqueue by the link, and all others by a sysctl. */
static void save_default(struct network *n, const struct nlmsghdr *dumped, int *last_index)
{
	const struct tcmsg *header = mnl_nlmsg_get_payload(dumped);
	struct default_qdisc qdisc = { .index = header->tcm_ifindex };

	if (!n->s || qdisc.index == *last_index || matches_any_of("mq noqueue", kind_of(dumped)))
		return;
	*last_index = qdisc.index;
	snprintf(qdisc.kind, sizeof(qdisc.kind), "%s", kind_of(dumped));
	items_add(&n->s->items, ITEM_DEFAULT_QDISC, &qdisc, sizeof(qdisc));
}

static void read_qdiscs(struct network *n)
{
	struct items dump = dump_below(n, RTM_GETQDISC, 0, 0);
	int last_index = 0;

	items_for_each(item, dump) {
		const struct nlmsghdr *dumped = message_of(item);
		const struct tcmsg *header = mnl_nlmsg_get_payload(dumped);
		int index = header->tcm_ifindex;

		if (!find_link(n, index))
			continue;
		if (header->tcm_handle)
			distil_message(n, dumped);
		else
			save_default(n, dumped, &last_index);
		if (!strcmp(kind_of(dumped), "htb"))
			read_classes(n, header);

		if (header->tcm_parent == TC_H_INGRESS) {
			refuse_filters(n, index, TC_H_MAKE(TC_H_CLSACT, TC_H_MIN_INGRESS));
			refuse_filters(n, index, TC_H_MAKE(TC_H_CLSACT, TC_H_MIN_EGRESS));
		} else if (header->tcm_handle || header->tcm_parent == TC_H_ROOT) {
			refuse_filters(n, index, header->tcm_handle);
		}
	}
	items_free(&dump);
}

/* An mq gives each queue a default qdisc. */
static int add_qdisc(struct network *n, const struct nlmsghdr *saved)
{
	const struct tcmsg *header = mnl_nlmsg_get_payload(saved);

	return call_with_default_qdisc(n, header->tcm_ifindex);
}

const struct topic qdiscs = {
	.name = "qdiscs",
	.type = RTM_NEWQDISC,
	.header_len = sizeof(struct tcmsg),
	.flags = NLM_F_CREATE | NLM_F_EXCL,
	.read = read_qdiscs,
	.distil = distil_qdisc,
	.describe = describe_qdisc,
	.add = add_qdisc,
};
