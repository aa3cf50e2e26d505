/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The links of each network namespace, and all that is configured on them.
 *
 * Links are put in place first. Everything else is an object of some topic, such as a route
 * or one setting of a link, and is saved as the request that creates it. A replay reads the
 * topic in the same way, and sends requests until the two readings agree. So it leaves alone
 * what the kernel has made by itself, and removes what the admin had removed.
 */
#ifndef KSU_NETWORK_H
#define KSU_NETWORK_H

#include <net/if.h>
#include <netinet/in.h>
#include <linux/if.h>
#include <linux/rtnetlink.h>

#include "machine/kmod.h"
#include "machine/machine.h"
#include "machine/netlink.h"

/* The items that follow ITEM_LINK each begin with the index of their link. */
enum network_item {
	ITEM_PEER_IDS,
	ITEM_LINK,
	ITEM_NIC,
	ITEM_DEFAULT_QDISC,
	ITEM_ETHTOOL_FLAGS,
	ITEM_ETHTOOL_PARAMETERS,
	ITEM_TUNABLE,
	ITEM_NETLINK_OPTION,
	ITEM_ETHTOOL_MODES,
	ITEM_RSS_TABLE,
	ITEM_RSS_KEY,
	ITEM_QUEUE_COALESCING,
	ITEM_TIMESTAMPING,
	ITEM_FIRST_TOPIC,
};

/* @place is the device's path in sysfs, less the numbers that depend on the order of probing. */
struct nic {
	int index;
	char place[256];
	char modalias[256];
};

struct default_qdisc {
	int index;
	char kind[IFNAMSIZ];
};

/**
 * struct link - a link, as one message has described it
 * @message: That message.
 * @network: The namespace that it was saved in. It is NULL unless the link is in &network.links.
 * @index: Its index.
 * @flags: Its flags.
 * @name: Its name.
 * @kind: Its kind, which is empty for a NIC and for the loopback link.
 * @data: The attributes of that kind, or NULL.
 * @nic: In a replay, how to find the NIC. It is NULL for other links.
 * @default_qdisc: In a replay, the kind of qdisc that the kernel had given it, or NULL.
 * @unrouted: In a save, the number of its usable IPv6 addresses that lack their local route.
 * @found: The NIC has appeared in the next kernel.
 * @placed: The replay has given it its index and name.
 */
struct link {
	const struct nlmsghdr *message;
	struct network *network;
	int index;
	unsigned int flags;
	const char *name;
	const char *kind;
	const struct nlattr *data;
	const struct nic *nic;
	const char *default_qdisc;
	int unrouted;
	bool found, placed;
};

/* Two objects with the same @digest are the same, but for their timers. */
struct object {
	uint64_t digest;
	struct nlmsghdr request;
};

/**
 * struct network - a save, or one step of a replay, in one namespace
 * @s: The save, or NULL.
 * @r: The replay, or NULL.
 * @ns: The namespace.
 * @all: In a replay, an array with one for each of &machine_replay.namespaces.
 * @is_open: It has its sockets, and takes part in the step.
 * @expects_change: The save has seen a link that is about to be deleted.
 * @saved: In a replay, the items of the save.
 * @nl: A socket for NETLINK_ROUTE.
 * @generic: One for NETLINK_GENERIC.
 * @families: The families of that, once find_family() has read them.
 * @links: The links that are carried, as they were saved, sorted by index.
 * @nr_links: Their number.
 * @held: The sysctls that the replay has changed until the addresses are in place.
 * @held_mtus: Those that it puts back once the links have their carriers.
 * @taps: The descriptors that give tun links their carrier, as the types of items.
 * @topic: The topic that is being read.
 * @dumped: The kernel's message that is being turned into objects.
 * @draft: The object that begin_object() has begun.
 * @objects: Those that have been kept.
 * @last_group: The group of the last of them.
 * @last_digest: Its digest.
 */
