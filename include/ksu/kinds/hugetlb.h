/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the code for hugetlb memory offers the other kinds. A regular file on hugetlbfs is
 * saved as a shmem record, with a hugetlb_file as its child.
 *
 * Except for the inline ones, these functions exist only with CONFIG_HUGETLBFS. So call them
 * only if one of those, or is_vm_hugetlb_page(), has said that the memory is of this sort.
 */
#ifndef _KSU_KINDS_HUGETLB_H
#define _KSU_KINDS_HUGETLB_H

#include <linux/fs.h>
#include <linux/magic.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/schema/hugetlb.h>

/* The flags that KSU carries for other mappings, but that one of hugetlb memory never has. */
#define KSU_NOT_FOR_HUGETLB (VM_LOCKED | VM_MERGEABLE)

static inline bool ksu_is_hugetlbfs(const struct super_block *sb)
{
	return IS_ENABLED(CONFIG_HUGETLBFS) && sb->s_magic == HUGETLBFS_MAGIC;
}

static inline bool ksu_is_hugetlb_file(const struct ksu_object *shmem)
{
	return IS_ENABLED(CONFIG_HUGETLBFS) && ksu_first_child(shmem, hugetlb_file);
}

/* Saves the reservations of the file at @path, whose record is @id, and lists its @pages. */
void ksu_hugetlb_file_save(struct ksu_save *s, const struct path *path, ksu_id_t id,
			   struct ksu_blob *pages);
/* Returns an empty file without a name, on @mnt or, if that is NULL, on the kernel's own mount. */
struct file *ksu_hugetlb_file_new(struct ksu_restore *r, const struct ksu_object *shmem,
				  struct vfsmount *mnt);
int ksu_hugetlb_file_fill(struct ksu_restore *r, const struct ksu_object *shmem,
			  struct inode *inode);
unsigned int *ksu_hugetlb_seals(struct inode *inode);

/* Saves the min_size= of @sb for its mount record @id. Returns the options to mount it with. */
const char *ksu_hugetlb_minimum_save(struct ksu_save *s, struct super_block *sb, ksu_id_t id,
				     const char *options);

/* These carry the reservation of a private mapping, and its anonymous pages. */
void ksu_hugetlb_reserve_save(struct ksu_save *s, struct vm_area_struct *vma, ksu_id_t id);
int ksu_hugetlb_reserve_restore(struct ksu_restore *r, struct vm_area_struct *vma,
				const struct ksu_object *obj);
void ksu_hugetlb_anon_save(struct ksu_save *s, struct vm_area_struct *vma, struct ksu_blob *pages);
int ksu_hugetlb_anon_restore(struct ksu_restore *r, struct vm_area_struct *vma,
			     const struct ksu_blob *pages);
/* Calls f_op->mmap() for @vma, but reserves no pages. */
int ksu_hugetlb_mmap(struct vm_area_struct *vma);

#endif /* _KSU_KINDS_HUGETLB_H */
