/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _LINUX_KSU_SHMEM_H
#define _LINUX_KSU_SHMEM_H

struct super_block;

#ifdef CONFIG_KSU
void ksu_shmem_avoid_kept_inos(struct super_block *sb);
#else
static inline void ksu_shmem_avoid_kept_inos(struct super_block *sb) { }
#endif

#endif /* _LINUX_KSU_SHMEM_H */
