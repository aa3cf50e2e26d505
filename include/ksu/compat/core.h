/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The shims that several parts of KSU share.
 *
 * The headers in this folder are the compat layer. They hide all that differs
 * between kernel series or configurations, so that the rest of KSU has no #if and
 * is written for the newest series. Each block deals with one upstream change. It
 * tests for that change with #ifdef on one of the kernel's macros, or with a probe
 * from the Kconfig file in this folder. A header that tests a macro must include
 * the header that defines it.
 */
#ifndef _KSU_COMPAT_CORE_H
#define _KSU_COMPAT_CORE_H

#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/namei.h>
#include <linux/slab.h>

/* In older kernels, each architecture has its own header for unaligned access. */
#ifdef CONFIG_KSU_HAS_LINUX_UNALIGNED_H
#include <linux/unaligned.h>
#else
#include <asm/unaligned.h>
#endif

/* Older kernels lack __free(kvfree). */
#ifndef CONFIG_KSU_HAS_FREE_KVFREE
DEFINE_FREE(kvfree, void *, if (!IS_ERR_OR_NULL(_T)) kvfree(_T))
#endif

/* In older kernels a freeze has only one holder, so it fails if user space has frozen @sb. */
#ifdef CONFIG_KSU_HAS_FREEZE_HOLDER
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
#else
static inline int ksu_freeze_super(struct super_block *sb)
{
	return sb->s_op->freeze_super ? sb->s_op->freeze_super(sb) : freeze_super(sb);
}

static inline int ksu_thaw_super(struct super_block *sb)
{
	return sb->s_op->thaw_super ? sb->s_op->thaw_super(sb) : thaw_super(sb);
}
#endif

/* In older kernels, the VFS takes a mount's id mapping as a user namespace. */
#ifndef CONFIG_KSU_HAS_MNT_IDMAP
#define nop_mnt_idmap	init_user_ns
#endif

/* Older kernels declare this only in fs/internal.h. */
#ifndef CONFIG_KSU_HAS_PUBLIC_VFS_PATH_LOOKUP
int vfs_path_lookup(struct dentry *dentry, struct vfsmount *mnt, const char *name,
		    unsigned int flags, struct path *path);
#endif

/* In a kernel without mseal(), no mapping is sealed. */
#ifndef VM_SEALED
#define VM_SEALED	VM_NONE
#endif

/* Older kernels write a mapping's flags directly. */
#ifndef CONFIG_KSU_HAS_VM_FLAGS_SET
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
