// SPDX-License-Identifier: GPL-2.0
/*
 * Works out what listeners on NETLINK_ROUTE have missed during an update: the changes
 * to links, addresses, routes and the like.
 *
 * The image has a dump for each group that has a listener, in each network namespace. The
 * next kernel compares that with a dump of its own, and turns the differences into the
 * messages that would have been sent. Reporting ENOBUFS would be simpler, but some programs
 * stop listening after that error.
 */
#include <linux/bsearch.h>
#include <linux/fib_rules.h>
#include <linux/if_bridge.h>
#include <linux/netconf.h>
#include <linux/nexthop.h>
#include <linux/rtnetlink.h>
#include <linux/siphash.h>
#include <linux/sizes.h>
#include <linux/sort.h>
#include <linux/xarray.h>
#include <net/netlink.h>
#include <ksu/compat/core.h>
#include <ksu/engine/feature.h>
#include <ksu/kinds/net_ns.h>
#include <ksu/kinds/netlink.h>
#include <ksu/kinds/socket.h>
#include <ksu/schema/netlink.h>

#define DUMP_BUFFER	SZ_32K
/*
 * The most messages for one topic. They are not charged to a socket's buffer, so
 * nothing else limits them. With more changes, it is quicker for a listener to read
 * the state afresh.
 */
#define MAX_CHANGES	4096

/* Selects a part of a message, with one bit for each byte of its header and each attribute type. */
struct part {
	u32 header;
	u64 attributes;
};

/*
 * Says how to compare the messages of one type. @key identifies an object, and @value
 * is the part of the object that may change. Both leave out counters, timers, and what
 * only some kernels report. If there is no @key, the whole message identifies the
 * object.
 */
struct layout {
	size_t header_size;
	struct part key, value;
};

#define FIELD(type, name) GENMASK(offsetofend(struct type, name) - 1, offsetof(struct type, name))

static const struct layout link_layout = {
	.header_size = sizeof(struct ifinfomsg),
	.key.header = FIELD(ifinfomsg, ifi_index),
	.value.header = FIELD(ifinfomsg, ifi_type) | FIELD(ifinfomsg, ifi_flags),
	.value.attributes = BIT(IFLA_ADDRESS) | BIT(IFLA_BROADCAST) | BIT(IFLA_GROUP) |
			    BIT(IFLA_IFALIAS) | BIT(IFLA_IFNAME) | BIT(IFLA_LINK) |
			    BIT(IFLA_LINKMODE) | BIT(IFLA_MASTER) | BIT(IFLA_MTU) |
			    BIT(IFLA_OPERSTATE) | BIT(IFLA_TXQLEN),
};

static const struct layout address_layout = {
	.header_size = sizeof(struct ifaddrmsg),
	.key.header = FIELD(ifaddrmsg, ifa_prefixlen) | FIELD(ifaddrmsg, ifa_index),
	.key.attributes = BIT(IFA_ADDRESS) | BIT(IFA_LOCAL),
	.value.header = FIELD(ifaddrmsg, ifa_scope),
	.value.attributes = BIT(IFA_BROADCAST) | BIT(IFA_FLAGS) | BIT(IFA_LABEL) |
			    BIT(IFA_RT_PRIORITY),
};

static const struct layout route_layout = {
	.header_size = sizeof(struct rtmsg),
	.key.header = GENMASK(offsetof(struct rtmsg, rtm_flags) - 1, 0),
	.key.attributes = BIT(RTA_DST) | BIT(RTA_GATEWAY) | BIT(RTA_IIF) | BIT(RTA_MULTIPATH) |
			  BIT(RTA_NEWDST) | BIT(RTA_NH_ID) | BIT(RTA_OIF) | BIT(RTA_PREFSRC) |
			  BIT(RTA_PRIORITY) | BIT(RTA_SRC) | BIT(RTA_TABLE) | BIT(RTA_VIA),
	.value.attributes = BIT(RTA_ENCAP) | BIT(RTA_FLOW) | BIT(RTA_METRICS) | BIT(RTA_PREF),
};

static const struct layout nexthop_layout = {
	.header_size = sizeof(struct nhmsg),
	.key.attributes = BIT(NHA_ID),
	.value.attributes = BIT(NHA_BLACKHOLE) | BIT(NHA_ENCAP) | BIT(NHA_GATEWAY) |
			    BIT(NHA_GROUP) | BIT(NHA_OIF),
};

