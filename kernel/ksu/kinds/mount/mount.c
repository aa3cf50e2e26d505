// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores "mount" records. They describe the mounts of the initial mount
 * namespace (init_mount.c), the file systems that only kept namespaces have mounted
 * (detached.c), and references to the mounts of those namespaces.
 * filesystem.c explains what a primary mount is.
 *
 * A mount is required if a kept process cannot do without it. If a required mount cannot
 * be restored, that blocks the update or fails the restore. Any other is just left out.
 */

#include <linux/fs_struct.h>
#include <linux/init_task.h>
#include <ksu/engine/fallback.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/number.h>
#include <ksu/kinds/path.h>
#include <ksu/kinds/shmem.h>
#include <ksu/schema/fs.h>
#include <ksu/schema/mount.h>

#include "internal.h"

/* How deep the recursion from one mount to another is at the moment. */
DEFINE_KSU_RESTORE_SLOT(restore_nesting, unsigned int, NULL, NULL);

/* Returns the machine's root mount with a reference, even if the caller is in a chroot. */
struct vfsmount *ksu_get_machine_root(void)
{
	struct path root;

	task_lock(&init_task);
	get_fs_root(init_task.fs, &root);
	task_unlock(&init_task);
	dput(root.dentry);
	return root.mnt;
}

void ksu_describe_mount(struct vfsmount *mnt, struct ksu_mount_rec *rec)
{
	struct super_block *sb = mnt->mnt_sb;

	*rec = (struct ksu_mount_rec){
		.type = sb->s_type->name,
		.source = real_mount(mnt)->mnt_devname,
		.flags = ksu_mnt_flags_to_image(mnt->mnt_flags),
	};
	if (ksu_storage_of(sb) == KSU_STORAGE_DISK)
		rec->uuid = ksu_uuid_of(sb);
}

/*
 * The device number matters only for a file system on which files can be kept, or if the
 * processes that have mounted it are kept too.
 */
void ksu_mount_number_save(struct ksu_save *s, struct vfsmount *mnt, struct ksu_mount_rec *rec)
{
	if (rec->origin != KSU_MOUNT_FOUND &&
	    (s->whole_system || ksu_storage_of(mnt->mnt_sb) != KSU_STORAGE_OTHER))
		rec->number = ksu_fs_number_save(s, mnt->mnt_sb);
}

/* Marks the record @id, which stands for @key, as required. Returns true the first time. */
bool ksu_mark_required(struct ksu_save *s, const void *key, ksu_id_t id)
{
	ksu_id_t mark;

	return ksu_save_once(s, mount_need, key, &mark) &&
	       ksu_emit(s, mount_need, mark, id, &(struct ksu_mount_need_rec){});
}

ksu_id_t ksu_filesystem_save(struct ksu_save *s, struct vfsmount *mnt, bool required)
{
	struct vfsmount *primary = ksu_get_primary_mount(s, mnt->mnt_sb);
	ksu_id_t id = primary ? ksu_init_mount_save(s, primary) : ksu_detached_save(s, mnt);

	if (required && primary)
		ksu_init_mount_require(s, primary);
	else if (required)
		ksu_detached_require(s, mnt, id);
	mntput(primary);
	return id;
}

/*
 * Saves a reference to a mount of a kept namespace. This has to wait until that namespace
 * has been saved, and has given its mounts their ids. With the whole system, any other mount
 * brings its namespace or its tree along.
 */
static void save_member_mount(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct vfsmount *mnt = live;
	const char *why = ksu_mount_blocker(s, mnt);
	struct ksu_mount_rec rec = {
		.origin = KSU_MOUNT_MEMBER,
		.member = ksu_save_find(s, ns_mount, mnt),
	};

	if (!rec.member && s->whole_system && ksu_mount_tree_save(s, mnt))
		rec.member = ksu_save_find(s, ns_mount, mnt);
	if (!rec.member)
		why = "is unmounted, or in a mount namespace that no kept process uses";
	if (why)
		ksu_refuse_mount(s, mnt, why);
	else
		ksu_filesystem_save(s, mnt, true);
	ksu_emit(s, mount, id, 0, &rec);
}