struct network {
	struct machine_save *s;
	struct machine_replay *r;
	const struct net_ns *ns;
	struct network *all;
	bool is_open, expects_change;
	struct items saved;
	struct netlink nl, generic;
	struct items families;
	struct link *links;
	size_t nr_links;
	struct items held, held_mtus, taps;

	const struct topic *topic;
	const struct nlmsghdr *dumped;
	struct object *draft;
	struct items objects;
	uint64_t last_group, last_digest;
};

/**
 * struct topic - one sort of object
 * @name: A plural noun for them.
 * @type: The type of the request that adds one.
 * @family: The family to dump.
 * @header_len: The length of the header of these messages.
 * @flags: The flags of that request.
 * @timer: The attribute that holds an object's lifetime, if any.
 * @removes: The kernel makes such objects by itself, so those that were not saved are removed.
 * @drifts: The kernel may change them once they are in place, so they are not verified later.
 * @optional: It is no failure if one cannot be added.
 * @read: Calls distil_message() for each message. The default is one dump.
 * @distil: Keeps the objects that a message describes, or refuses them.
 * @describe: Returns a new string that names the object in a request or a dumped message.
 * @add: Sends the request that is in &network.nl, which it may change. It is optional.
 */
struct topic {
	const char *name;
	uint16_t type;
	uint8_t family;
	size_t header_len;
	uint16_t flags;
	uint16_t timer;
	bool removes, drifts, optional;
	void (*read)(struct network *n);
	void (*distil)(struct network *n, const struct nlmsghdr *dumped);
	char *(*describe)(struct network *n, const struct nlmsghdr *message);
	int (*add)(struct network *n, const struct nlmsghdr *saved);
};

/* An attribute of this type is for the replay itself, and is not sent to the kernel. */
#define ATTR_NOTE	0

/* What becomes of an attribute in a dump. */
enum attr_use {
	/* It is refused unless it has its usual value. That goes for all unknown ones. */
	USE_FIXED,
	/* It is read-only, or other code sees to it. */
	USE_DROP,
	USE_KEEP,
	/* Linux 6.1 may lack it, so it is kept only if it does not have its usual value. */
	USE_NEWER,
	/* It is a list, and each entry is a setting of its own. */
	USE_EACH,
	/* It can only be given as the link is created. */
	USE_CREATE,
};

/* A schema is an array of NR_ATTRS rules, indexed by the type of the attribute. */
struct attr_rule {
	enum attr_use use;
	uint32_t usual;
	const char *name;
};

#define NR_ATTRS		72
/* The usual value of an attribute whose very presence is unusual. */
#define ABSENT			UINT32_MAX
#define RULE(type, use, usual, name) \
	[type] = { use, usual, name }
#define FIXED(type, usual)	RULE(type, USE_FIXED, usual, #type)
#define DROP(type)		RULE(type, USE_DROP, 0, NULL)
#define KEEP(type)		RULE(type, USE_KEEP, 0, #type)
#define NEWER(type, usual)	RULE(type, USE_NEWER, usual, #type)
#define EACH(type)		RULE(type, USE_EACH, 0, #type)
#define CREATE(type)		RULE(type, USE_CREATE, 0, #type)

/**
 * struct link_kind - a kind of virtual link that is carried
 * @name: Its name.
 * @module: The module that has it.
 * @schema: The rules for its attributes.
 * @port_schema: Those for the attributes of its ports.
 */
struct link_kind {
	const char *name;
	const char *module;
	const struct attr_rule *schema, *port_schema;
};

/* network.c */

