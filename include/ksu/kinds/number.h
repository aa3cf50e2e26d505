/* SPDX-License-Identifier: GPL-2.0 */
/* The numbers by which stat() tells files apart: st_dev and st_ino. */
#ifndef _KSU_KINDS_NUMBER_H
#define _KSU_KINDS_NUMBER_H

#include <linux/fs.h>
#include <ksu/engine/kind.h>

struct ns_common;

/* Saves the device number of a file system that can be mounted. Call it once for each. */
ksu_id_t ksu_fs_number_save(struct ksu_save *s, struct super_block *sb);
/* Gives @sb the number of the record @id, unless that is 0. False if it cannot have it. */
bool ksu_fs_number_restore(struct ksu_restore *r, ksu_id_t id, struct super_block *sb);

/* Not for an inode on a disk. The number 0 stands for one that is not known. */
void ksu_set_ino(struct inode *inode, u64 ino);

/* The same in /proc, where the number must have been reserved early in the boot. */
int ksu_proc_reserve_ino(u64 ino);
void ksu_proc_set_ino(struct inode *inode, u64 ino);

/* The number of a namespace, whose own record is @id or @obj. */
void ksu_ns_number_save(struct ksu_save *s, const struct ns_common *ns, ksu_id_t id);
void ksu_ns_number_restore(const struct ksu_object *obj, struct ns_common *ns);

#endif /* _KSU_KINDS_NUMBER_H */