static const struct layout neighbour_layout = {
	.header_size = sizeof(struct ndmsg),
	.key.header = FIELD(ndmsg, ndm_family) | FIELD(ndmsg, ndm_ifindex),
	.key.attributes = BIT(NDA_DST),
	.value.header = FIELD(ndmsg, ndm_state) | FIELD(ndmsg, ndm_flags),
	.value.attributes = BIT(NDA_LLADDR),
};

static const struct layout forwarding_layout = {
	.header_size = sizeof(struct ndmsg),
	.key.header = FIELD(ndmsg, ndm_ifindex) | FIELD(ndmsg, ndm_flags),
	.key.attributes = BIT(NDA_DST) | BIT(NDA_LLADDR) | BIT(NDA_VLAN),
	.value.attributes = BIT(NDA_MASTER),
};

static const struct layout netconf_layout = {
	.header_size = sizeof(struct netconfmsg),
	.key.attributes = BIT(NETCONFA_IFINDEX),
	.value.attributes = GENMASK(NETCONFA_BC_FORWARDING, NETCONFA_FORWARDING),
};

static const struct layout qdisc_layout = {
	.header_size = sizeof(struct tcmsg),
	.key.header = FIELD(tcmsg, tcm_ifindex) | FIELD(tcmsg, tcm_handle) |
		      FIELD(tcmsg, tcm_parent),
	.key.attributes = BIT(TCA_KIND),
};

static const struct layout rule_layout = { sizeof(struct fib_rule_hdr) };
static const struct layout nsid_layout = { sizeof(struct rtgenmsg) };
static const struct layout mdb_layout = { sizeof(struct br_port_msg) };
static const struct layout vlan_layout = { sizeof(struct br_vlan_msg) };
static const struct layout tunnel_layout = { sizeof(struct tunnel_msg) };

/*
 * A topic is one dump, and the group that reports on the objects in it. Each topic
 * comes after those that its objects depend on. The groups that are not listed report
 * on no lasting state.
 */
static const struct topic {
	u8 group, family;
	u16 request;
	const struct layout *layout;
} topics[] = {
	{ RTNLGRP_NSID, AF_UNSPEC, RTM_GETNSID, &nsid_layout },
	{ RTNLGRP_LINK, AF_UNSPEC, RTM_GETLINK, &link_layout },
	{ RTNLGRP_IPV6_IFINFO, AF_INET6, RTM_GETLINK, &link_layout },
	{ RTNLGRP_IPV4_NETCONF, AF_INET, RTM_GETNETCONF, &netconf_layout },
	{ RTNLGRP_IPV6_NETCONF, AF_INET6, RTM_GETNETCONF, &netconf_layout },
	{ RTNLGRP_MPLS_NETCONF, AF_MPLS, RTM_GETNETCONF, &netconf_layout },
	{ RTNLGRP_TC, AF_UNSPEC, RTM_GETQDISC, &qdisc_layout },
	{ RTNLGRP_BRVLAN, AF_BRIDGE, RTM_GETVLAN, &vlan_layout },
	{ RTNLGRP_MDB, AF_BRIDGE, RTM_GETMDB, &mdb_layout },
	{ RTNLGRP_TUNNEL, AF_BRIDGE, RTM_GETTUNNEL, &tunnel_layout },
	{ RTNLGRP_IPV4_IFADDR, AF_INET, RTM_GETADDR, &address_layout },
	{ RTNLGRP_IPV6_IFADDR, AF_INET6, RTM_GETADDR, &address_layout },
	{ RTNLGRP_MCTP_IFADDR, AF_MCTP, RTM_GETADDR, &address_layout },
	{ RTNLGRP_PHONET_IFADDR, AF_PHONET, RTM_GETADDR, &address_layout },
	{ RTNLGRP_NEIGH, AF_UNSPEC, RTM_GETNEIGH, &neighbour_layout },
	{ RTNLGRP_NEIGH, AF_BRIDGE, RTM_GETNEIGH, &forwarding_layout },
	{ RTNLGRP_NEXTHOP, AF_UNSPEC, RTM_GETNEXTHOP, &nexthop_layout },
	{ RTNLGRP_IPV4_ROUTE, AF_INET, RTM_GETROUTE, &route_layout },
	{ RTNLGRP_IPV6_ROUTE, AF_INET6, RTM_GETROUTE, &route_layout },
	{ RTNLGRP_IPV4_MROUTE, RTNL_FAMILY_IPMR, RTM_GETROUTE, &route_layout },
	{ RTNLGRP_IPV6_MROUTE, RTNL_FAMILY_IP6MR, RTM_GETROUTE, &route_layout },
	{ RTNLGRP_MPLS_ROUTE, AF_MPLS, RTM_GETROUTE, &route_layout },
	{ RTNLGRP_PHONET_ROUTE, AF_PHONET, RTM_GETROUTE, &route_layout },
	{ RTNLGRP_IPV4_RULE, AF_INET, RTM_GETRULE, &rule_layout },
	{ RTNLGRP_IPV6_RULE, AF_INET6, RTM_GETRULE, &rule_layout },
};

