// SPDX-License-Identifier: GPL-2.0
/* Finds each NIC again by its place on the bus, and gives it its old namespace, index and name. */
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "machine/network/network.h"
#include "machine/settings/knobs.h"

#define NIC_TIMEOUT_US	(30 * 1000000)
#define POLL_US		5000

/* A mount of sysfs shows only the links of the namespace that it was made in. */
static char *read_sysfs(int sys, const struct link *link, const char *name)
{
	char *path __autofree = format("class/net/%s/%s", link->name, name);

	return read_at(sys, path) ?: format("%s", "");
}

/* Returns the real path of @name in the link's device, or NULL if it has no such file. */
static char *resolve(int sys, const struct link *link, const char *name)
{
	char *path __autofree = format("class/net/%s", link->name);
	char target[PATH_MAX] = "";

	if (unless_out_of_memory(readlinkat(sys, path, target, sizeof(target) - 1)) < 0)
		return NULL;
	return real_path("/sys/class/net/%s/%s", dirname(dirname(target)), name);
}

/* Virtio devices and USB buses are numbered as they are probed, so those numbers are left out. */
static void find_place(int sys, const struct link *link, struct nic *nic)
{
	char *device __autofree = resolve(sys, link, "");
	char *port __autofree = read_sysfs(sys, link, "dev_port");
	char *place __autofree = format("%s", "");
	bool on_usb = false;

	for (char *rest = device, *step; (step = strsep(&rest, "/"));) {
		if (matches_any_of("usb[0-9]*", step))
			on_usb = true;
		else if (*step && !matches_any_of("virtio[0-9]*", step))
			append(&place, "/%s", on_usb ? strchrnul(step, '-') : step);
	}
	snprintf(nic->place, sizeof(nic->place), "%s, port %s", place, port);
}

/* The index does not list the devices of a driver that is built in, but only its name. */
static void check_driver(struct network *n, int sys, const struct link *link, const struct nic *nic)
{
	char *driver __autofree = resolve(sys, link, "driver/module") ?:
				  resolve(sys, link, "driver");

	if (driver)
		check_module(n, link, basename(driver), nic->modalias);
}

static void check_nic(struct network *n, int sys, const struct link *link)
{
	char *functions __autofree = read_sysfs(sys, link, "device/sriov_numvfs");
	char *radio __autofree = read_sysfs(sys, link, "phy80211/name");

	if (strtol(functions, NULL, 10))
		network_fail(n, "the NIC %s has SR-IOV virtual functions", link->name);
	if (*radio && link->flags & IFF_UP)
		network_fail(n, "the wireless link %s is up, and cannot be carried", link->name);
	else if (*radio && !is_initial(n->ns))
		network_fail(n, "the wireless link %s cannot be carried", link->name);
}

void save_nic(struct network *n, const struct link *link)
{
	char *modalias __autofree = NULL;
	int sys __autofd = mount_to_save(n->s, "sysfs");
	struct nic nic = { .index = link->index };

	find_place(sys, link, &nic);
	modalias = read_sysfs(sys, link, "device/modalias");
	snprintf(nic.modalias, sizeof(nic.modalias), "%s", modalias);
	items_for_each(item, n->s->items)
		if (item->type == ITEM_NIC &&
		    !strcmp(((const struct nic *)item->data)->place, nic.place))
			network_fail(n, "the NIC %s cannot be told from another at %s", link->name,
				     nic.place);
	items_add(&n->s->items, ITEM_NIC, &nic, sizeof(nic));
	check_nic(n, sys, link);
	check_driver(n, sys, link, &nic);
}

/* Returns the saved link that @present is, if that is a NIC. */
static struct link *identify(struct network *n, const struct link *present)
{
	int sys __autofd = -1;
	struct nic nic;

	if (!is_nic(present))
		return NULL;
	sys = mount_privately("sysfs");
	find_place(sys, present, &nic);
	for_each_network(each, n)
		for_each_link(link, each)
			if (link->nic && !strcmp(link->nic->place, nic.place))
				return link;
	return NULL;
}

/* Returns whether all NICs are there, and sets &link.found for each of them. */
static bool find_nics(struct network *n)
{
	struct items dump = dump_links(n);

	items_for_each(item, dump) {
		struct link present = parse_link(message_of(item));
		struct link *link = identify(n, &present);

		if (link)
			link->found = true;
	}
	items_free(&dump);
	for_each_network(each, n)
		for_each_link(link, each)
			if (link->nic && !link->found)
				return false;
	return true;
}

/* The driver may have another name than in the old kernel, or have been built in there. */
static void load_missing_drivers(struct network *n)
{
	for_each_link(link, n)
		if (link->nic && !link->found)
			load_module(link->nic->modalias);
}

