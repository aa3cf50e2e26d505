/* SPDX-License-Identifier: GPL-2.0 */
/* Files that live in memory: on tmpfs, memfds, and what lies behind shared memory. */
#ifndef _KSU_KINDS_SHMEM_H
#define _KSU_KINDS_SHMEM_H

#include <ksu/image/schema.h>

struct file;
struct folio;
struct inode;
struct ksu_save;
struct path;
struct super_block;

/*
 * Saves the inode of @file once, with its pages and all its names.
 * ksu_restore_get() gives a struct file for it, which nobody else has.
 */
ksu_id_t ksu_shmem_save(struct ksu_save *s, struct file *file);
/* The same for a file that nobody need hold, and without its names. */
ksu_id_t ksu_shmem_inode_save(struct ksu_save *s, const struct path *path);
bool ksu_is_shmem(const struct inode *inode);
/* Lets an inode without a name be given one. */
void ksu_shmem_allow_link(struct inode *inode);
/* Refuses an inode that a kept process holds, if one that is not kept shares it. */
void ksu_shmem_refuse_shared(struct ksu_save *s, struct inode *inode);

/* In mm/shmem.c, for an inode that nobody can reach yet. */
int ksu_shmem_account(struct inode *inode, long nr_pages);
int ksu_shmem_add_folio(struct inode *inode, struct folio *folio, pgoff_t index);

/* The inode number that @sb gives out next, or 0 if it is no tmpfs. */
u64 ksu_shmem_next_ino(struct super_block *sb);
/* Keeps the kernel's @internal tmpfs, or else all others, off the numbers below @end. Early only. */
void ksu_shmem_reserve_inos(bool internal, u64 end);

/*
 * Takes the limits off a tmpfs for the length of the restore, and puts them back:
 * those in the mount @options unless that is NULL, but never less than is in use.
 */
void ksu_shmem_lift_limits(struct super_block *sb);
void ksu_shmem_settle_limits(struct super_block *sb, const char *options);

#endif /* _KSU_KINDS_SHMEM_H */