ksu_id_t ksu_mount_save(struct ksu_save *s, struct vfsmount *mnt)
{
	struct path root = ksu_root_of(mnt);
	ksu_id_t id;

	if (ksu_in_init_mnt_ns(mnt) && !s->whole_system) {
		id = ksu_init_mount_save(s, mnt);
		ksu_init_mount_require(s, mnt);
	} else if (ksu_save_once(s, mount, mnt, &id) && ksu_save_path_get(s, &root)) {
		if (s->whole_system && ksu_save_find(s, ns_mount, mnt))
			save_member_mount(s, mnt, id);
		else
			ksu_save_later(s, save_member_mount, mnt, id);
	}
	return id;
}

/* Returns whether restoring @path, whose mount is at level @nesting, would recurse too deeply. */
static bool nests_too_deeply(const struct ksu_image *image, ksu_id_t path, unsigned int nesting)
{
	const struct ksu_object *obj = ksu_image_object(image, path);
	const struct ksu_mount_rec *rec;

	if (!obj)
		return false;
	rec = ksu_rec(ksu_image_object(image, ksu_rec(obj, path)->mount), mount);
	return nesting == KSU_MAX_MOUNT_NESTING ||
	       nests_too_deeply(image, rec->point, nesting + 1) ||
	       nests_too_deeply(image, rec->root, nesting + 1);
}

static const char *mount_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_mount_rec *rec = ksu_rec(obj, mount);

	if (rec->flags & ~KSU_MOUNT_FLAGS || rec->sb_flags & ~KSU_SB_FLAGS)
		return "unknown mount flags";
	if ((rec->origin == KSU_MOUNT_MEMBER) != !!rec->member)
		return "its origin and its member field disagree";
	/* This leaves one level for a mount in a kept namespace that depends on this one. */
	if (nests_too_deeply(image, rec->point, 2) || nests_too_deeply(image, rec->root, 2))
		return "mounts are nested too deeply";
	return NULL;
}

/*
 * Handles a mount that cannot be restored. If the mount is required, or memory has run
 * out, this fails the restore and returns an ERR_PTR(). Otherwise it logs a warning and
 * returns NULL.
 */
noinline_for_stack struct vfsmount *
ksu_leave_out_or_fail(struct ksu_restore *r, struct ksu_object *obj, const struct path *point,
		      const char *why, int err)
{
	const struct ksu_mount_rec *rec = ksu_rec(obj, mount);
	char text[KSU_REASON_LEN];

	if (point)
		snprintf(text, sizeof(text), "cannot mount %s on %pd4: %s (%pe)", rec->source,
			 point->dentry, why, ERR_PTR(err));
	else
		snprintf(text, sizeof(text), "cannot mount %s: %s (%pe)", rec->source, why,
			 ERR_PTR(err));
	if (err == -ENOMEM || ksu_first_child(obj, mount_need))
		return ERR_PTR(ksu_restore_fail(r, err, "%s", text));
	pr_warn("ksu: %*pE; kept mount namespaces go without it\n", (int)strlen(text), text);
	return NULL;
}

static bool is_same_mount(struct vfsmount *mnt, const struct ksu_mount_rec *rec,
			  const struct path *root)
{
	if (root)
		return mnt->mnt_root == root->dentry;
	return ksu_is_same_filesystem(mnt->mnt_sb, rec) &&
	       (rec->origin != KSU_MOUNT_INIT_NS || ksu_is_whole_mount(mnt));
}

/* Returns @mnt if it is what @obj describes, and otherwise drops the reference to it. */
struct vfsmount *ksu_verify_mount(struct ksu_restore *r, struct ksu_object *obj,
				  struct vfsmount *mnt, const struct path *point,
				  const struct path *root)
{
	if (!mnt)
		return ksu_leave_out_or_fail(r, obj, point, "the new boot has not mounted it",
					     -ENOENT);
	if (is_same_mount(mnt, ksu_rec(obj, mount), root))
		return mnt;
	mntput(mnt);
	return ksu_leave_out_or_fail(r, obj, point, "something else is mounted there", -ESTALE);
}