/* Refuses the update, or fails the replay. The fallback reports a loss, and goes on. */
__printf(2, 3) void network_fail(struct network *n, const char *fmt, ...);
bool has_failed(const struct network *n);
/* Opens them anew, in the current namespace. Returns false if that has failed. */
bool open_sockets(struct network *n);
struct items saved_objects(const struct network *n, const struct topic *topic);
/* Returns the id of a generic netlink family, or 0. It has no module loaded. */
uint16_t find_family(struct network *n, const char *name);
/* Moves the replay to the namespace of @n, and returns that. */
struct net_ns *enter_network(const struct network *n);
/* Calls @work in each namespace, and then returns to that of @n. */
void in_each_network(struct network *n, void (*work)(struct network *n));
/* Returns the first of @from and those after it that takes part in the step, or NULL. */
struct network *first_open(const struct network *n, struct network *from);

/* Visits the namespaces of a replay, but does not enter them. */
#define for_each_network(each, n) \
	for (struct network *each = (n)->all; (each = first_open(n, each)); each++)

/* objects.c */

/* Returns the value of an attribute of at most 32 bits, or 0 if @attr is NULL. */
uint32_t value_of(const struct nlattr *attr);
uint64_t hash_bytes(uint64_t hash, const void *data, size_t len);
uint64_t hash_attr(uint64_t hash, const struct nlattr *attr);
/* Returns a new string with the IP address in @attr, which is all zeroes if that is NULL. */
char *format_address(int family, const struct nlattr *attr);
void parse_hex(const char *hex, void *bytes, size_t len);

/* Begins a request for a dump of the topic that is being read, and returns its header. */
void *begin_dump(struct network *n, uint16_t type);
/* Returns that dump, to be freed. It is empty if the kernel has no such objects. */
struct items finish_dump(struct network *n);
void distil_message(struct network *n, const struct nlmsghdr *dumped);
void distil_dump(struct network *n);
struct items read_topic(struct network *n, const struct topic *topic);

/* Begins an object of the topic that is being read, with a copy of @header. */
struct nlmsghdr *begin_object(struct network *n, const void *header);
/* Objects that follow each other with the same @group, other than 0, keep their order. */
void keep_object(struct network *n, uint64_t group);
/* Refuses the object in the dumped message. The text follows its name. */
__printf(2, 3) void refuse_object(struct network *n, const char *fmt, ...);
/* Returns the rule if @attr is a setting to carry. Refuses it if it cannot be carried. */
const struct attr_rule *judge_attr(struct network *n, const struct attr_rule *schema,
				   const struct nlattr *attr);
/* Adds those attributes of the dumped message to the draft that @schema keeps. */
void copy_kept_attrs(struct network *n, const struct attr_rule *schema);
/* Adds those attributes in @nest to @request that @schema keeps. */
void copy_kept_nested(struct network *n, const struct attr_rule *schema, struct nlmsghdr *request,
		      const struct nlattr *nest);

static inline const struct nlmsghdr *request_of(const struct item *item)
{
	return &((const struct object *)item->data)->request;
}

/* reconcile.c */

/* For &topic.add: returns -1, and makes @text the complaint about the request. */
int reject_request(struct network *n, const char *text);
void reconcile(struct network *n, const struct topic *topic);
void verify(struct network *n, const struct topic *topic);
/* Returns what is left now of a lifetime that had @seconds left at the save. */
uint32_t time_left(const struct network *n, uint32_t seconds);
/* The same, for a lifetime that removes its object. That must last until it is verified. */
uint32_t time_to_live(const struct network *n, uint32_t seconds);

/* links.c */

struct link parse_link(const struct nlmsghdr *message);
const struct nlattr *link_attr(const struct link *link, uint16_t type);
const struct nlattr *port_data(const struct link *link);
/* Returns the hardware address that the link would have if it were not in a bond. */
const struct nlattr *own_address(const struct link *link);
bool is_kind(const struct link *link, const char *kind);
bool is_nic(const struct link *link);
struct link *find_link(const struct network *n, int index);
const char *link_name(const struct network *n, int index);
struct nlmsghdr *begin_link_request(struct netlink *nl, uint16_t type, uint16_t flags, int index);
/* Returns 0, or -1 with errno set. It is for a request whose argument is a struct ifreq. */
int link_ioctl(struct network *n, const struct link *link, int command, struct ifreq *request);
struct items dump_links(struct network *n);
/* Fills in &network.links, which then points into @items. */
void list_links(struct network *n, struct items items);
/* Returns the items that &network.links points into, to be freed. */
struct items save_links(struct network *n);
/* Puts the links of all namespaces in place. @n is the initial one. */
void place_links(struct network *n);