/* The types of messages come in fours: new, delete, get and set. */
#define TYPE_NEW(topic)		((topic)->request - (RTM_GETLINK - RTM_NEWLINK))
#define TYPE_DELETE(topic)	((topic)->request - (RTM_GETLINK - RTM_DELLINK))

typedef int (*visit_t)(const struct nlmsghdr *message, void *data);

static u64 group_bit(const struct topic *topic)
{
	return BIT_ULL(topic->group - 1);
}

/* A kernel that lacks the requested family dumps all other families instead. Skip those. */
static bool is_on_topic(const struct topic *topic, const struct nlmsghdr *message)
{
	const struct rtgenmsg *header = nlmsg_data(message);

	if (nlmsg_len(message) < NLMSG_ALIGN(topic->layout->header_size))
		return false;
	return !topic->family || !header->rtgen_family || header->rtgen_family == topic->family;
}

/* The request is strict, because any other dump of routes includes the cached routes. */
static int request_dump(struct socket *sock, const struct topic *topic, struct nlmsghdr *request)
{
	struct kvec vec = { request, NLMSG_SPACE(topic->layout->header_size) };
	struct rtgenmsg *header = nlmsg_data(request);
	struct msghdr msg = {};
	int on = 1, err;

	memset(request, 0, vec.iov_len);
	request->nlmsg_len = vec.iov_len;
	request->nlmsg_type = topic->request;
	request->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
	header->rtgen_family = topic->family;
	err = sock->ops->setsockopt(sock, SOL_NETLINK, NETLINK_GET_STRICT_CHK, KERNEL_SOCKPTR(&on),
				    sizeof(on));
	if (err)
		return err;
	return min(kernel_sendmsg(sock, &msg, &vec, 1, vec.iov_len), 0);
}

/* Reads one part of a dump. Returns 0 if more follow, 1 at the end, or an errno. */
static int read_dump(struct socket *sock, const struct topic *topic, void *buf, visit_t visit,
		     void *data)
{
	struct kvec vec = { buf, DUMP_BUFFER };
	struct nlmsghdr *message;
	struct msghdr msg = {};
	int left, err, len = kernel_recvmsg(sock, &msg, &vec, 1, vec.iov_len, MSG_DONTWAIT);

	if (len <= 0 || msg.msg_flags & MSG_TRUNC)
		return len < 0 ? len : -EMSGSIZE;
	nlmsg_for_each_msg(message, buf, len, left) {
		if (message->nlmsg_flags & NLM_F_DUMP_INTR)
			return -EAGAIN;
		if (message->nlmsg_type == NLMSG_DONE || message->nlmsg_type == NLMSG_ERROR) {
			err = *(int *)nlmsg_data(message);
			/* If the kernel does not support such objects, the dump is empty. */
			return err < 0 && err != -EOPNOTSUPP ? err : 1;
		}
		err = is_on_topic(topic, message) ? visit(message, data) : 0;
		if (err)
			return err;
	}
	cond_resched();
	return 0;
}

static int dump(struct net *net, const struct topic *topic, visit_t visit, void *data)
{
	void *buf __free(kvfree) = kvmalloc(DUMP_BUFFER, GFP_KERNEL);
	struct socket *sock;
	int err;

	if (!buf)
		return -ENOMEM;
	err = sock_create_kern(net, AF_NETLINK, SOCK_RAW, NETLINK_ROUTE, &sock);
	if (err)
		return err;
	err = request_dump(sock, topic, buf);
	while (!err)
		err = read_dump(sock, topic, buf, visit, data);
	sock_release(sock);
	return min(err, 0);
}

struct saving {
	struct ksu_save *s;
	struct ksu_rtnl_state_rec rec;
};

static int save_message(const struct nlmsghdr *message, void *data)
{
	struct saving *saving = data;

	ksu_blob_append(saving->s, &saving->rec.messages, message, NLMSG_ALIGN(message->nlmsg_len));
	return saving->rec.messages.len > INT_MAX ? -EFBIG : 0;
}

