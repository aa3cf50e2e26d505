// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps the masks in /proc and /sys complete, although the next kernel has other files there.
 *
 * Container runtimes and systemd hide a list of paths, or make them read-only, but skip those that
 * do not exist. So if a mount has one of the usual masks, the save adds another like it for each
 * usual path that this kernel lacks. The restore leaves out a mount whose mount point is missing,
 * so only a kernel that has such a path gets its mask.
 */

#include <linux/xarray.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/path.h>
#include <ksu/schema/fs.h>
#include <ksu/schema/mount.h>

#include "internal.h"

/* These are from Docker, Podman and systemd. Earlier ones are more often hidden altogether. */
static const struct usual_path {
	const char *type, *name;
	bool is_dir;
} usual_paths[] = {
	{ "proc", "kcore" },
	{ "proc", "keys" },
	{ "proc", "timer_list" },
	{ "proc", "kallsyms" },
	{ "proc", "latency_stats" },
	{ "proc", "sysrq-trigger" },
	{ "proc", "mtrr" },
	{ "proc", "acpi", true },
	{ "proc", "scsi", true },
	{ "proc", "asound", true },
	{ "proc", "bus", true },
	{ "sysfs", "firmware", true },
	{ "sysfs", "devices/virtual/powercap", true },
	{ "sysfs", "fs/selinux", true },
};

/* A mask to copy. It is on the usual path @nr, and hides that unless it @is_read_only_bind. */
struct model {
	struct ksu_ns_mount_rec rec;
	unsigned int nr;
	bool is_read_only_bind;
};

/* What a proc or a sysfs has mounted on the usual paths. @models are for files and directories. */
struct masks {
	DECLARE_BITMAP(covered, ARRAY_SIZE(usual_paths));
	struct model models[2];
};

/* The struct masks of a mount, by the id of its ns_mount record. */
DEFINE_KSU_SAVE_XARRAY(masks_by_mount);

static int find_usual(const char *type, const char *name)
{
	for (unsigned int nr = 0; nr < ARRAY_SIZE(usual_paths); nr++)
		if (!strcmp(usual_paths[nr].type, type) && !strcmp(usual_paths[nr].name, name))
			return nr;
	return -ENOENT;
}

static bool can_have_masks(const char *type)
{
	return !strcmp(type, "proc") || !strcmp(type, "sysfs");
}

/* Returns the number of the usual path that @point is, or an errno. */
static int identify(const struct path *point)
{
	const char *name, *type = point->dentry->d_sb->s_type->name;
	char buf[32];

	if (!can_have_masks(type) || !ksu_is_whole_mount(point->mnt))
		return -ENOENT;
	name = dentry_path_raw(point->dentry, buf, sizeof(buf));
	return IS_ERR(name) ? PTR_ERR(name) : find_usual(type, name + 1);
}

static struct masks *get_masks(struct ksu_save *s, ksu_id_t id)
{
	struct masks *masks = xa_load(masks_by_mount(s), id);

	if (masks)
		return masks;
	masks = ksu_save_alloc(s, sizeof(*masks));
	ksu_refuse_error(s, xa_err(xa_store(masks_by_mount(s), id, masks, GFP_KERNEL)),
			 "list the masks");
	return masks;
}

/* Takes note of @mnt, which has the record @rec, if its mount @point is a usual path. */
void ksu_mask_note(struct ksu_save *s, struct vfsmount *mnt, const struct path *point,
		   const struct ksu_ns_mount_rec *rec)
{
	int nr = s->whole_system && !ksu_in_init_mnt_ns(mnt) ? identify(point) : -ENOENT;
	bool is_read_only_bind = mnt->mnt_root == point->dentry && rec->flags & MS_RDONLY;
	bool hides = ksu_storage_of(mnt->mnt_sb) == KSU_STORAGE_MEMORY && !is_idmapped_mnt(mnt);
	struct masks *masks = nr < 0 ? NULL : get_masks(s, rec->parent);
	struct model *model;

	if (!masks)
		return;
	__set_bit(nr, masks->covered);
	model = &masks->models[usual_paths[nr].is_dir];
	if ((hides || is_read_only_bind) && (!model->rec.root || nr < model->nr))
		*model = (struct model){ *rec, nr, is_read_only_bind };
}

static bool is_missing(struct ksu_save *s, struct super_block *sb, const char *name)
{
	struct dentry *dentry = ksu_follow_name(sb, name);

	if (!IS_ERR(dentry))
		dput(dentry);
	else if (dentry == ERR_PTR(-ENOENT))
		return true;
	ksu_refuse_error(s, PTR_ERR_OR_ZERO(dentry), "look for a path to mask");
	return false;
}

static void add_mask(struct ksu_save *s, struct vfsmount *parent, const struct usual_path *path,
		     const struct model *model, ksu_id_t ns)
{
	struct ksu_ns_mount_rec rec = model->rec;
	struct ksu_path_rec point = {
		.mount = ksu_filesystem_save(s, parent, true),
		.name = path->name,
		.type = path->is_dir ? S_IFDIR : S_IFREG,
		.optional = true,
	};

	rec.point = ksu_emit(s, path, 0, 0, &point);
	if (model->is_read_only_bind)
		rec.root = rec.point;
	rec.group = 0;
	rec.slave = false;
	ksu_emit(s, ns_mount, 0, ns, &rec);
}

/* Adds to the namespace @ns the masks that its mount @mnt, or @id, may need. Returns how many. */
unsigned int ksu_masks_complete(struct ksu_save *s, struct vfsmount *mnt, ksu_id_t id, ksu_id_t ns)
{
	const struct masks *masks = xa_load(masks_by_mount(s), id);
	unsigned int nr, count = 0;

	if (!masks)
		return 0;
	for_each_clear_bit(nr, masks->covered, ARRAY_SIZE(usual_paths)) {
		const struct usual_path *path = &usual_paths[nr];
		const struct model *model = &masks->models[path->is_dir];

		if (model->rec.root && ksu_is_type(mnt->mnt_sb, path->type) &&
		    is_missing(s, mnt->mnt_sb, path->name)) {
			add_mask(s, mnt, path, model, ns);
			count++;
		}
	}
	return count;
}

/*
 * The mount point of @rec is missing. That exposes nothing now, but a later kernel may have the
 * path again, and only a usual one would get its mask back.
 */
void ksu_mask_dropped(struct ksu_restore *r, const struct ksu_ns_mount_rec *rec)
{
	const struct ksu_path_rec *point;
	const char *type;

	if (!r->whole_system || !rec->point)
		return;
	point = ksu_rec(ksu_image_object(&r->image, rec->point), path);
	type = ksu_rec(ksu_image_object(&r->image, point->mount), mount)->type;
	if (can_have_masks(type) && find_usual(type, point->name) < 0)
		ksu_not_carried("the mount on /%s in a %s, a path that this kernel lacks",
				point->name, type);
}
