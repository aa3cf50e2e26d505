/* SPDX-License-Identifier: GPL-2.0 */
/* The numbers by which stat() tells files apart: st_dev and st_ino. */
#ifndef _KSU_KINDS_NUMBER_H
#define _KSU_KINDS_NUMBER_H

#include <linux/fs.h>
#include <ksu/engine/kind.h>

struct ns_common;

/*
 * Saves the device number of @sb. It must be called only once for each file system.
 * Returns 0 for one that is internal to the kernel, since those are saved in any case.
 */
ksu_id_t ksu_fs_number_save(struct ksu_save *s, struct super_block *sb);
/* Does the same for an internal file system that a namespace has to itself. */
ksu_id_t ksu_private_fs_number_save(struct ksu_save *s, struct super_block *sb);
/* Gives @sb the number of the record @id, unless @id is 0. Returns false if it cannot. */
bool ksu_fs_number_restore(struct ksu_restore *r, ksu_id_t id, struct super_block *sb);

/* Sets the number of @inode, which must not be on a disk. It does nothing if @ino is 0. */
void ksu_set_ino(struct inode *inode, u64 ino);

/* An inode number in /proc must be reserved in &ksu_kind.reserve before it is set. */
int ksu_proc_reserve_ino(u64 ino);
void ksu_proc_set_ino(struct inode *inode, u64 ino);

/* These save and restore the inode number of @ns, whose own record is @id or @obj. */
void ksu_ns_number_save(struct ksu_save *s, const struct ns_common *ns, ksu_id_t id);
void ksu_ns_number_restore(const struct ksu_object *obj, struct ns_common *ns);

#endif /* _KSU_KINDS_NUMBER_H */
