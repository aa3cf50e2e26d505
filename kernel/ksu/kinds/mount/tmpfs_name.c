// SPDX-License-Identifier: GPL-2.0
/*
 * Saves each name on tmpfs, ramfs or hugetlbfs once, and creates it again in its directory.
 *
 * The new boot's user space may have created the same name already. Two directories are
 * then merged, and a regular file that a kept process uses replaces the new file. In
 * all other cases the new file stays. The restore never follows a symbolic link or
 * crosses a mount.
 *
 * With the whole system, only devtmpfs has such names. A device that the kernel has made
 * stays, with its new number, and gets all the other attributes of the old one. Any other
 * file is replaced.
 */

#include <linux/file.h>
#include <linux/mount.h>
#include <linux/namei.h>
#include <linux/shmem_fs.h>
#include <linux/slab.h>
#include <ksu/compat/fs.h>
#include <ksu/engine/feature.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/hugetlb.h>
#include <ksu/kinds/path.h>
#include <ksu/kinds/shmem.h>
#include <ksu/kinds/tmpfs.h>
#include <ksu/schema/fs.h>
#include <ksu/schema/mm.h>

/* Returns the parent with a reference, or the root if the parent has been deleted too. */
static struct dentry *get_directory(struct dentry *dentry)
{
	struct dentry *dir = dget_parent(dentry);

	if (!d_unlinked(dir))
		return dir;
	dput(dir);
	return dget(dentry->d_sb->s_root);
}

static bool save_in(struct ksu_save *s, const struct path *path, ksu_id_t dir)
{
	struct ksu_tmpfs_name_rec rec = { .dir = dir };
	bool is_shmem = ksu_is_shmem(d_inode(path->dentry));
	struct name_snapshot snapshot;
	ksu_id_t id;

	if (!ksu_save_path_get(s, path))
		return false;
	if (!dir)
		rec.mount = ksu_filesystem_save(s, path->mnt, false);
	if (!ksu_save_once(s, tmpfs_name, path->dentry, &id))
		return id;
	if (ksu_is_hugetlbfs(path->dentry->d_sb))
		ksu_need(s, "hugetlb");
	rec.inode = is_shmem ? ksu_shmem_inode_save(s, path) : ksu_tmpfs_node_save(s, path);
	rec.deleted = is_shmem && d_unlinked(path->dentry);

	take_dentry_name_snapshot(&snapshot, path->dentry);
	if (dir)
		rec.name = snapshot.name.name;
	ksu_emit(s, tmpfs_name, id, 0, &rec);
	release_dentry_name_snapshot(&snapshot);
	return true;
}

/* Saves the topmost name on the way to @path that is not saved yet. */
static bool save_topmost(struct ksu_save *s, const struct path *path)
{
	struct path at = { .mnt = path->mnt, .dentry = dget(path->dentry) };
	ksu_id_t dir_id = 0;
	bool saved;

	while (!dir_id && !IS_ROOT(at.dentry)) {
		struct dentry *dir = get_directory(at.dentry);

		dir_id = ksu_save_find(s, tmpfs_name, dir);
		if (!dir_id)
			swap(at.dentry, dir);
		dput(dir);
	}
	saved = save_in(s, &at, dir_id);
	dput(at.dentry);
	return saved;
}

ksu_id_t ksu_tmpfs_name_save(struct ksu_save *s, const struct path *path)
{
	ksu_id_t id;

	while (!(id = ksu_save_find(s, tmpfs_name, path->dentry)) && save_topmost(s, path))
		cond_resched();
	return id;
}

/*
 * Returns a name of @inode that is not saved yet, with a reference, or NULL. This finds
 * them all, because tmpfs keeps a dentry for every name.
 */
static struct dentry *next_link(struct ksu_save *s, struct inode *inode)
{
	struct dentry *alias, *link = NULL;

	spin_lock(&inode->i_lock);
	hlist_for_each_entry(alias, &inode->i_dentry, d_u.d_alias) {
		spin_lock(&alias->d_lock);
		if (!d_unhashed(alias) && !ksu_save_find(s, tmpfs_name, alias))
			link = dget_dlock(alias);
		spin_unlock(&alias->d_lock);
		if (link)
			break;
	}
	spin_unlock(&inode->i_lock);
	return link;
}

void ksu_tmpfs_links_save(struct ksu_save *s, const struct path *path)
{
	struct inode *inode = d_inode(path->dentry);
	struct path link = { .mnt = path->mnt };

	/*
	 * The link count ends the loop even if other tasks keep adding names, or if the
	 * save runs out of memory and so cannot record a name as saved.
	 */
	for (unsigned int left = inode->i_nlink; left; left--) {
		link.dentry = next_link(s, inode);
		if (!link.dentry)
			break;
		ksu_tmpfs_name_save(s, &link);
		dput(link.dentry);
	}
}

static umode_t type_of(const struct ksu_object *inode)
{
	return inode->type == KSU_TYPE_shmem ? S_IFREG : ksu_rec(inode, tmpfs_node)->mode & S_IFMT;
}

