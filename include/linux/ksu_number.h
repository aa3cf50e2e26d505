/* SPDX-License-Identifier: GPL-2.0 */
/* Kernel Seamless Update: the hooks in the code that allocates device and inode numbers. */
#ifndef _LINUX_KSU_NUMBER_H
#define _LINUX_KSU_NUMBER_H

#include <linux/types.h>

struct super_block;

#ifdef CONFIG_KSU
int ksu_blkdev_major(const char *name);
int ksu_alloc_ext_minor(const char *name);
int ksu_dm_old_minor(const char *key);
int ksu_dm_first_minor(void);
void ksu_dm_note_device(dev_t dev, const char *key);
void ksu_shmem_avoid_kept_inos(struct super_block *sb);
#else
static inline int ksu_blkdev_major(const char *name) { return 0; }
#define ksu_alloc_ext_minor(name) blk_alloc_ext_minor()
static inline int ksu_dm_old_minor(const char *key) { return -1; }
static inline int ksu_dm_first_minor(void) { return 0; }
static inline void ksu_dm_note_device(dev_t dev, const char *key) { }
static inline void ksu_shmem_avoid_kept_inos(struct super_block *sb) { }
#endif

#endif /* _LINUX_KSU_NUMBER_H */
