/* SPDX-License-Identifier: GPL-2.0 */
/* What the files that save and restore mounts share with each other. */
#ifndef _KSU_MOUNT_INTERNAL_H
#define _KSU_MOUNT_INTERNAL_H

#include <linux/fs.h>
#include <linux/magic.h>
#include <linux/nsproxy.h>
#include <uapi/linux/mount.h>
#include <ksu/engine/kind.h>
#include <ksu/kinds/mount_tail.h>

#include "../../../../fs/pnode.h"

struct ksu_mount_rec;
struct ksu_ns_mount_rec;
struct ksu_path_rec;

/* The flags of a mount that an image can hold. */
#define KSU_MOUNT_FLAGS								\
	(MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC | MS_NOSYMFOLLOW | MS_NOATIME |	\
	 MS_NODIRATIME | MS_RELATIME | MS_UNBINDABLE)
/* The flags of a superblock that an image can hold. Each equals the SB_* of the same name. */
#define KSU_SB_FLAGS (MS_RDONLY | MS_SYNCHRONOUS | MS_DIRSYNC | MS_MANDLOCK | MS_LAZYTIME)

/*
 * The save and the restore both recurse from a mount to those that it depends on. This limit
 * bounds the use of the stack.
 */
#define KSU_MAX_MOUNT_NESTING 10
/* There is a limit because attaching mounts takes quadratic time if they are stacked. */
#define KSU_MAX_NS_MOUNTS 8192

static inline bool ksu_in_init_mnt_ns(struct vfsmount *mnt)
{
	return READ_ONCE(real_mount(mnt)->mnt_ns) == init_nsproxy.mnt_ns;
}

/* Returns whether @mnt shows all of its file system, with the owners as they are stored. */
static inline bool ksu_is_whole_mount(struct vfsmount *mnt)
{
	return mnt->mnt_root == mnt->mnt_sb->s_root && !is_idmapped_mnt(mnt);
}

static inline bool ksu_is_type(const struct super_block *sb, const char *type)
{
	return !strcmp(sb->s_type->name, type);
}

static inline bool ksu_is_nsfs(const struct super_block *sb)
{
	return sb->s_magic == NSFS_MAGIC;
}

/* Yields the common part of a namespace of any type, or passes an ERR_PTR() on. */
#define ksu_ns_common_of(namespace) ({					\
	typeof(namespace) __ns = (namespace);				\
									\
	IS_ERR(__ns) ? (struct ns_common *)ERR_CAST(__ns) : &__ns->ns;	\
})

/* Takes no reference. */
static inline struct path ksu_root_of(struct vfsmount *mnt)
{
	return (struct path){ .mnt = mnt, .dentry = mnt->mnt_root };
}

/* autofs.c */
void ksu_autofs_save(struct ksu_save *s, struct vfsmount *mnt, ksu_id_t id);
struct vfsmount *ksu_autofs_mount(const struct ksu_object *obj);

/* deleted_dir.c */
bool ksu_keeps_deleted_names(struct ksu_save *s, struct super_block *sb);
bool ksu_needs_deleted_dir(struct ksu_save *s, const struct dentry *dentry);

/* detached.c */
ksu_id_t ksu_detached_save(struct ksu_save *s, struct vfsmount *mnt);
void ksu_detached_require(struct ksu_save *s, struct vfsmount *mnt, ksu_id_t id);
struct vfsmount *ksu_root_mount_find(struct ksu_restore *r, struct ksu_object *obj);
struct vfsmount *ksu_detached_find(struct ksu_restore *r, struct ksu_object *obj);
bool ksu_fallback_lacks_mount(struct ksu_restore *r, const struct ksu_ns_mount_rec *rec);

/* flags.c */
u32 ksu_mnt_flags_to_image(unsigned int mnt_flags);
unsigned int ksu_mnt_flags_to_kernel(u32 flags);
u32 ksu_mnt_locks_to_image(unsigned int mnt_flags);
unsigned int ksu_mnt_locks_to_kernel(u32 locks);

/* filesystem.c */
int ksu_mount_rank(struct vfsmount *mnt);
struct vfsmount *ksu_get_primary_mount(struct ksu_save *s, struct super_block *sb);
const char *ksu_filesystem_blocker(struct ksu_save *s, struct super_block *sb, bool in_init_ns);
const char *ksu_mount_blocker(struct ksu_save *s, struct vfsmount *mnt);
const char *ksu_mount_options(struct ksu_save *s, struct super_block *sb);
void ksu_need_filesystem(struct ksu_save *s, struct super_block *sb);

/* init_mount.c */
ksu_id_t ksu_init_mount_save(struct ksu_save *s, struct vfsmount *mnt);
void ksu_init_mount_require(struct ksu_save *s, struct vfsmount *mnt);
struct vfsmount *ksu_init_mount_find(struct ksu_restore *r, struct ksu_object *obj);

/* init_ns.c */
void ksu_init_ns_check(struct ksu_save *s, struct vfsmount *mnt, const struct dentry *point);
struct mnt_namespace *ksu_init_ns_vacate(struct ksu_restore *r, struct ksu_object *obj,
					 struct ksu_object *root);

/* kernel_fs.c */
void ksu_kernel_fs_save(struct ksu_save *s, struct vfsmount *mnt, ksu_id_t id);
struct vfsmount *ksu_sysfs_mount(struct ksu_restore *r, const struct ksu_object *obj);

