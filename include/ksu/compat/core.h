/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The headers in this folder are the compat layer: all that differs between
 * kernel series or configurations. The rest of KSU has no #if, and is written
 * for the newest series. This one has what several areas need.
 */
#ifndef _KSU_COMPAT_CORE_H
#define _KSU_COMPAT_CORE_H

#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/namei.h>
#include <linux/slab.h>
#include <linux/version.h>

#define KSU_LINUX_6_12	(LINUX_VERSION_CODE >= KERNEL_VERSION(6, 12, 0))

#if KSU_LINUX_6_12

#include <linux/unaligned.h>

static inline int ksu_freeze_super(struct super_block *sb)
{
	if (sb->s_op->freeze_super)
		return sb->s_op->freeze_super(sb, FREEZE_HOLDER_KERNEL);
	return freeze_super(sb, FREEZE_HOLDER_KERNEL);
}

static inline int ksu_thaw_super(struct super_block *sb)
{
	if (sb->s_op->thaw_super)
		return sb->s_op->thaw_super(sb, FREEZE_HOLDER_KERNEL);
	return thaw_super(sb, FREEZE_HOLDER_KERNEL);
}

#else /* 6.1 */

#include <asm/unaligned.h>

/* A freeze has one holder, so this fails if user space has frozen @sb. */
static inline int ksu_freeze_super(struct super_block *sb)
{
	return sb->s_op->freeze_super ? sb->s_op->freeze_super(sb) : freeze_super(sb);
}

static inline int ksu_thaw_super(struct super_block *sb)
{
	return sb->s_op->thaw_super ? sb->s_op->thaw_super(sb) : thaw_super(sb);
}

DEFINE_FREE(kvfree, void *, if (!IS_ERR_OR_NULL(_T)) kvfree(_T))

/* A mount's id mapping is a user namespace. */
#define nop_mnt_idmap	init_user_ns

/* Declared only in fs/internal.h. */
int vfs_path_lookup(struct dentry *dentry, struct vfsmount *mnt, const char *name,
		    unsigned int flags, struct path *path);

/* There is no mseal(), and a mapping's flags are written directly. */
#define VM_SEALED	VM_NONE

static inline void vm_flags_init(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags = flags;
}

static inline void vm_flags_set(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags |= flags;
}

#endif
#endif /* _KSU_COMPAT_CORE_H */
