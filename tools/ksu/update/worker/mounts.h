/* SPDX-License-Identifier: GPL-2.0 */
/* What is mounted. */
#ifndef KSU_MOUNTS_H
#define KSU_MOUNTS_H

#include "common/update.h"

struct mount {
	int id;
	int parent;
	dev_t dev;
	char *root;
	char *point;
	char *type;
	bool writable;
};

struct mounts {
	struct mount *all;
	size_t count;
};

#define for_each_mount(m, mounts) \
	for (const struct mount *m = (mounts)->all; m < (mounts)->all + (mounts)->count; m++)

struct mounts mounts_of(pid_t pid);
void mounts_free(struct mounts *mounts);
const struct mount *mounts_parent(const struct mounts *mounts, const struct mount *mount);
const struct mount *mounts_first_of(const struct mounts *mounts, dev_t dev);

/* served.c */
void served_check(struct record *rec);

#endif /* KSU_MOUNTS_H */
