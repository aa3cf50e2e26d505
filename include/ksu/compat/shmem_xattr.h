/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Older kernels have no user.* attributes on tmpfs, because they cannot limit the memory for
 * them. There, a tmpfs learns to hold those that a restore sets. Programs can read, list and
 * remove them, but still cannot set any.
 *
 * This uses private parts of mm/shmem.c, and works only in that file's tail.
 */
#ifndef _KSU_COMPAT_SHMEM_XATTR_H
#define _KSU_COMPAT_SHMEM_XATTR_H

#include <linux/sched.h>
#include <linux/xattr.h>
#include <ksu/compat/fs.h>

#if defined(CONFIG_TMPFS_XATTR) && !defined(CONFIG_KSU_HAS_TMPFS_USER_XATTRS)
static int ksu_user_xattr_set(const struct xattr_handler *handler, struct ksu_idmap *idmap,
			      struct dentry *dentry, struct inode *inode, const char *name,
			      const void *value, size_t size, int flags)
{
	if (value && !current->ksu.restore)
		return -EOPNOTSUPP;
	return shmem_xattr_handler_set(handler, idmap, dentry, inode, name, value, size, flags);
}

static inline void ksu_add_user_xattr_handler(struct super_block *sb)
{
	static const struct xattr_handler user = {
		.prefix	= XATTR_USER_PREFIX,
		.get	= shmem_xattr_handler_get,
		.set	= ksu_user_xattr_set,
	};
	static const struct xattr_handler *all[1 + ARRAY_SIZE(shmem_xattr_handlers)] = { &user };

	memcpy(all + 1, shmem_xattr_handlers, sizeof(shmem_xattr_handlers));
	/* Other tasks may be looking for a handler, and must find the array filled. */
	smp_store_release(&sb->s_xattr, &all[0]);
}
#else
static inline void ksu_add_user_xattr_handler(struct super_block *sb) { }
#endif

#endif /* _KSU_COMPAT_SHMEM_XATTR_H */