static struct vfsmount *find_member(struct ksu_restore *r, const struct ksu_mount_rec *rec)
{
	struct ksu_object *member = ksu_image_object(&r->image, rec->member);
	void *ns = ksu_restore_get(r, member->parent->id);

	if (IS_ERR(ns))
		return ns;
	if (!member->live)
		return ERR_PTR(ksu_restore_fail(r, -ENOENT,
						"cannot restore the mount of %s in a namespace",
						ksu_rec(member, ns_mount)->source));
	return mntget(member->live);
}

static struct vfsmount *find_mount(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_mount_rec *rec = ksu_rec(obj, mount);

	switch (rec->origin) {
	case KSU_MOUNT_ROOT:
		return ksu_root_mount_find(r, obj);
	case KSU_MOUNT_ROOTFS:
		return mntget(&init_nsproxy.mnt_ns->root->mnt);
	case KSU_MOUNT_DETACHED:
		return ksu_detached_find(r, obj);
	case KSU_MOUNT_MEMBER:
		return find_member(r, rec);
	default:
		return ksu_init_mount_find(r, obj);
	}
}

/*
 * Gives @sb its old device number. Programs tell files apart by st_dev and st_ino, so
 * with another number they could mistake one file for another. For a required mount,
 * that fails the restore if there is a fallback. Without one it is only logged, because
 * failing would end the processes.
 */
static int restore_number(struct ksu_restore *r, struct ksu_object *obj, struct super_block *sb)
{
	const struct ksu_mount_rec *rec = ksu_rec(obj, mount);
	const struct ksu_fs_number_rec *old;
	char why[KSU_REASON_LEN];

	if (ksu_fs_number_restore(r, rec->number, sb) || !ksu_first_child(obj, mount_need))
		return 0;
	old = ksu_rec(ksu_image_object(&r->image, rec->number), fs_number);
	snprintf(why, sizeof(why), "the file system from %.64s was device %u:%u, and is now %u:%u",
		 rec->source, old->major, old->minor, MAJOR(sb->s_dev), MINOR(sb->s_dev));
	if (ksu_can_fall_back())
		return ksu_restore_fail(r, -EXDEV, "%s", why);
	ksu_not_carried("%s", why);
	return 0;
}

/* Returns whether @rec stands for a whole file system, and not for a further mount of one. */
static bool stands_for_filesystem(const struct ksu_mount_rec *rec)
{
	return rec->origin != KSU_MOUNT_FOUND && rec->origin != KSU_MOUNT_MEMBER && !rec->root;
}

/* The live object is a vfsmount, or NULL if the mount is left out. */
static void *mount_create(struct ksu_restore *r, struct ksu_object *obj)
{
	struct vfsmount *mnt = ERR_PTR(-ELOOP);
	int err;

	if (++*restore_nesting(r) <= KSU_MAX_MOUNT_NESTING)
		mnt = find_mount(r, obj);
	--*restore_nesting(r);
	if (IS_ERR_OR_NULL(mnt))
		return mnt;

	err = restore_number(r, obj, mnt->mnt_sb);
	if (err) {
		mntput(mnt);
		return ERR_PTR(err);
	}
	if (stands_for_filesystem(ksu_rec(obj, mount)))
		ksu_shmem_lift_limits(mnt->mnt_sb);
	return mnt;
}

struct vfsmount *ksu_mount_get(struct ksu_restore *r, ksu_id_t id)
{
	return ksu_restore_get(r, id) ?: ERR_PTR(-ENODEV);
}

static void mount_put(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_mount_rec *rec = ksu_rec(obj, mount);
	bool has_options = rec->origin == KSU_MOUNT_INIT_NS || rec->origin == KSU_MOUNT_DETACHED;
	struct vfsmount *mnt = obj->live;

	if (mnt && stands_for_filesystem(rec))
		ksu_shmem_restore_limits(mnt->mnt_sb,
					 r->committed && has_options ? rec->options : NULL);
	ksu_new_filesystem_put(r, obj);
	mntput(mnt);
}

static const struct ksu_kind mount_kind = {
	.validate	= mount_validate,
	.create		= mount_create,
	.commit		= ksu_new_filesystem_commit,
	.put		= mount_put,
	.is_common	= ksu_always_common,
};

ksu_register_kind(mount, mount_kind);