#define for_each_link(link, n) \
	for (struct link *link = (n)->links; link < (n)->links + (n)->nr_links; link++)

/* peers.c */

/* Saves the ids of other namespaces. @links is a dump, which has made the kernel assign them. */
void save_peer_ids(struct network *n, struct items links);
void replay_peer_ids(struct network *n);
/* In a replay, returns the peer or the lower link of @link, in any namespace, or NULL. */
struct link *other_end(const struct link *link);
/* Moves a link from the namespace of @nl to another. Only that can change its index. */
int move_link(struct netlink *nl, int index, int ns_fd, int new_index, const char *new_name);

/* kinds.c */

const struct link_kind *find_kind(const char *name);
void load_kinds(struct network *n);
/* Refuses @link and returns false if the next kernel has no module with that @name or @alias. */
bool check_module(struct network *n, const struct link *link, const char *name, const char *alias);
void check_kind(struct network *n, const struct link *link);

/* create.c */

void create_links(struct network *n);
/* Returns a descriptor that is attached to the tun link, which it creates if need be, or -1. */
int open_tun(const struct link *link);

/* nics.c */

void save_nic(struct network *n, const struct link *link);
/* Waits until the NICs of all namespaces have appeared in the initial one, @n. */
void await_nics(struct network *n);
void place_nics(struct network *n);

/* tunnels.c */

bool is_fallback_tunnel(const struct link *link);
/* Frees the saved indexes that fallback tunnels have. Returns what to pass to bring them back. */
unsigned int evict_fallback_tunnels(struct network *n);
void return_fallback_tunnels(unsigned int evicted);

/* carrier.c */

/* Sets a sysctl below net/ to @value, if any, until release_sysctls() puts the old one back. */
__printf(3, 4) void hold_sysctl(struct items *held, const char *value, const char *fmt, ...);
void release_sysctls(struct items *held);
/* Sends the request, which may make the kernel give the link @index a default qdisc. */
int call_with_default_qdisc(struct network *n, int index);
void raise_links(struct network *n);
/* Takes all links down if the namespace is to be cut off. */
void lower_links(struct network *n);
/* Waits for the links of all namespaces. */
void await_carriers(struct network *n);

/* addresses.c */

void suspend_dad(struct network *n);
/* Waits for the addresses of all namespaces. */
void await_addresses(struct network *n);

/* ethtool.c */

int ethtool(struct network *n, const struct link *link, void *command);
/* Reports that the driver has refused @what, with errno. */
void driver_refuses(struct network *n, const struct link *link, const char *what);
void save_ethtool(struct network *n, const struct link *link);
/* Replays the items whose types are from @first to @last. */
void replay_ethtool(struct network *n, enum network_item first, enum network_item last);

/* features.c */

void save_features(struct network *n, const struct link *link);
void replay_features(struct network *n, const struct link *link, const struct item *item);

/* tuning.c */

void save_tuning(struct network *n, const struct link *link);
void replay_tuning(struct network *n, const struct link *link, const struct item *item);

/* refusals.c */

void load_xfrm_user(struct machine_save *s);
void refuse_other_state(struct network *n);

extern const struct topic kind_settings, link_settings, masters, port_settings, link_states,
	active_ports, bridge_vlans, wireguard, qdiscs, ipv4_addresses, ipv6_addresses,
	address_labels, nexthops, routes, rules, neighbours, multicast_addresses, bridge_fdb,
	bridge_mdb, unicast_addresses;

#endif /* KSU_NETWORK_H */
