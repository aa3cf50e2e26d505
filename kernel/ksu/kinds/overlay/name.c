// SPDX-License-Identifier: GPL-2.0
/*
 * Carries what a lookup cannot tell about a name on an overlay.
 *
 * A file that has been copied up remembers its origin, the lower file. It has its inode number
 * from that, and older mappings still show it. A new lookup does not find the origin if the
 * overlay was mounted in a user namespace, or if the lower file has hard links.
 *
 * A deleted name is put together from its files in the layers, which changes nothing there. The
 * lower one still exists, and the upper one is carried like any deleted file on a disk.
 */

#include <linux/slab.h>

#include "../mount/internal.h"
#include "internal.h"

struct dentry *ksu_overlay_real(struct dentry *dentry)
{
	return upper_of(d_inode(dentry)) ?: ksu_ovl_lower_stack(dentry)->dentry;
}

/* A file has the same name in its layer, unless it is below a directory that has been renamed. */
struct dentry *ksu_overlay_find_name(struct inode *inode)
{
	char *buf __free(kfree) = kmalloc(PATH_MAX, GFP_KERNEL);
	struct path root, real = upper_path(inode);
	struct dentry *dentry;
	const char *name;

	if (!real.dentry)
		real = lower_path(ksu_ovl_inode_lower(inode));
	root = ksu_root_of(real.mnt);
	name = buf ? __d_path(&real, &root, buf, PATH_MAX) : NULL;
	if (IS_ERR_OR_NULL(name))
		return NULL;
	dentry = ksu_follow_name(inode->i_sb, name + 1);
	if (IS_ERR(dentry))
		return NULL;
	if (d_inode(dentry) == inode)
		return dentry;
	dput(dentry);
	return NULL;
}

/* Returns whether a new lookup of @dentry in @parent would lead to the same file. */
static bool matches_layers(struct dentry *parent, struct dentry *dentry)
{
	struct dentry *found, *dir = upper_of(d_inode(parent)), *upper = upper_of(d_inode(dentry));
	struct name_snapshot name;
	bool same;

	if (!upper && d_unlinked(ksu_overlay_real(dentry)))
		return false;
	if (!dir)
		return true;
	take_dentry_name_snapshot(&name, dentry);
	found = lookup_one_len_unlocked(name.name.name, dir, name.name.len);
	release_dentry_name_snapshot(&name);
	if (IS_ERR(found))
		return false;
	same = d_inode(found) == (upper ? d_inode(upper) : NULL);
	dput(found);
	return same;
}

/* An overlay does not notice what is done to its layers directly, but the next mount would. */
static void check_layers(struct ksu_save *s, const struct path *path)
{
	struct dentry *at = dget(path->dentry);
	bool same = true;

	while (same && !IS_ROOT(at)) {
		struct dentry *parent = dget_parent(at);

		same = d_unlinked(at) || matches_layers(parent, at);
		dput(at);
		at = parent;
	}
	dput(at);
	if (!same)
		ksu_refuse_path(s, "the name", path,
				"has been changed in a layer, behind the back of its overlay");
}

static bool is_metacopy(struct dentry *dentry)
{
	return d_is_reg(dentry) && upper_of(d_inode(dentry)) && ksu_ovl_nr_lower(dentry) &&
	       !ovl_test_flag(OVL_UPPERDATA, d_inode(dentry));
}

/* With metacopy, a lookup finds the lower file by its name. */
static bool needs_origin(struct dentry *dentry)
{
	return !d_is_dir(dentry) && upper_of(d_inode(dentry)) && ksu_ovl_nr_lower(dentry) &&
	       !is_metacopy(dentry);
}

/* It comes back in the layer's root, since it may have been deleted in the work directory. */
static ksu_id_t save_deleted_upper(struct ksu_save *s, struct inode *inode)
{
	struct path root, upper = upper_path(inode);
	ksu_id_t id;

	if (!upper.dentry)
		return 0;
	root = ksu_root_of(upper.mnt);
	id = ksu_overlay_place_save(s, &root, false);
	ksu_deleted_save(s, &upper, id);
	return id;
}

