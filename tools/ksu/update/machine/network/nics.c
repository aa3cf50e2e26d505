// SPDX-License-Identifier: GPL-2.0
/* Finds each NIC again by its place on the bus, and gives it its old index and name. */
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "machine/network/network.h"

#define NIC_TIMEOUT_US	(30 * 1000000)
#define POLL_US		5000

static char *read_sysfs(const struct link *link, const char *name)
{
	char *path __autofree = format("/sys/class/net/%s/%s", link->name, name);

	return read_file(path) ?: format("%s", "");
}

/* Returns the real path of one of the link's files in sysfs, or NULL if it has no such file. */
static char *resolve(const struct link *link, const char *name)
{
	return real_path("/sys/class/net/%s/%s", link->name, name);
}

/* Virtio devices and USB buses are numbered as they are probed, so those numbers are left out. */
static void find_place(const struct link *link, struct nic *nic)
{
	char *device __autofree = resolve(link, "device");
	char *port __autofree = read_sysfs(link, "dev_port");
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
static void check_driver(struct network *n, const struct link *link, const struct nic *nic)
{
	char *driver __autofree = resolve(link, "device/driver/module") ?:
				  resolve(link, "device/driver");

	if (driver)
		check_module(n, link, basename(driver), nic->modalias);
}

void save_nic(struct network *n, const struct link *link)
{
	char *modalias __autofree = read_sysfs(link, "device/modalias");
	char *functions __autofree = read_sysfs(link, "device/sriov_numvfs");
	char *radio __autofree = resolve(link, "phy80211");
	struct nic nic = { .index = link->index };

	find_place(link, &nic);
	snprintf(nic.modalias, sizeof(nic.modalias), "%s", modalias);
	items_for_each(item, n->s->items)
		if (item->type == ITEM_NIC &&
		    !strcmp(((const struct nic *)item->data)->place, nic.place))
			network_fail(n, "the NIC %s cannot be told from another at %s", link->name,
				     nic.place);
	items_add(&n->s->items, ITEM_NIC, &nic, sizeof(nic));

	if (strtol(functions, NULL, 10))
		network_fail(n, "the NIC %s has SR-IOV virtual functions", link->name);
	if (radio && link->flags & IFF_UP)
		network_fail(n, "the wireless link %s is up, and cannot be carried", link->name);
	check_driver(n, link, &nic);
}

/* Returns the saved link that @present is, if that is a NIC. */
static struct link *identify(struct network *n, const struct link *present)
{
	struct nic nic;

	if (!is_nic(present))
		return NULL;
	find_place(present, &nic);
	for_each_link(link, n)
		if (link->nic && !strcmp(link->nic->place, nic.place))
			return link;
	return NULL;
}

/* Returns whether all NICs are there, and sets @found for each of them. */
static bool find_nics(struct network *n, bool *found)
{
	struct items dump = dump_links(n);

	items_for_each(item, dump) {
		struct link present = parse_link(message_of(item));
		const struct link *link = identify(n, &present);

		if (link)
			found[link - n->links] = true;
	}
	items_free(&dump);
	for_each_link(link, n)
		if (link->nic && !found[link - n->links])
			return false;
	return true;
}

void await_nics(struct network *n)
{
	bool *found __autofree = must(calloc(n->nr_links, sizeof(*found)));
	int64_t deadline = monotonic_us() + NIC_TIMEOUT_US;

	if (find_nics(n, found))
		return;
	/* The driver may have another name than in the old kernel, or have been built in there. */
	for_each_link(link, n)
		if (link->nic && !found[link - n->links])
			load_module(link->nic->modalias);
	while (!find_nics(n, found) && monotonic_us() < deadline)
		usleep(POLL_US);
	for_each_link(link, n)
		if (link->nic && !found[link - n->links])
			network_fail(n, "the NIC %s has not appeared at %s", link->name,
				     link->nic->place);
}

/* A link can only get another index as it enters a namespace, so it takes a trip to this one. */
struct siding {
	int home, fd;
	struct netlink nl;
	struct items nics;
};

/* A NIC in the siding. @link is what it was saved as, or NULL if it is new. */
struct shunted_nic {
	const struct link *link;
	char name[IFNAMSIZ];
};

static int open_siding(struct siding *siding)
{
	siding->home = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
	if (siding->home < 0 || unshare(CLONE_NEWNET))
		return -1;
	if (!netlink_open(&siding->nl, NETLINK_ROUTE))
		siding->fd = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
	return setns(siding->home, CLONE_NEWNET) || siding->fd < 0 ? -1 : 0;
}

static void shunt(struct network *n, struct siding *siding, const struct link *present,
		  const struct link *link)
{
	struct shunted_nic nic = { .link = link };
	struct nlmsghdr *request;

	if (siding->fd < 0 && open_siding(siding)) {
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
	struct nlmsghdr *request = begin_link_request(&siding->nl, RTM_NEWLINK, 0, from);
	const char *name = nic->link ? nic->link->name : "new%d";

	mnl_attr_put_u32(request, IFLA_NET_NS_FD, siding->home);
	mnl_attr_put_u32(request, IFLA_NEW_IFINDEX, index);
	mnl_attr_put_strz(request, IFLA_IFNAME, name);
	if (netlink_call(&siding->nl, NULL, 0))
		network_fail(n, "cannot give the NIC %s its index: %s", name, siding->nl.complaint);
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
	struct siding siding = { .home = -1, .fd = -1 };
	int last_index = n->links[n->nr_links - 1].index;
	struct items dump = dump_links(n);

	items_for_each(item, dump) {
		struct link present = parse_link(message_of(item));
		const struct link *link = identify(n, &present);

		if (present.index > last_index)
			last_index = present.index;
		if (is_nic(&present) && is_in_the_way(n, &present, link))
			shunt(n, &siding, &present, link);
	}
	items_for_each(item, siding.nics)
		bring_back(n, &siding, (const struct shunted_nic *)item->data, &last_index);

	items_free(&dump);
	items_free(&siding.nics);
	netlink_close(&siding.nl);
	close(siding.fd);
	close(siding.home);
}