static const char *name_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_tmpfs_name_rec *rec = ksu_rec(obj, tmpfs_name);
	const struct ksu_object *inode = ksu_image_object(image, rec->inode);

	if (inode->type != KSU_TYPE_shmem && (inode->type != KSU_TYPE_tmpfs_node || rec->deleted))
		return "its inode is the wrong type of record";
	if (!rec->dir)
		return rec->mount && S_ISDIR(type_of(inode)) ? NULL : "it is in no directory";
	if (rec->dir >= obj->id)
		return "it comes before its directory";
	if (!*rec->name || strchr(rec->name, '/') || is_dot_dotdot(rec->name, strlen(rec->name)))
		return "a file on tmpfs has an impossible name";
	return NULL;
}

/*
 * The live object of a name. @path has no dentry if the name was dropped, as it is when
 * a file of another type has taken it. @made says that the restore created the name,
 * and so must remove it after a failure.
 */
struct name {
	struct path path;
	bool made;
};

static int find_root(struct ksu_restore *r, const struct ksu_tmpfs_name_rec *rec, struct name *name)
{
	struct vfsmount *mnt = ksu_restore_get(r, rec->mount);
	struct dentry *root;

	if (IS_ERR_OR_NULL(mnt))
		return PTR_ERR_OR_ZERO(mnt);
	if (ksu_storage_of(mnt->mnt_sb) != KSU_STORAGE_MEMORY)
		return -EINVAL;
	root = mnt->mnt_sb->s_root;
	name->path = (struct path){ .mnt = mntget(mnt), .dentry = dget(root) };
	return ksu_tmpfs_node_apply(ksu_image_object(&r->image, rec->inode), root,
				    r->whole_system || simple_empty(root));
}

/* A dentry that is never hashed shows as "(deleted)". */
static int make_deleted(struct dentry *dir, const char *text, struct inode *inode,
			struct name *name)
{
	name->path.dentry = d_alloc_name(dir, text);
	if (!name->path.dentry)
		return -ENOMEM;
	ihold(inode);
	d_instantiate(name->path.dentry, inode);
	return 0;
}

/* Returns whether @inode is to take the place of @other, which the new boot has created. */
static bool replaces(struct ksu_restore *r, struct ksu_object *inode, struct dentry *other)
{
	umode_t type = type_of(inode);

	if (ksu_first_child(inode, shmem_held))
		return true;
	return r->whole_system && !S_ISCHR(type) && !S_ISBLK(type) &&
	       !(S_ISDIR(type) && d_is_dir(other));
}

/* Looks up @text in @dir, after it has unlinked any file there that @inode replaces. */
static struct dentry *look_up(struct ksu_restore *r, struct dentry *dir, const char *text,
			      struct ksu_object *inode)
{
	struct dentry *dentry = lookup_one_len(text, dir, strlen(text));
	int err;

	lockdep_assert_held_write(&d_inode(dir)->i_rwsem);

	if (IS_ERR(dentry) || d_is_negative(dentry) || !replaces(r, inode, dentry))
		return dentry;
	err = vfs_unlink(&nop_mnt_idmap, d_inode(dir), dentry, NULL);
	dput(dentry);
	return err ? ERR_PTR(err) : lookup_one_len(text, dir, strlen(text));
}

static int make_inode(struct ksu_object *inode, struct dentry *dentry)
{
	struct file *base = inode->live;

	if (inode->type != KSU_TYPE_shmem)
		return ksu_tmpfs_node_make(inode, dentry);
	ksu_shmem_allow_link(file_inode(base));
	return vfs_link(base->f_path.dentry, &nop_mnt_idmap, d_inode(dentry->d_parent), dentry,
			NULL);
}

/* Creates a name that was not deleted. It does so even if the mount is read-only. */
static int make_linked(struct ksu_restore *r, struct dentry *dir, const char *text,
		       struct ksu_object *inode, struct name *name)
{
	struct dentry *dentry;
	bool is_ours;
	int err;

	inode_lock_nested(d_inode(dir), I_MUTEX_PARENT);
	dentry = look_up(r, dir, text, inode);
	err = PTR_ERR_OR_ZERO(dentry);
	if (!err && d_is_negative(dentry)) {
		err = make_inode(inode, dentry);
		name->made = d_is_positive(dentry);
	}
	inode_unlock(d_inode(dir));
	if (IS_ERR(dentry))
		return err;

	if (!err && (d_is_negative(dentry) || inode_wrong_type(d_inode(dentry), type_of(inode)))) {
		dput(dentry);
		return 0;
	}
	name->path.dentry = dentry;
	is_ours = name->made || r->whole_system;
	if (err || inode->type == KSU_TYPE_shmem || !(is_ours || d_is_dir(dentry)))
		return err;
	return ksu_tmpfs_node_apply(inode, dentry, is_ours);
}

