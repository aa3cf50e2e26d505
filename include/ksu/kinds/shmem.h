/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Shmem files are regular files on tmpfs or hugetlbfs, memfds, and the files behind
 * shared memory.
 */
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
 * Saves the inode of @file once, with its pages and all its names, and returns its id.
 * For that id, ksu_restore_get() returns a struct file that no process has open.
 */
ksu_id_t ksu_shmem_save(struct ksu_save *s, struct file *file);
/* Does the same, but without the names, for a file that perhaps no kept process uses. */
ksu_id_t ksu_shmem_inode_save(struct ksu_save *s, const struct path *path);
bool ksu_is_shmem(const struct inode *inode);
/* Allows vfs_link() to give a name to an inode that has none. */
void ksu_shmem_allow_link(struct inode *inode);
/* Blocks the update if a process that is not kept has @inode open, or has a shared mapping. */
void ksu_shmem_refuse_shared(struct ksu_save *s, struct inode *inode);
/* Blocks the update if the tmpfs inode at @path, of any type, would lose an attribute. */
void ksu_shmem_check_inode(struct ksu_save *s, const struct path *path);
/* Lets the restore set user.* attributes on @sb, even in a series whose tmpfs has none. */
void ksu_shmem_allow_user_xattrs(struct super_block *sb);

/* These fill an inode with existing folios. No other task may be able to reach it yet. */
int ksu_shmem_account(struct inode *inode, long nr_pages);
int ksu_shmem_add_folio(struct inode *inode, struct folio *folio, pgoff_t index);

/* Returns the inode number that @sb gives out next, or 0 if @sb is not a tmpfs. */
u64 ksu_shmem_next_ino(struct super_block *sb);
/*
 * Keeps the kernel's @internal tmpfs, or else all others, from giving out inode numbers
 * below @end. Only &ksu_kind.reserve may call this.
 */
void ksu_shmem_reserve_inos(bool internal, u64 end);

/*
 * The first function lifts the limits of a tmpfs for the length of the restore. The
 * second sets the limits in the mount @options, or the previous ones if that is NULL.
 * It sets no limit below what is in use. Both ignore other file systems.
 */
void ksu_shmem_lift_limits(struct super_block *sb);
void ksu_shmem_restore_limits(struct super_block *sb, const char *options);

#endif /* _KSU_KINDS_SHMEM_H */