/* Maps the inode number of each namespace to the groups that have been saved. */
DEFINE_KSU_SAVE_XARRAY(saved_groups);

/* A dump that fails is left out of the image. Its listeners then get ENOBUFS after the restore. */
void ksu_rtnl_save(struct ksu_save *s, struct net *net, u64 groups)
{
	u64 saved = xa_to_value(xa_load(saved_groups(s), net->ns.inum));
	void *all = xa_mk_value(saved | groups);

	groups &= ~saved;
	if (!groups || !ksu_target_has(s, "rtnl_state") ||
	    ksu_refuse_error(s, xa_err(xa_store(saved_groups(s), net->ns.inum, all, GFP_KERNEL)),
			     "save what a netlink socket watches"))
		return;
	for (const struct topic *topic = topics; topic < topics + ARRAY_SIZE(topics); topic++) {
		struct saving saving = { s, { .group = topic->group, .family = topic->family } };

		if (groups & group_bit(topic) && !dump(net, topic, save_message, &saving))
			ksu_net_ns_save_for(s, net, ksu_emit(s, rtnl_state, 0, 0, &saving.rec));
	}
}

static const char *state_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	return ksu_rec(obj, rtnl_state)->messages.len > INT_MAX ? "it is too long" : NULL;
}

static u64 hash_part(const struct layout *layout, const struct part *part,
		     const struct nlmsghdr *message)
{
	static const siphash_key_t key;
	const u8 *header = nlmsg_data(message);
	const struct nlattr *attribute;
	u64 hash = 0;
	int left;

	if (!layout->key.header && !layout->key.attributes)
		return siphash(header, nlmsg_len(message), &key);

	for (u32 i = 0; i < layout->header_size; i++)
		if (part->header & BIT(i))
			hash += siphash_2u32(i, header[i], &key);
	nlmsg_for_each_attr(attribute, message, layout->header_size, left)
		if (nla_type(attribute) < BITS_PER_TYPE(part->attributes) &&
		    part->attributes & BIT_ULL(nla_type(attribute)))
			hash += siphash(attribute, attribute->nla_len, &key);
	return hash;
}

/* An object in the saved dump. @remains is set if the new dump has it too. */
struct known {
	u64 key;
	const struct nlmsghdr *message;
	bool remains;
};

/* The comparison of one topic. @known is sorted by key, and the queues collect the messages. */
struct comparison {
	struct net *net;
	const struct topic *topic;
	struct known *known;
	size_t nr_known;
	struct sk_buff_head deleted, updated;
};

static int compare_keys(const void *a, const void *b)
{
	const struct known *first = a, *second = b;

	return (first->key > second->key) - (first->key < second->key);
}

/* Fills in @c->known from the saved @messages. If that array is NULL, it only counts them. */
static void list_known(struct comparison *c, const struct ksu_blob *messages)
{
	const struct layout *layout = c->topic->layout;
	const struct nlmsghdr *message;
	int left;

	c->nr_known = 0;
	nlmsg_for_each_msg(message, messages->data, messages->len, left) {
		if (!is_on_topic(c->topic, message))
			continue;
		if (c->known) {
			c->known[c->nr_known].key = hash_part(layout, &layout->key, message);
			c->known[c->nr_known].message = message;
		}
		c->nr_known++;
	}
}

static struct known *find_known(const struct comparison *c, u64 key)
{
	return bsearch(&(struct known){ .key = key }, c->known, c->nr_known, sizeof(*c->known),
		       compare_keys);
}

static int add_change(struct comparison *c, struct sk_buff_head *queue, u16 type,
		      const struct nlmsghdr *message)
{
	struct sk_buff *skb;

	if (skb_queue_len(&c->deleted) + skb_queue_len(&c->updated) == MAX_CHANGES)
		return -ENOBUFS;
	skb = nlmsg_new(nlmsg_len(message), GFP_KERNEL | __GFP_NOWARN);
	if (!skb)
		return -ENOMEM;
	memcpy(nlmsg_data(__nlmsg_put(skb, 0, 0, type, nlmsg_len(message), 0)), nlmsg_data(message),
	       nlmsg_len(message));
	NETLINK_CB(skb).dst_group = c->topic->group;
	__skb_queue_tail(queue, skb);
	return 0;
}

