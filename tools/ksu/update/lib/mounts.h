/* SPDX-License-Identifier: GPL-2.0 */
/* What is mounted. */
#ifndef KSU_MOUNTS_H
#define KSU_MOUNTS_H

#include "lib/list.h"

struct mount {
	int id;
	int parent;
	dev_t dev;
	const char *root;
	const char *point;
	const char *type;
	bool writable;
};

/* They are in the order of mountinfo. */
struct mounts {
	LIST_MEMBERS(struct mount);
};

struct mounts mounts_of(pid_t pid);
const struct mount *mounts_find(const struct mounts *mounts, int id);
const struct mount *mounts_parent(const struct mounts *mounts, const struct mount *mount);
const struct mount *mounts_first_of(const struct mounts *mounts, dev_t dev);
const struct mount *mounts_copy_of(const struct mounts *mounts, const struct mount *mount);

#endif /* KSU_MOUNTS_H */