static ksu_id_t save_dentry(struct ksu_save *s, const struct path *path)
{
	struct dentry *dentry = path->dentry;
	struct inode *inode = d_inode(dentry);
	struct ksu_overlay_dentry_rec rec = { .ino = inode->i_ino };
	ksu_id_t id;

	if (!ksu_save_once(s, overlay_dentry, dentry, &id) || !ksu_save_path_get(s, path))
		return id;
	if (!d_is_dir(dentry) && ksu_ovl_nr_lower(dentry) > 1)
		ksu_refuse_path(s, "file", path,
				"has been deleted or copied up, and has metacopy in a lower layer");
	if (ksu_ovl_nr_lower(dentry)) {
		struct path lower = lower_path(ksu_ovl_lower_stack(dentry));

		rec.lower = ksu_overlay_place_save(s, &lower, false);
		rec.layer = ksu_ovl_lower_stack(dentry)->layer->idx;
	}
	if (d_unlinked(dentry)) {
		rec.upper = save_deleted_upper(s, inode);
		rec.nlink = inode->i_nlink;
		rec.is_metacopy = is_metacopy(dentry);
		rec.linkable = inode->i_state & I_LINKABLE;
	}
	return ksu_emit(s, overlay_dentry, id, 0, &rec);
}

void ksu_overlay_name_save(struct ksu_save *s, const struct path *path, ksu_id_t id)
{
	struct ksu_overlay_name_rec rec = {};

	check_layers(s, path);
	if (d_unlinked(path->dentry))
		rec.deleted = path->dentry->d_name.name;
	else if (!needs_origin(path->dentry))
		return;
	rec.dentry = save_dentry(s, path);
	ksu_emit(s, overlay_name, 0, id, &rec);
}

static const char *name_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_overlay_name_rec *rec = ksu_rec(obj, overlay_name);
	const struct ksu_overlay_dentry_rec *dentry;

	dentry = ksu_rec(ksu_image_object(image, rec->dentry), overlay_dentry);
	if (strchr(rec->deleted, '/'))
		return "bad name";
	if (!dentry->lower != !dentry->layer)
		return "its lower file and its layer disagree";
	return dentry->lower || (*rec->deleted && dentry->upper) ? NULL : "it has no file";
}

/* Returns the dentry of the path @id, which must be on the file system of @layer; or NULL for 0. */
static struct dentry *get_real(struct ksu_restore *r, ksu_id_t id, const struct ovl_layer *layer)
{
	const struct path *path = ksu_restore_get(r, id);

	if (IS_ERR_OR_NULL(path))
		return ERR_CAST(path);
	if (!layer->mnt || path->dentry->d_sb != layer->mnt->mnt_sb)
		return ERR_PTR(-EXDEV);
	return path->dentry;
}

/* Fills in the lower file of @rec, which must be of the same type as @upper if that exists. */
static int get_lower(struct ksu_restore *r, struct ovl_fs *ofs, struct dentry *upper,
		     const struct ksu_overlay_dentry_rec *rec, struct ovl_path *lower)
{
	if (rec->layer >= ofs->numlayer)
		return -EINVAL;
	lower->layer = &ofs->layers[rec->layer];
	lower->dentry = get_real(r, rec->lower, lower->layer);
	if (IS_ERR_OR_NULL(lower->dentry))
		return PTR_ERR_OR_ZERO(lower->dentry);
	if (upper && inode_wrong_type(d_inode(upper), d_inode(lower->dentry)->i_mode))
		return -ESTALE;
	return 0;
}

