/* SPDX-License-Identifier: GPL-2.0 */
/* The network namespaces, each of which has its own links, firewall and sysctls. */
#ifndef KSU_NAMESPACES_H
#define KSU_NAMESPACES_H

#include <linux/ksu.h>

#include "lib/list.h"
#include "machine/items.h"

/**
 * struct net_ns - a network namespace
 * @inode: Its inode number at the save, or 0 for the initial one.
 * @flags: Those of a struct ksu_network.
 * @fd: The namespace itself or, in a rehearsal, the one that stands in for it. It is -1 if the
 *	fallback has lost it.
 * @parts: In a replay, the items of its parts, as attachment_part() takes them.
 * @cut_off: The fallback goes on without one of its essential parts.
 */
struct net_ns {
	uint64_t inode;
	unsigned int flags;
	int fd;
	struct items parts;
	bool cut_off;
};

/* They are sorted by their inodes, so the initial one comes first. */
struct namespaces {
	LIST_MEMBERS(struct net_ns);
};

static inline bool is_initial(const struct net_ns *ns)
{
	return !ns || !ns->inode;
}

/* Returns a descriptor for the caller's namespace, or -1. */
int open_own_namespace(void);
/* Moves the caller to a new namespace. Returns a descriptor for that, or -1. */
int make_namespace(void);
/* Aborts if it fails, since the caller would go on to change the wrong namespace. */
void enter_namespace(int fd);

/* Opens those of the running kernel, or of the image. Returns 0, or -1 with errno set. */
int namespaces_open(struct namespaces *list);
void namespaces_close(struct namespaces *list);

/* Adds @ns to @saved, with its @parts, and frees those. */
void namespace_save(struct items *saved, const struct net_ns *ns, struct items *parts);
/* Returns the initial namespace, which has the parts in @attachment, and the @saved ones. */
struct namespaces namespaces_read(struct items attachment, struct items saved);
/* These give each its descriptor, and return as namespaces_open() does. */
int namespaces_find(struct namespaces *list);
int namespaces_make(struct namespaces *list);

#endif /* KSU_NAMESPACES_H */
