// SPDX-License-Identifier: GPL-2.0
/*
 * The names of a regular file on tmpfs.
 *
 * All of them are carried, not only those it was opened by: sem_open() maps a
 * file under a passing name, and then links it to its real one.
 */
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/mount.h>
#include <linux/namei.h>
#include <linux/slab.h>
#include <ksu/file.h>

#include "memory.h"

ksu_id_t ksu_shmem_name_save(struct ksu_save *s, const struct path *path, ksu_id_t inode_id)
{
	struct ksu_shmem_name_rec rec = { .inode = inode_id, .deleted = d_unlinked(path->dentry) };
	struct name_snapshot snapshot;
	struct dentry *parent;
	struct path dir = { .mnt = path->mnt };
	ksu_id_t id;

	if (!ksu_save_once(s, shmem_name, path->dentry, &id))
		return id;
	if (!is_subdir(path->dentry, path->mnt->mnt_root) || path->dentry == path->mnt->mnt_root) {
		ksu_refuse_path(s, "file", path, "is on tmpfs, and has a name outside its mount");
		return id;
	}
	parent = dget_parent(path->dentry);
	dir.dentry = d_unlinked(parent) ? path->mnt->mnt_root : parent;
	rec.dir = ksu_path_save(s, &dir);
	dput(parent);

	take_dentry_name_snapshot(&snapshot, path->dentry);
	rec.name = snapshot.name.name;
	ksu_emit(s, shmem_name, id, 0, &rec);
	release_dentry_name_snapshot(&snapshot);
	return id;
}

/* tmpfs keeps a dentry for every name. Returns one that is not saved yet, with a reference. */
static struct dentry *next_link(struct ksu_save *s, struct inode *inode)
{
	struct dentry *alias, *link = NULL;

	spin_lock(&inode->i_lock);
	hlist_for_each_entry(alias, &inode->i_dentry, d_u.d_alias) {
		spin_lock(&alias->d_lock);
		if (!d_unhashed(alias) && !ksu_save_find(s, shmem_name, alias))
			link = dget_dlock(alias);
		spin_unlock(&alias->d_lock);
		if (link)
			break;
	}
	spin_unlock(&inode->i_lock);
	return link;
}

void ksu_shmem_links_save(struct ksu_save *s, struct file *file, ksu_id_t inode_id)
{
	struct path link = { .mnt = file->f_path.mnt };

	/* The count bounds it, should others add names or the walk run out of memory. */
	for (unsigned int left = file_inode(file)->i_nlink; left; left--) {
		link.dentry = next_link(s, file_inode(file));
		if (!link.dentry)
			break;
		ksu_shmem_name_save(s, &link, inode_id);
		dput(link.dentry);
	}
}

static const char *name_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const char *name = ksu_rec(obj, shmem_name)->name;

	if (!*name || strchr(name, '/') || is_dot_dotdot(name, strlen(name)))
		return "a file on tmpfs has an impossible name";
	return NULL;
}

static struct dentry *make_deleted(struct dentry *dir, const char *name, struct inode *inode)
{
	struct dentry *dentry = d_alloc_name(dir, name);

	if (!dentry)
		return ERR_PTR(-ENOMEM);
	ihold(inode);
	d_instantiate(dentry, inode);
	return dentry;
}

/* A file that this boot has put there gives way. The caller has locked @dir. */
static struct dentry *vacate(struct dentry *dir, const char *name)
{
	struct dentry *dentry = lookup_one_len(name, dir, strlen(name));
	int err;

	if (IS_ERR(dentry) || d_is_negative(dentry))
		return dentry;
	err = vfs_unlink(&nop_mnt_idmap, d_inode(dir), dentry, NULL);
	dput(dentry);
	return err ? ERR_PTR(err) : lookup_one_len(name, dir, strlen(name));
}

/* Lets an inode without a name be given one. */
void ksu_shmem_allow_link(struct inode *inode)
{
	spin_lock(&inode->i_lock);
	inode->i_state |= I_LINKABLE;
	spin_unlock(&inode->i_lock);
}

static struct dentry *make_link(struct dentry *dir, const char *name, struct file *base)
{
	struct dentry *dentry;
	int err;

	ksu_shmem_allow_link(file_inode(base));
	inode_lock_nested(d_inode(dir), I_MUTEX_PARENT);
	dentry = vacate(dir, name);
	if (!IS_ERR(dentry)) {
		err = vfs_link(base->f_path.dentry, &nop_mnt_idmap, d_inode(dir), dentry, NULL);
		if (err) {
			dput(dentry);
			dentry = ERR_PTR(err);
		}
	}
	inode_unlock(d_inode(dir));
	return dentry;
}

static struct dentry *make_name(const struct path *dir, const struct ksu_shmem_name_rec *rec,
				struct file *base)
{
	if (dir->dentry->d_sb != file_inode(base)->i_sb || !d_can_lookup(dir->dentry))
		return ERR_PTR(-EXDEV);
	if (rec->deleted)
		return make_deleted(dir->dentry, rec->name, file_inode(base));
	/* Even if the mount is read-only: the file was there. */
	return make_link(dir->dentry, rec->name, base);
}

static void *name_create(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_shmem_name_rec *rec = ksu_rec(obj, shmem_name);
	struct file *base = ksu_restore_get(r, rec->inode);
	const struct path *dir = ksu_restore_get(r, rec->dir);
	struct path *path __free(kfree) = kmalloc(sizeof(*path), GFP_KERNEL);

	if (IS_ERR(base))
		return base;
	if (IS_ERR(dir))
		return ERR_CAST(dir);
	if (!path)
		return ERR_PTR(-ENOMEM);
	path->dentry = make_name(dir, rec, base);
	if (IS_ERR(path->dentry))
		return ERR_PTR(ksu_restore_fail(r, PTR_ERR(path->dentry),
						"cannot put %s back in %pd4 on tmpfs: %pe",
						rec->name, dir->dentry, path->dentry));
	path->mnt = mntget(dir->mnt);
	return_ptr(path);
}

static void remove_name(struct dentry *dentry)
{
	struct dentry *dir = dget_parent(dentry);

	inode_lock_nested(d_inode(dir), I_MUTEX_PARENT);
	if (dentry->d_parent == dir && !d_unhashed(dentry))
		vfs_unlink(&nop_mnt_idmap, d_inode(dir), dentry, NULL);
	inode_unlock(d_inode(dir));
	dput(dir);
}

static void name_put(struct ksu_restore *r, struct ksu_object *obj)
{
	struct path *path = obj->live;

	if (!path)
		return;
	if (!r->committed)
		remove_name(path->dentry);
	path_put(path);
	kfree(path);
}

static const struct ksu_kind name_kind = {
	.validate = name_validate,
	.create = name_create,
	.put = name_put,
};
ksu_register_kind(shmem_name, name_kind);