static struct dentry *restore_origin(struct ksu_restore *r, struct dentry *dentry,
				     const struct ksu_overlay_dentry_rec *rec)
{
	struct inode *inode = d_inode(dentry);
	struct ovl_path lower;
	int err = 0;

	if (d_is_dir(dentry))
		return ERR_PTR(-EISDIR);
	if (!ksu_ovl_nr_lower(dentry))
		err = get_lower(r, overlay_of(dentry->d_sb), upper_of(inode), rec, &lower) ?:
		      overlay_driver()->set_origin(dentry, &lower);
	if (err)
		return ERR_PTR(err);
	/* Without the flag, stat() reports the copy's number. It must do so for a broken link. */
	if (d_inode(ksu_ovl_lower_stack(dentry)->dentry)->i_nlink == 1)
		ovl_set_flag(OVL_CONST_INO, inode);
	inode->i_ino = rec->ino;
	return dget(dentry);
}

static void mark_deleted(struct dentry *dentry, const struct ksu_overlay_dentry_rec *rec)
{
	struct inode *inode = d_inode(dentry);

	inode->i_ino = rec->ino;
	set_nlink(inode, rec->nlink);
	if (rec->upper && !rec->is_metacopy)
		ovl_set_flag(OVL_UPPERDATA, inode);
	if (d_is_dir(dentry)) {
		inode->i_flags |= S_DEAD;
		dont_mount(dentry);
	} else if (rec->linkable) {
		spin_lock(&inode->i_lock);
		inode->i_state |= I_LINKABLE;
		spin_unlock(&inode->i_lock);
	}
}

/* The dentry is never hashed, so it shows as "@name (deleted)". */
static struct dentry *make_deleted(struct ksu_restore *r, struct dentry *dir, const char *name,
				   const struct ksu_overlay_dentry_rec *rec)
{
	struct ovl_fs *ofs = overlay_of(dir->d_sb);
	struct dentry *dentry, *upper = get_real(r, rec->upper, &ofs->layers[0]);
	struct ovl_path lower;
	int err = PTR_ERR_OR_ZERO(upper) ?: get_lower(r, ofs, upper, rec, &lower);

	if (err || !d_is_dir(dir))
		return ERR_PTR(err ?: -ENOTDIR);
	dentry = d_alloc_name(dir, name);
	if (!dentry)
		return ERR_PTR(-ENOMEM);
	err = overlay_driver()->instantiate(dentry, upper, rec->lower ? &lower : NULL);
	if (err) {
		dput(dentry);
		return ERR_PTR(err);
	}
	mark_deleted(dentry, rec);
	return dentry;
}

/* The live object of @shared is the dentry of the first path to it, which holds the reference. */
static struct dentry *get_deleted(struct ksu_restore *r, struct dentry *dir, const char *name,
				  struct ksu_object *shared)
{
	struct dentry *dentry = shared->live;

	if (dentry)
		return dentry->d_sb == dir->d_sb ? dget(dentry) : ERR_PTR(-EXDEV);
	dentry = make_deleted(r, dir, name, ksu_rec(shared, overlay_dentry));
	if (!IS_ERR(dentry))
		shared->live = dentry;
	return dentry;
}

struct dentry *ksu_overlay_name_restore(struct ksu_restore *r, struct dentry *found,
					const struct ksu_object *obj)
{
	const struct ksu_overlay_name_rec *rec = ksu_rec(obj, overlay_name);
	struct ksu_object *shared = ksu_image_object(&r->image, rec->dentry);
	struct dentry *dentry;

	if (!ksu_is_overlay(found->d_sb))
		dentry = ERR_PTR(-EINVAL);
	else if (*rec->deleted)
		dentry = get_deleted(r, found, rec->deleted, shared);
	else
		dentry = restore_origin(r, found, ksu_rec(shared, overlay_dentry));
	if (IS_ERR(dentry))
		ksu_restore_fail(r, PTR_ERR(dentry), "cannot bring back %pd4%s%s: %pe", found,
				 *rec->deleted ? "/" : "", rec->deleted, dentry);
	return dentry;
}

static const struct ksu_kind name_kind = {
	.validate = name_validate,
};

ksu_register_kind(overlay_name, name_kind);

static const struct ksu_kind dentry_kind = {
	.is_common = ksu_always_common,
};

ksu_register_kind(overlay_dentry, dentry_kind);
