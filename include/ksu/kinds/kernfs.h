/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Paths in sysfs and cgroup2. Both count as KSU_STORAGE_OTHER, but their paths can be
 * saved with the whole system, because every cgroup is then carried too.
 */
#ifndef _KSU_KINDS_KERNFS_H
#define _KSU_KINDS_KERNFS_H

#include <linux/fs.h>
#include <linux/magic.h>
#include <ksu/engine/save.h>

static inline bool ksu_is_kernfs(const struct super_block *sb)
{
	return sb->s_magic == SYSFS_MAGIC || sb->s_magic == CGROUP2_SUPER_MAGIC;
}

/* Returns whether @sb is sysfs or cgroup2, and this save can carry paths in it. */
static inline bool ksu_carries_kernfs(const struct ksu_save *s, const struct super_block *sb)
{
	return s->whole_system && ksu_is_kernfs(sb);
}

bool ksu_kernfs_is_removed(const struct inode *inode);
/*
 * Returns the name that @path has now, from the root of its file system, or blocks the update.
 * It is written to @buf, which has PATH_MAX bytes.
 */
const char *ksu_kernfs_name(struct ksu_save *s, const struct path *path, char *buf);
/*
 * Returns the dentry of @inode with a reference, or an ERR_PTR(), or NULL if the kernel has
 * removed the file. A watched inode can outlive all its dentries.
 */
struct dentry *ksu_kernfs_get_name(struct inode *inode);
/* Reports a change of the watched @inode, if its content can have changed in the pause. */
void ksu_kernfs_renotify(struct inode *inode);

/*
 * Makes all cgroups of a whole system, unless that has been done. It does nothing if the
 * image does not hold the whole system.
 */
int ksu_cgroups_restore(struct ksu_restore *r);

#endif /* _KSU_KINDS_KERNFS_H */
