// SPDX-License-Identifier: GPL-2.0
/* Lists the network namespaces in the old kernel, and finds them again in the next. */
#include <fcntl.h>
#include <sched.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "machine/namespaces.h"

/* A replay has two sockets open in each namespace, and perhaps some tun links. */
#define FILES_PER_NAMESPACE	8
#define OTHER_FILES		1024

enum { IDENTITY, PARTS };

int open_own_namespace(void)
{
	return open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
}

int make_namespace(void)
{
	return unshare(CLONE_NEWNET) ? -1 : open_own_namespace();
}

void enter_namespace(int fd)
{
	if (setns(fd, CLONE_NEWNET))
		abort();
}

static void allow_files_for(size_t nr_namespaces)
{
	rlim_t needed = OTHER_FILES + FILES_PER_NAMESPACE * nr_namespaces;
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) || limit.rlim_cur >= needed)
		return;
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ needed, MAX(needed, limit.rlim_max) });
}

/* Returns their number, or -1. More may appear between two calls while the machine runs. */
static long ask_kernel(struct ksu_network **networks)
{
	for (long room = 0, count;; room = 2 * count) {
		*networks = must(realloc(*networks, (room + 1) * sizeof(**networks)));
		allow_files_for(room);
		count = syscall(KSU_NR_is_state_present, *networks, room * sizeof(**networks),
				KSU_STATE_NETWORKS);
		if (count <= room)
			return count;
		while (room)
			close((*networks)[--room].fd);
	}
}

static int compare_inodes(const void *a, const void *b)
{
	const struct net_ns *first = a, *second = b;

	return (first->inode > second->inode) - (first->inode < second->inode);
}

int namespaces_open(struct namespaces *list)
{
	struct ksu_network *networks __autofree = NULL;
	long count = ask_kernel(&networks);

	*list = (struct namespaces){};
	if (count < 0)
		return -1;
	list->all = must(calloc(count + 1, sizeof(*list->all)));
	list->all[list->count++].fd = open_own_namespace();
	for (const struct ksu_network *one = networks; one < networks + count; one++)
		list->all[list->count++] = (struct net_ns){
			.inode = one->inode,
			.flags = one->flags,
			.fd = one->fd,
		};
	qsort(list->all, list->count, sizeof(*list->all), compare_inodes);
	return list->all->fd < 0 ? -1 : 0;
}

void namespaces_close(struct namespaces *list)
{
	for_each(ns, list)
		close(ns->fd);
	list_clear(list);
}

void namespace_save(struct items *saved, const struct net_ns *ns, struct items *parts)
{
	struct ksu_network identity = { .inode = ns->inode, .flags = ns->flags };

	items_add(saved, IDENTITY, &identity, sizeof(identity));
	items_add_list(saved, PARTS, parts);
}

struct namespaces namespaces_read(struct items attachment, struct items saved)
{
	struct namespaces list = {};
	size_t count = 1;

	items_for_each(item, saved)
		count += item->type == IDENTITY;
	list.all = must(calloc(count, sizeof(*list.all)));
	list.all[list.count++] = (struct net_ns){ .fd = -1, .parts = attachment };
	items_for_each(item, saved) {
		const struct ksu_network *identity = (const void *)item->data;

		if (item->type == IDENTITY)
			list.all[list.count++] = (struct net_ns){
				.inode = identity->inode,
				.flags = identity->flags,
				.fd = -1,
				.parts = item_children(items_next(saved, item)),
			};
	}
	return list;
}

/* The kernel has reported each namespace that it could not make, and has lost its users. */
int namespaces_find(struct namespaces *list)
{
	struct namespaces present __attr(cleanup(namespaces_close));

	if (namespaces_open(&present))
		return -1;
	for_each(ns, list) {
		struct net_ns *same = bsearch(ns, present.all, present.count, sizeof(*ns),
					      compare_inodes);

		if (same) {
			ns->fd = same->fd;
			same->fd = -1;
		}
	}
	return 0;
}

int namespaces_make(struct namespaces *list)
{
	for_each(ns, list) {
		ns->fd = make_namespace();
		if (ns->fd < 0)
			return -1;
	}
	return 0;
}
