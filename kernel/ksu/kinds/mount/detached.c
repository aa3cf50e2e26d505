// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores a file system that has no primary mount. It comes back as a detached mount,
 * from which the kept namespaces then bind it.
 *
 * When the whole system is saved, the initial namespace counts as a kept one, and so that holds
 * for every file system but the rootfs. The root is an exception if the new boot has mounted it.
 */

#include <linux/string.h>
#include <ksu/engine/fallback.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/fscrypt.h>
#include <ksu/kinds/hugetlb.h>
#include <ksu/kinds/overlay.h>
#include <ksu/kinds/path.h>
#include <ksu/kinds/tmpfs.h>
#include <ksu/schema/fs.h>
#include <ksu/schema/mount.h>

#include "internal.h"

/* Decides how the restore gets @sb, which has no primary mount. */
static u32 origin_without_primary(struct ksu_save *s, struct super_block *sb)
{
	struct vfsmount *root = ksu_get_machine_root();
	bool is_root = sb == root->mnt_sb;

	mntput(root);
	if (ksu_filesystem_blocker(s, sb, false))
		return KSU_MOUNT_FOUND;
	if (s->whole_system && sb == init_nsproxy.mnt_ns->root->mnt.mnt_sb)
		return KSU_MOUNT_ROOTFS;
	return s->whole_system && is_root ? KSU_MOUNT_ROOT : KSU_MOUNT_DETACHED;
}

/* Returns the kernel's own node for the disk of @sb. No udev will have made links to it. */
static const char *device_node_of(struct ksu_save *s, const struct super_block *sb)
{
	size_t size = sizeof("/dev/") + sizeof(sb->s_id);
	char *node = ksu_save_alloc(s, size);

	if (node) {
		snprintf(node, size, "/dev/%s", sb->s_id);
		strreplace(node, '!', '/');
	}
	return node;
}

/* Adds what a file system needs, besides its options, when no user space will mount it. */
static void save_for_system(struct ksu_save *s, struct vfsmount *mnt, ksu_id_t id,
			    struct ksu_mount_rec *rec)
{
	if (IS_ENABLED(CONFIG_FS_ENCRYPTION) && ksu_has_fscrypt_keys(mnt->mnt_sb))
		ksu_refuse_mount(s, mnt, "has an fscrypt key. Lock its encrypted directories");
	if (mnt->mnt_sb->s_bdev) {
		rec->source = device_node_of(s, mnt->mnt_sb);
		ksu_unjournalled_save(s, mnt);
	} else if (ksu_is_overlay(mnt->mnt_sb)) {
		ksu_overlay_save(s, mnt, id);
	} else if (ksu_storage_of(mnt->mnt_sb) != KSU_STORAGE_MEMORY) {
		ksu_kernel_fs_save(s, mnt, id);
	} else if (ksu_is_hugetlbfs(mnt->mnt_sb)) {
		rec->options = ksu_hugetlb_minimum_save(s, mnt->mnt_sb, id, rec->options);
		ksu_tmpfs_save_all(s, mnt);
	} else {
		ksu_fs_owner_save(s, mnt->mnt_sb, id);
	}
}

/* Saves the file system of @mnt, which has no primary mount, once. */
ksu_id_t ksu_detached_save(struct ksu_save *s, struct vfsmount *mnt)
{
	struct path root = ksu_root_of(mnt);
	struct ksu_mount_rec rec;
	ksu_id_t id;

	if (!ksu_save_once(s, mount, mnt->mnt_sb, &id) || !ksu_save_path_get(s, &root))
		return id;
	ksu_describe_mount(mnt, &rec);
	rec.origin = origin_without_primary(s, mnt->mnt_sb);
	if (rec.origin == KSU_MOUNT_DETACHED || rec.origin == KSU_MOUNT_ROOT) {
		ksu_describe_filesystem(s, mnt, &rec);
		if (IS_ENABLED(CONFIG_PROC_FS) && ksu_is_type(mnt->mnt_sb, "proc"))
			ksu_proc_instance_save(s, mnt->mnt_sb, id);
		if (s->whole_system)
			save_for_system(s, mnt, id, &rec);
	}
	ksu_mount_number_save(s, mnt, &rec);
	return ksu_emit(s, mount, id, 0, &rec);
}

