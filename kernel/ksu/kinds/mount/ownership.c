// SPDX-License-Identifier: GPL-2.0
/*
 * Carries what user namespaces do to the mounts of a whole system. One may own a file system,
 * as in rootless containers. Or a mount may have its id maps, as with the directories of
 * DynamicUser=. All other records have the ids of the initial namespace.
 */

#include <linux/fs.h>
#include <linux/magic.h>
#include <ksu/engine/feature.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/sandbox.h>
#include <ksu/schema/fs.h>
#include <ksu/schema/isolation.h>

#include "../../../../fs/internal.h"
#include "internal.h"

#include <ksu/compat/idmap.h>

/* These types take an fs_owner record. */
static bool can_change_hands(const char *type)
{
	return !strcmp(type, "tmpfs") || !strcmp(type, "ramfs") || !strcmp(type, "devpts");
}

/* A proc, a sysfs and an mqueue get their owner from their namespace. */
bool ksu_carries_fs_owner(const struct ksu_save *s, const struct super_block *sb)
{
	if (sb->s_user_ns == &init_user_ns || ksu_is_type(sb, "proc"))
		return true;
	return s->whole_system && (can_change_hands(sb->s_type->name) ||
				   ksu_is_type(sb, "sysfs") || ksu_is_type(sb, "mqueue"));
}

void ksu_fs_owner_save(struct ksu_save *s, struct super_block *sb, ksu_id_t id)
{
	struct ksu_fs_owner_rec rec = { .ns = ksu_user_ns_save(s, sb->s_user_ns) };

	if (rec.ns)
		ksu_emit(s, fs_owner, 0, id, &rec);
}

static const char *owner_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_mount_rec *mount = ksu_rec(obj->parent, mount);

	if (mount->origin != KSU_MOUNT_DETACHED || !can_change_hands(mount->type))
		return "its file system cannot change hands";
	return obj == ksu_first_child(obj->parent, fs_owner) ? NULL : "it is not the only one";
}

static void *owner_create(struct ksu_restore *r, struct ksu_object *obj)
{
	return ksu_user_ns_get(r, ksu_rec(obj, fs_owner)->ns);
}

/*
 * The file system changes hands only now. The restore could not have filled it afterwards,
 * because a task can create no file there unless its own ids are mapped in the namespace.
 */
static void owner_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	struct vfsmount *detached = obj->parent->live;
	struct user_namespace *owner = obj->live;
	struct super_block *sb;
	struct mount *mnt;

	if (!detached)
		return;
	sb = detached->mnt_sb;

	guard(rwsem_write)(&sb->s_umount);
	read_seqlock_excl(&mount_lock);
	list_for_each_entry(mnt, &sb->s_mounts, mnt_instance)
		ksu_mnt_follow_owner(&mnt->mnt, owner);
	read_sequnlock_excl(&mount_lock);
	if (sb->s_magic != DEVPTS_SUPER_MAGIC)
		sb->s_iflags |= SB_I_NODEV;
	put_user_ns(sb->s_user_ns);
	sb->s_user_ns = get_user_ns(owner);
}

static const struct ksu_kind owner_kind = {
	.validate	= owner_validate,
	.create		= owner_create,
	.commit		= owner_commit,
};

ksu_register_kind(fs_owner, owner_kind);

bool ksu_carries_idmap(const struct ksu_save *s, const struct vfsmount *mnt)
{
	if (!is_idmapped_mnt(mnt))
		return true;
	return s->whole_system && (ksu_storage_of(mnt->mnt_sb) == KSU_STORAGE_DISK ||
				   mnt->mnt_sb->s_magic == TMPFS_MAGIC);
}

void ksu_idmap_save(struct ksu_save *s, struct vfsmount *mnt, ksu_id_t id)
{
	struct ksu_mount_idmap_rec rec;

	if (!IS_ENABLED(CONFIG_USER_NS) || !is_idmapped_mnt(mnt) || !ksu_carries_idmap(s, mnt))
		return;
	if (mnt->mnt_sb->s_magic == TMPFS_MAGIC)
		ksu_need(s, "tmpfs_idmap");
	rec.maps = ksu_id_maps_save(s, ksu_mnt_uid_map(mnt), ksu_mnt_gid_map(mnt));
	ksu_emit(s, mount_idmap, 0, id, &rec);
}

/* @mnt is the new mount for the ns_mount record @obj, and is not attached yet. */
int ksu_idmap_restore(struct ksu_restore *r, const struct ksu_object *obj, struct vfsmount *mnt)
{
	const struct ksu_object *idmap = ksu_first_child(obj, mount_idmap);
	struct user_namespace *maps;

	if (!idmap)
		return 0;
	if (is_idmapped_mnt(mnt) || !(mnt->mnt_sb->s_type->fs_flags & FS_ALLOW_IDMAP))
		return ksu_restore_fail(r, -EINVAL, "cannot map the ids of a mount of %s",
					mnt->mnt_sb->s_id);
	maps = ksu_user_ns_get(r, ksu_rec(idmap, mount_idmap)->maps);
	return PTR_ERR_OR_ZERO(maps) ?: ksu_mnt_set_idmap(mnt, maps);
}

/* The record is plain data. The kind only tells the old kernel that this one acts on it. */
static const struct ksu_kind idmap_kind = {};

ksu_register_kind(mount_idmap, idmap_kind);