/*
 * Returns the directory @id. It creates missing ancestors from the top down, because
 * recursion could overflow the stack in a deep tree.
 */
static struct name *get_dir(struct ksu_restore *r, ksu_id_t id)
{
	struct ksu_object *dir = ksu_image_object(&r->image, id);

	while (!dir->live) {
		struct ksu_object *top = dir, *above;
		void *live;

		while ((above = ksu_image_object(&r->image, ksu_rec(top, tmpfs_name)->dir)) &&
		       !above->live)
			top = above;
		live = ksu_restore_get(r, top->id);
		if (IS_ERR(live))
			return live;
		cond_resched();
	}
	return dir->live;
}

static int make_name(struct ksu_restore *r, const struct ksu_tmpfs_name_rec *rec, struct name *name)
{
	struct ksu_object *inode = ksu_image_object(&r->image, rec->inode);
	struct name *in = get_dir(r, rec->dir);
	struct dentry *dir;
	int err;

	if (IS_ERR(in) || !in->path.dentry)
		return PTR_ERR_OR_ZERO(in);
	dir = in->path.dentry;
	err = PTR_ERR_OR_ZERO(ksu_restore_get(r, rec->inode));
	if (err)
		return err;

	name->path.mnt = mntget(in->path.mnt);
	if (!d_can_lookup(dir) ||
	    (inode->type == KSU_TYPE_shmem && file_inode(inode->live)->i_sb != dir->d_sb))
		err = -EXDEV;
	else if (rec->deleted)
		err = make_deleted(dir, rec->name, file_inode(inode->live), name);
	else
		err = make_linked(r, dir, rec->name, inode, name);
	if (err)
		ksu_restore_fail(r, err, "cannot put %s back in %pd4 on %s: %pe", rec->name, dir,
				 dir->d_sb->s_id, ERR_PTR(err));
	return err;
}

static void remove_name(struct dentry *dentry)
{
	struct dentry *dir = dget_parent(dentry);

	inode_lock_nested(d_inode(dir), I_MUTEX_PARENT);
	if (dentry->d_parent == dir && !d_unhashed(dentry)) {
		if (d_is_dir(dentry))
			vfs_rmdir(&nop_mnt_idmap, d_inode(dir), dentry);
		else
			vfs_unlink(&nop_mnt_idmap, d_inode(dir), dentry, NULL);
	}
	inode_unlock(d_inode(dir));
	dput(dir);
}

static void free_name(struct name *name, bool undo)
{
	if (undo && name->made)
		remove_name(name->path.dentry);
	path_put(&name->path);
	kfree(name);
}

static void *name_create(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_tmpfs_name_rec *rec = ksu_rec(obj, tmpfs_name);
	struct ksu_object *inode = ksu_image_object(&r->image, rec->inode);
	struct name *name = kzalloc(sizeof(*name), GFP_KERNEL);
	int err;

	if (!name)
		return ERR_PTR(-ENOMEM);
	err = rec->dir ? make_name(r, rec, name) : find_root(r, rec, name);
	if (!err)
		return name;
	if (inode->live == name->path.dentry)
		inode->live = NULL;
	free_name(name, true);
	return ERR_PTR(err);
}

struct dentry *ksu_tmpfs_name_get(struct ksu_restore *r, ksu_id_t id)
{
	struct name *name = ksu_restore_get(r, id);

	return IS_ERR(name) ? ERR_CAST(name) : name->path.dentry;
}

int ksu_tmpfs_name_set_attributes(struct ksu_restore *r, ksu_id_t id)
{
	struct ksu_object *obj = ksu_image_object(&r->image, id);
	struct ksu_object *inode = ksu_image_object(&r->image, ksu_rec(obj, tmpfs_name)->inode);
	struct name *name = obj->live;

	if (name->made || !special_file(type_of(inode)))
		return 0;
	return ksu_tmpfs_node_apply(inode, name->path.dentry, false);
}

/* A driver may have created its node since, as for a virtual console that has been restored. */
static int name_link(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_tmpfs_name_rec *rec = ksu_rec(obj, tmpfs_name);
	struct ksu_object *inode = ksu_image_object(&r->image, rec->inode);
	struct name *name = obj->live;

	if (name->path.dentry || !rec->dir || inode->type != KSU_TYPE_tmpfs_node ||
	    !ksu_rec(inode, tmpfs_node)->of_kernel)
		return 0;
	mntput(name->path.mnt);
	name->path.mnt = NULL;
	return make_name(r, rec, name);
}

static void name_put(struct ksu_restore *r, struct ksu_object *obj)
{
	if (obj->live)
		free_name(obj->live, !r->committed);
}

static const struct ksu_kind name_kind = {
	.stage		= KSU_STAGE_FILES,
	.save_all	= ksu_tmpfs_save_subtrees,
	.validate	= name_validate,
	.create		= name_create,
	.link		= name_link,
	.put		= name_put,
	.is_common	= ksu_always_common,
};

ksu_register_kind(tmpfs_name, name_kind);