static void report_missing_nics(struct network *n)
{
	for_each_link(link, n)
		if (link->nic && !link->found)
			network_fail(n, "the NIC %s has not appeared at %s", link->name,
				     link->nic->place);
}

void await_nics(struct network *n)
{
	int64_t deadline = monotonic_us() + NIC_TIMEOUT_US;

	if (find_nics(n))
		return;
	in_each_network(n, load_missing_drivers);
	while (!find_nics(n) && monotonic_us() < deadline)
		usleep(POLL_US);
	in_each_network(n, report_missing_nics);
}

/* A link can only get another index as it enters a namespace, so it takes a trip to this one. */
struct siding {
	int fd;
	struct netlink nl;
	struct items nics;
};

/* A NIC in the siding. @link is what it was saved as, or NULL if it is new. */
struct shunted_nic {
	const struct link *link;
	char name[IFNAMSIZ];
};

static int open_siding(struct network *n, struct siding *siding)
{
	int fd = make_namespace();

	if (fd >= 0 && !netlink_open(&siding->nl, NETLINK_ROUTE))
		siding->fd = fd;
	else if (fd >= 0)
		close(fd);
	enter_namespace(n->ns->fd);
	return siding->fd < 0 ? -1 : 0;
}

static void shunt(struct network *n, struct siding *siding, const struct link *present,
		  const struct link *link)
{
	struct shunted_nic nic = { .link = link };
	struct nlmsghdr *request;

	if (siding->fd < 0 && open_siding(n, siding)) {
		network_fail(n, "cannot make a network namespace: %m");
		return;
	}
	snprintf(nic.name, sizeof(nic.name), "%s", present->name);
	request = begin_link_request(&n->nl, RTM_NEWLINK, 0, present->index);
	mnl_attr_put_u32(request, IFLA_NET_NS_FD, siding->fd);
	if (netlink_call(&n->nl, NULL, 0))
		network_fail(n, "cannot move the NIC %s: %s", present->name, n->nl.complaint);
	else
		items_add(&siding->nics, 0, &nic, sizeof(nic));
}

static int index_in_siding(struct siding *siding, const char *name)
{
	struct nlmsghdr *request = begin_link_request(&siding->nl, RTM_GETLINK, 0, 0);
	struct items reply = {};
	int index = -1;

	mnl_attr_put_strz(request, IFLA_IFNAME, name);
	if (!netlink_call(&siding->nl, &reply, ITEM_LINK) && reply.len)
		index = parse_link(message_of(items_next(reply, NULL))).index;
	items_free(&reply);
	return index;
}

static bool is_saved_name(const struct network *n, const char *name)
{
	for_each_link(link, n)
		if (!strcmp(link->name, name))
			return true;
	return false;
}

/* A NIC that is new gets an index and a name that no saved link has. */
static void bring_back(struct network *n, struct siding *siding, const struct shunted_nic *nic,
		       int *last_index)
{
	int index = nic->link ? nic->link->index : ++*last_index;
	int from = index_in_siding(siding, nic->name);
	const char *name = nic->link ? nic->link->name : "new%d";

	if (move_link(&siding->nl, from, n->ns->fd, index, name))
		network_fail(n, "cannot give the NIC %s its index: %s", name, siding->nl.complaint);
}

static void hand_over(struct network *n, const struct link *present, const struct link *link)
{
	if (move_link(&n->nl, present->index, link->network->ns->fd, link->index, link->name))
		network_fail(n, "cannot move the NIC %s to its namespace: %s", link->name,
			     n->nl.complaint);
}

static bool is_in_the_way(const struct network *n, const struct link *present,
			  const struct link *link)
{
	if (!link)
		return find_link(n, present->index) || is_saved_name(n, present->name);
	return present->index != link->index ||
	       (strcmp(present->name, link->name) && is_saved_name(n, present->name));
}

/* A NIC that only has the wrong name is renamed later, with the other settings. */
void place_nics(struct network *n)
{
	struct siding siding = { .fd = -1 };
	int last_index = n->links[n->nr_links - 1].index;
	struct items dump = dump_links(n);

	items_for_each(item, dump) {
		struct link present = parse_link(message_of(item));
		const struct link *link = identify(n, &present);

		if (present.index > last_index)
			last_index = present.index;
		if (link && link->network != n)
			hand_over(n, &present, link);
		else if (is_nic(&present) && is_in_the_way(n, &present, link))
			shunt(n, &siding, &present, link);
	}
	items_for_each(item, siding.nics)
		bring_back(n, &siding, (const struct shunted_nic *)item->data, &last_index);

	items_free(&dump);
	items_free(&siding.nics);
	netlink_close(&siding.nl);
	close(siding.fd);
}