static int compare_message(const struct nlmsghdr *message, void *data)
{
	struct comparison *c = data;
	const struct layout *layout = c->topic->layout;
	struct known *known = find_known(c, hash_part(layout, &layout->key, message));

	if (known) {
		known->remains = true;
		if (hash_part(layout, &layout->value, known->message) ==
		    hash_part(layout, &layout->value, message))
			return 0;
	}
	return add_change(c, &c->updated, TYPE_NEW(c->topic), message);
}

static int find_changes(struct comparison *c, const struct ksu_blob *messages)
{
	int err;

	list_known(c, messages);
	c->known = kvcalloc(c->nr_known, sizeof(*c->known), GFP_KERNEL | __GFP_NOWARN);
	if (!c->known)
		return -ENOMEM;
	list_known(c, messages);
	sort(c->known, c->nr_known, sizeof(*c->known), compare_keys, NULL);

	err = dump(c->net, c->topic, compare_message, c);
	/* If several objects have one key, only the one that find_known() returns is marked. */
	for (size_t i = 0; i < c->nr_known && !err; i++)
		if (!find_known(c, c->known[i].key)->remains)
			err = add_change(c, &c->deleted, TYPE_DELETE(c->topic),
					 c->known[i].message);
	kvfree(c->known);
	return err;
}

/*
 * Deletions go to the front of @changes, and the other messages to its end. That way a
 * route is deleted before its address, and added after it.
 */
static int compare_topic(struct net *net, const struct topic *topic,
			 const struct ksu_blob *messages, struct sk_buff_head *changes)
{
	struct comparison c = { .net = net, .topic = topic };
	int err;

	__skb_queue_head_init(&c.deleted);
	__skb_queue_head_init(&c.updated);
	err = find_changes(&c, messages);
	if (!err) {
		skb_queue_splice_init(&c.deleted, changes);
		skb_queue_splice_tail_init(&c.updated, changes);
	}
	__skb_queue_purge(&c.deleted);
	__skb_queue_purge(&c.updated);
	return err;
}

/* The saved dumps of one namespace, by topic. The rest is the result of their comparison. */
struct watch {
	const struct ksu_blob *dumps[ARRAY_SIZE(topics)];
	bool compared;
	u64 unknown;
	struct sk_buff_head changes;
};

/* Maps the inode number of each namespace that has a listener to its struct watch. */
DEFINE_KSU_RESTORE_XARRAY(watches);

static struct watch *get_watch(struct ksu_restore *r, const struct net *net)
{
	struct watch *watch = xa_load(watches(r), net->ns.inum);

	if (watch)
		return watch;
	watch = kzalloc(sizeof(*watch), GFP_KERNEL);
	if (!watch || xa_insert(watches(r), net->ns.inum, watch, GFP_KERNEL)) {
		kfree(watch);
		return NULL;
	}
	__skb_queue_head_init(&watch->changes);
	return watch;
}

static int state_link(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_rtnl_state_rec *rec = ksu_rec(obj, rtnl_state);
	struct net *net = ksu_net_ns_of(r, obj);
	struct watch *watch = IS_ERR(net) ? NULL : get_watch(r, net);

	if (!watch)
		return PTR_ERR_OR_ZERO(net) ?: -ENOMEM;
	for (unsigned int i = 0; i < ARRAY_SIZE(topics); i++)
		if (topics[i].group == rec->group && topics[i].family == rec->family)
			watch->dumps[i] = &rec->messages;
	return 0;
}

struct sk_buff_head *ksu_rtnl_compare(struct ksu_restore *r, struct net *net, u64 *unknown)
{
	struct watch *watch = xa_load(watches(r), net->ns.inum);

	if (watch && watch->compared) {
		*unknown = watch->unknown;
		return &watch->changes;
	}
	*unknown = 0;
	for (unsigned int i = 0; i < ARRAY_SIZE(topics); i++)
		if (!watch || !watch->dumps[i] ||
		    compare_topic(net, &topics[i], watch->dumps[i], &watch->changes))
			*unknown |= group_bit(&topics[i]);
	if (!watch)
		return NULL;
	watch->compared = true;
	watch->unknown = *unknown;
	return &watch->changes;
}

static void free_watches(struct ksu_restore *r)
{
	struct watch *watch;
	unsigned long index;

	xa_for_each(watches(r), index, watch) {
		__skb_queue_purge(&watch->changes);
		kfree(watch);
	}
}

static const struct ksu_kind state_kind = {
	.stage		= KSU_STAGE_CONNECTIONS,
	.validate	= state_validate,
	.link		= state_link,
	.cleanup	= free_watches,
};

ksu_register_kind(rtnl_state, state_kind);
