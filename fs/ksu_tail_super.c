// SPDX-License-Identifier: GPL-2.0
/*
 * Gives each file system its old device number.
 *
 * A file system without a disk takes the first anonymous minor that is free, so its
 * number can differ from boot to boot. The old minors are therefore reserved early, and
 * each is given to its file system once that is known. The kernel's internal file
 * systems get theirs before user space starts, and the others when the restore finds
 * their mounts.
 *
 * From super.c this needs unnamed_dev_ida, super_blocks and sb_lock.
 */

#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/number.h>
#include <ksu/kinds/shmem.h>
#include <ksu/schema/fs.h>

/*
 * The record for each minor that has been reserved. Its live object is the superblock
 * that has been given the minor. This is static because an initcall uses it, and has no
 * struct ksu_restore. The XArray's own lock protects it, and no two users run at the
 * same time.
 */
static DEFINE_XARRAY(ksu_kept_minors);

static bool ksu_is_internal(const struct super_block *sb)
{
	return sb->s_flags & SB_KERNMOUNT && !MAJOR(sb->s_dev);
}

static ksu_id_t ksu_fs_number_emit(struct ksu_save *s, struct super_block *sb, const char *internal)
{
	struct ksu_fs_number_rec rec = {
		.major = MAJOR(sb->s_dev),
		.minor = MINOR(sb->s_dev),
		.internal = internal,
		.next_ino = ksu_shmem_next_ino(sb),
	};

	return ksu_emit(s, fs_number, 0, 0, &rec);
}

ksu_id_t ksu_fs_number_save(struct ksu_save *s, struct super_block *sb)
{
	return ksu_is_internal(sb) ? 0 : ksu_fs_number_emit(s, sb, NULL);
}

ksu_id_t ksu_private_fs_number_save(struct ksu_save *s, struct super_block *sb)
{
	return ksu_fs_number_emit(s, sb, NULL);
}

/*
 * Saves the numbers of the kernel's internal file systems. That is the oldest
 * superblock of each type, which is the last in fs_supers. Any others belong to drivers
 * or namespaces.
 */
static void ksu_save_internal_numbers(struct ksu_save *s)
{
	struct super_block *sb;

	spin_lock(&sb_lock);
	list_for_each_entry(sb, &super_blocks, s_list)
		if (ksu_is_internal(sb) && sb->s_flags & SB_BORN &&
		    !hlist_unhashed(&sb->s_instances) && !sb->s_instances.next)
			ksu_fs_number_emit(s, sb, sb->s_type->name);
	spin_unlock(&sb_lock);
}

static const char *ksu_fs_number_validate(const struct ksu_image *image,
					  const struct ksu_object *obj)
{
	const struct ksu_fs_number_rec *rec = ksu_rec(obj, fs_number);

	return rec->major || rec->minor ? NULL : "bad device number";
}

struct ksu_renumbering {
	dev_t dev;
	int err;
};

static void ksu_renumber_if_taken(struct super_block *sb, void *data)
{
	struct ksu_renumbering *renumbering = data;

	if (sb->s_dev == renumbering->dev)
		renumbering->err = get_anon_bdev(&sb->s_dev);
}

static int ksu_fs_number_reserve(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_fs_number_rec *rec = ksu_rec(obj, fs_number);
	struct ksu_renumbering renumbering = { .dev = MKDEV(0, rec->minor) };

	if (rec->major)
		return 0;
	ksu_shmem_reserve_inos(*rec->internal, rec->next_ino);

	/*
	 * A few file systems are mounted before the image is read. One that has taken
	 * this minor gets another.
	 */
	renumbering.err = ida_alloc_range(&unnamed_dev_ida, rec->minor, rec->minor, GFP_KERNEL);
	if (renumbering.err == -ENOSPC)
		iterate_supers(ksu_renumber_if_taken, &renumbering);
	if (renumbering.err < 0)
		return renumbering.err;
	return xa_insert(&ksu_kept_minors, rec->minor, obj, GFP_KERNEL);
}

/* Returns whether @sb has the number of the record @obj afterwards. */
static bool ksu_give_number(struct ksu_object *obj, struct super_block *sb)
{
	const struct ksu_fs_number_rec *rec = ksu_rec(obj, fs_number);
	dev_t dev = MKDEV(rec->major, rec->minor);

	/*
	 * A disk gets its number from its driver. A reserved minor goes to only one
	 * file system, and a file system gets only one reserved minor.
	 */
	if (rec->major || MAJOR(sb->s_dev) || obj->live ||
	    xa_load(&ksu_kept_minors, MINOR(sb->s_dev)))
		return sb->s_dev == dev;

	free_anon_bdev(xchg(&sb->s_dev, dev));
	obj->live = sb;
	return true;
}

bool ksu_fs_number_restore(struct ksu_restore *r, ksu_id_t id, struct super_block *sb)
{
	return !id || ksu_give_number(ksu_image_object(&r->image, id), sb);
}

static void ksu_number_if_internal(struct super_block *sb, void *data)
{
	struct ksu_object *obj = data;

	if (ksu_is_internal(sb) && !strcmp(sb->s_type->name, ksu_rec(obj, fs_number)->internal))
		ksu_give_number(obj, sb);
}

static int __init ksu_number_internal_filesystems(void)
{
	struct ksu_object *obj;
	unsigned long minor;

	xa_for_each(&ksu_kept_minors, minor, obj)
		if (*ksu_rec(obj, fs_number)->internal)
			iterate_supers(ksu_number_if_internal, obj);
	return 0;
}
late_initcall(ksu_number_internal_filesystems);

static void ksu_fs_number_put(struct ksu_restore *r, struct ksu_object *obj)
{
	u32 minor = ksu_rec(obj, fs_number)->minor;

	if (xa_cmpxchg(&ksu_kept_minors, minor, obj, NULL, 0) == obj && !obj->live)
		free_anon_bdev(MKDEV(0, minor));
}

static const struct ksu_kind ksu_fs_number_kind = {
	.stage		= KSU_STAGE_FILES,
	.save_all	= ksu_save_internal_numbers,
	.validate	= ksu_fs_number_validate,
	.reserve	= ksu_fs_number_reserve,
	.put		= ksu_fs_number_put,
};

ksu_register_kind(fs_number, ksu_fs_number_kind);
