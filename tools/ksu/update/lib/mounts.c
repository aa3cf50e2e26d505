// SPDX-License-Identifier: GPL-2.0
/* What is mounted. */
#include <libmount/libmount.h>
#include <string.h>

#include "lib/mounts.h"

static struct mount convert(struct libmnt_fs *fs)
{
	const char *options = mnt_fs_get_fs_options(fs);

	return (struct mount){
		.id = mnt_fs_get_id(fs),
		.parent = mnt_fs_get_parent_id(fs),
		.dev = mnt_fs_get_devno(fs),
		.root = intern(mnt_fs_get_root(fs) ?: ""),
		.point = intern(mnt_fs_get_target(fs) ?: ""),
		.type = intern(mnt_fs_get_fstype(fs) ?: ""),
		.writable = options && !strncmp(options, "rw", strlen("rw")),
	};
}

/* There are none if @pid has exited. */
struct mounts mounts_of(pid_t pid)
{
	char *path __autofree = format("/proc/%d/mountinfo", pid);
	struct libmnt_iter *iter = must(mnt_new_iter(MNT_ITER_FORWARD));
	struct libmnt_table *table = must(mnt_new_table());
	struct mounts mounts = {};
	struct libmnt_fs *fs;

	unless_out_of_memory(mnt_table_parse_file(table, path));
	while (!mnt_table_next_fs(table, iter, &fs))
		list_append(&mounts, convert(fs));
	mnt_unref_table(table);
	mnt_free_iter(iter);
	return mounts;
}

const struct mount *mounts_find(const struct mounts *mounts, int id)
{
	for_each(mount, mounts)
		if (mount->id == id)
			return mount;
	return NULL;
}

const struct mount *mounts_parent(const struct mounts *mounts, const struct mount *mount)
{
	return mount->parent == mount->id ? NULL : mounts_find(mounts, mount->parent);
}

/* The others are its binds. */
const struct mount *mounts_first_of(const struct mounts *mounts, dev_t dev)
{
	const struct mount *first = NULL;

	for_each(mount, mounts)
		if (mount->dev == dev &&
		    (!first || (strcmp(first->root, "/") && !strcmp(mount->root, "/"))))
			first = mount;
	return first;
}

/* Returns the one of @mounts that is like @mount of another namespace, or NULL. */
const struct mount *mounts_copy_of(const struct mounts *mounts, const struct mount *mount)
{
	for_each(other, mounts)
		if (other->dev == mount->dev && !strcmp(other->root, mount->root) &&
		    !strcmp(other->point, mount->point))
			return other;
	return NULL;
}