void ksu_detached_require(struct ksu_save *s, struct vfsmount *mnt, ksu_id_t id)
{
	const char *why = ksu_filesystem_blocker(s, mnt->mnt_sb, false);

	if (!ksu_mark_required(s, mnt->mnt_sb, id))
		return;
	if (why)
		ksu_refuse_mount(s, mnt, why);
	else
		ksu_need_filesystem(s, mnt->mnt_sb);
}

static struct vfsmount *find_root(struct ksu_restore *r, struct ksu_object *obj)
{
	struct vfsmount *mnt = ksu_verify_mount(r, obj, ksu_get_machine_root(), NULL, NULL);
	const struct ksu_mount_rec *rec = ksu_rec(obj, mount);
	int err;

	if (IS_ERR_OR_NULL(mnt) || !r->whole_system)
		return mnt;
	err = ksu_remount(mnt->mnt_sb, rec);
	if (!err)
		return mnt;
	mntput(mnt);
	return ERR_PTR(ksu_restore_fail(r, err, "cannot remount the root: %pe; its options were %s",
					ERR_PTR(err), rec->options));
}

static bool boot_is_in_rootfs(void)
{
	struct vfsmount *root = ksu_get_machine_root();
	bool is_rootfs = real_mount(root) == init_nsproxy.mnt_ns->root;

	mntput(root);
	return is_rootfs;
}

/* The init of a whole system may leave it to the restore to mount the root. */
struct vfsmount *ksu_root_mount_find(struct ksu_restore *r, struct ksu_object *obj)
{
	struct vfsmount *mnt;

	if (!r->whole_system || !boot_is_in_rootfs())
		return find_root(r, obj);
	mnt = ksu_new_filesystem(r, obj);
	if (IS_ERR(mnt))
		return ksu_leave_out_or_fail(r, obj, NULL, "mounting the root failed",
					     PTR_ERR(mnt));
	return mnt;
}

/* An engine mounts these for its containers, and they propagate to many other namespaces. */
static bool is_for_container(const struct ksu_mount_rec *rec)
{
	return !strcmp(rec->type, "overlay") || !strcmp(rec->type, "nsfs");
}

/* If the fallback failed here, it would lose every process for the sake of one file system. */
static bool can_do_without(struct ksu_restore *r, const struct ksu_mount_rec *rec, int err)
{
	const struct ksu_object *number = ksu_image_object(&r->image, rec->number);

	return r->whole_system && ksu_fallback_cause() && err != -ENOMEM &&
	       (is_for_container(rec) || (number && ksu_rec(number, fs_number)->major));
}

struct vfsmount *ksu_detached_find(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_mount_rec *rec = ksu_rec(obj, mount);
	struct vfsmount *mnt = ksu_new_filesystem(r, obj);

	if (!IS_ERR(mnt))
		return mnt;
	if (!can_do_without(r, rec, PTR_ERR(mnt)))
		return ksu_leave_out_or_fail(r, obj, NULL, "mounting failed", PTR_ERR(mnt));
	ksu_not_carried("the file system on %s, and all that was mounted on it: mounting failed (%pe)",
			rec->source, mnt);
	r->error[0] = '\0';
	return NULL;
}

static const struct ksu_object *filesystem_of(struct ksu_restore *r, ksu_id_t id)
{
	const struct ksu_object *place = ksu_image_object(&r->image, id);

	return ksu_image_object(&r->image, ksu_rec(place, path)->mount);
}

/*
 * Returns whether a fallback goes on without the mount @rec. It does if it lacks the file system
 * of its root or of its mount point, or the mount point for what a container uses.
 */
bool ksu_fallback_lacks_mount(struct ksu_restore *r, const struct ksu_ns_mount_rec *rec)
{
	const struct ksu_object *own = filesystem_of(r, rec->root);

	if (!r->whole_system || !ksu_fallback_cause())
		return false;
	if (!ksu_restore_get(r, own->id))
		return true;
	if (!rec->point)
		return false;
	if (!ksu_restore_get(r, filesystem_of(r, rec->point)->id))
		return true;
	return is_for_container(ksu_rec(own, mount)) && !ksu_restore_get_optional(r, rec->point);
}
