/* SPDX-License-Identifier: GPL-2.0 */
/* What the code for paths needs to know of names in the kernel's own file systems. */
#ifndef _KSU_KINDS_KERNEL_FILE_H
#define _KSU_KINDS_KERNEL_FILE_H

#include <linux/fs.h>
#include <linux/magic.h>
#include <ksu/engine/save.h>
#include <ksu/schema/kernel_file.h>

/* kernel/ksu/kinds/fs/gone.c */

/*
 * Returns whether @dentry is in the /proc of a task that has exited or ends with the jump, or
 * is a node of sysfs or cgroup2 that has been removed.
 */
bool ksu_is_gone(const struct ksu_save *s, struct dentry *dentry);
/* Works like ksu_place_save(), for a path that is gone. */
ksu_id_t ksu_gone_save(struct ksu_save *s, const struct path *path, ksu_id_t mount);
/* Makes a stand-in for the gone_name @obj in @dir. Returns it with a reference, or an ERR_PTR(). */
struct dentry *ksu_gone_restore(struct ksu_restore *r, struct dentry *dir,
				const struct ksu_object *obj);
/* Works like dentry_open() for a regular file in sysfs or cgroup2, which may be a stand-in. */
struct file *ksu_kernfs_open(const struct path *path, unsigned int flags, const struct cred *cred);

/* kernel/ksu/kinds/fs/proc_name.c */

/* Works like ksu_proc_check_name(), for a path that is gone. */
void ksu_proc_check_gone_name(struct ksu_save *s, const struct path *path, const char *name);

/* Its root and the directories in that are always there. All else comes and goes. */
static inline bool ksu_is_rpc_pipefs(const struct super_block *sb)
{
	return !strcmp(sb->s_type->name, "rpc_pipefs");
}

/* kernel/ksu/kinds/fs/proc_net.c */

/* Returns why the network namespace of @dentry in /proc stands in its way, or NULL. */
const char *ksu_proc_net_blocker(struct ksu_save *s, const struct dentry *dentry, bool gone);
/* Notes that namespace in a child of the path @id. The name must have been checked. */
void ksu_proc_net_save(struct ksu_save *s, const struct dentry *dentry, ksu_id_t id);
/* Looks up the path @obj, which has such a child. Returns a reference, or an ERR_PTR(). */
struct dentry *ksu_proc_net_find(struct ksu_restore *r, struct super_block *sb,
				 const struct ksu_object *obj);

/* kernel/ksu/kinds/fs/plain_file.c */

static inline bool ksu_has_plain_files(const struct super_block *sb)
{
	return sb->s_magic == DEBUGFS_MAGIC || sb->s_magic == TRACEFS_MAGIC ||
	       sb->s_magic == SECURITYFS_MAGIC;
}

/* Refuses @path, which is on such a file system, if the next kernel is sure to lack its @name. */
void ksu_plain_check_name(struct ksu_save *s, const struct path *path, const char *name);

#endif /* _KSU_KINDS_KERNEL_FILE_H */
