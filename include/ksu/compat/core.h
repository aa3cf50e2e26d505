/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The headers in this folder are the compat layer: all that differs between
 * kernel series or configurations. The rest of KSU has no #if.
 */
#ifndef _KSU_COMPAT_CORE_H
#define _KSU_COMPAT_CORE_H

#include <linux/fs.h>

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

#endif /* _KSU_COMPAT_CORE_H */