/* late_root.c */
bool ksu_is_late_root(const struct ksu_save *s, const struct dentry *dentry);
ksu_id_t ksu_late_root_save(struct ksu_save *s, struct vfsmount *mnt, ksu_id_t id);
struct ksu_object *ksu_late_place_of(const struct ksu_object *path);
int ksu_late_root_stand_in(struct ksu_restore *r, const struct ksu_object *obj, struct path *path);

/* loose_tree.c */
bool ksu_is_enterable(const struct ksu_object *obj);
ksu_id_t ksu_mount_tree_save(struct ksu_save *s, struct vfsmount *mnt);

/* masks.c */
void ksu_mask_note(struct ksu_save *s, struct vfsmount *mnt, const struct path *point,
		   const struct ksu_ns_mount_rec *rec);
unsigned int ksu_masks_complete(struct ksu_save *s, struct vfsmount *mnt, ksu_id_t id, ksu_id_t ns);
void ksu_mask_dropped(struct ksu_restore *r, const struct ksu_ns_mount_rec *rec);

/* mount.c */
struct vfsmount *ksu_get_machine_root(void);
void ksu_describe_mount(struct vfsmount *mnt, struct ksu_mount_rec *rec);
void ksu_mount_number_save(struct ksu_save *s, struct vfsmount *mnt, struct ksu_mount_rec *rec);
bool ksu_mark_required(struct ksu_save *s, const void *key, ksu_id_t id);
struct vfsmount *ksu_leave_out_or_fail(struct ksu_restore *r, struct ksu_object *obj,
				       const struct path *point, const char *why, int err);
struct vfsmount *ksu_verify_mount(struct ksu_restore *r, struct ksu_object *obj,
				  struct vfsmount *mnt, const struct path *point,
				  const struct path *root);

/* mount_ns.c */
ksu_id_t ksu_mounts_save(struct ksu_save *s, struct mnt_namespace *ns);

/* ns_mount.c */
bool ksu_ns_mount_list(struct ksu_save *s, struct mount *mnt, struct list_head *list);
void ksu_ns_mounts_save(struct ksu_save *s, struct list_head *list, ksu_id_t ns);
int ksu_ns_mount_create(struct ksu_restore *r, struct ksu_object *obj);

/* ns_place.c */
void ksu_ns_place_save(struct ksu_save *s, const struct path *path, ksu_id_t id);
int ksu_ns_get_path(struct path *path, struct ns_common *ns);
struct dentry *ksu_ns_place_find(struct ksu_restore *r, struct ksu_object *obj);
struct vfsmount *ksu_nsfs_mount(void);

/* ownership.c */
bool ksu_carries_fs_owner(const struct ksu_save *s, const struct super_block *sb);
void ksu_fs_owner_save(struct ksu_save *s, struct super_block *sb, ksu_id_t id);
bool ksu_carries_idmap(const struct ksu_save *s, const struct vfsmount *mnt);
void ksu_idmap_save(struct ksu_save *s, struct vfsmount *mnt, ksu_id_t id);
int ksu_idmap_restore(struct ksu_restore *r, const struct ksu_object *obj, struct vfsmount *mnt);

/* path.c */
bool ksu_can_carry_paths(struct ksu_save *s, struct super_block *sb);

/* path_name.c */
void ksu_path_name_save(struct ksu_save *s, const struct path *path, ksu_id_t id,
			struct ksu_path_rec *rec);
bool ksu_path_matches(struct dentry *dentry, const struct ksu_path_rec *rec);
struct dentry *ksu_path_name_find(struct ksu_restore *r, struct vfsmount *mnt,
				  const struct ksu_object *obj);

/* peer_group.c */
ksu_id_t ksu_peer_group_save(struct ksu_save *s, struct mount *mnt);
void ksu_peer_group_add(struct ksu_restore *r, struct ksu_object *member);

/* proc_instance.c */
void ksu_proc_instance_save(struct ksu_save *s, struct super_block *sb, ksu_id_t id);
struct vfsmount *ksu_proc_mount(struct ksu_restore *r, const struct ksu_object *obj);

/* superblock.c */
void ksu_describe_filesystem(struct ksu_save *s, struct vfsmount *mnt, struct ksu_mount_rec *rec);
struct vfsmount *ksu_mount_type(const char *type, u32 sb_flags, const char *source,
				const char *options);
int ksu_remount(struct super_block *sb, const struct ksu_mount_rec *rec);
bool ksu_is_same_filesystem(struct super_block *sb, const struct ksu_mount_rec *rec);
struct vfsmount *ksu_new_filesystem(struct ksu_restore *r, struct ksu_object *obj);
void ksu_new_filesystem_commit(struct ksu_restore *r, struct ksu_object *obj);
void ksu_new_filesystem_put(struct ksu_restore *r, struct ksu_object *obj);

/* unjournalled.c */
void ksu_unjournalled_save(struct ksu_save *s, struct vfsmount *mnt);
u32 ksu_unjournalled_flags(const struct ksu_mount_rec *rec);
void ksu_unjournalled_commit(const struct ksu_mount_rec *rec, struct super_block *sb);

#endif /* _KSU_MOUNT_INTERNAL_H */
