// SPDX-License-Identifier: GPL-2.0
/*
 * Names, and the identity of what they lead to.
 *
 * A name is followed one component at a time within its mount, so that neither
 * a symbolic link nor a later mount can lead it astray.
 */

#include <linux/exportfs.h>
#include <linux/fs.h>
#include <linux/mount.h>
#include <linux/namei.h>
#include <linux/slab.h>
#include <ksu/compat/fs.h>
#include <ksu/file.h>
#include <ksu/path.h>
#include <ksu/restore.h>
#include <ksu/save.h>
#include <ksu/schema/fs.h>

struct handle {
	u32 words[MAX_HANDLE_SZ / sizeof(u32)];
	size_t len;
	int type;
};

void ksu_refuse_path(struct ksu_save *s, const char *what, const struct path *path,
		     const char *why)
{
	char buf[160];
	const char *name = d_path(path, buf, sizeof(buf));

	if (IS_ERR(name))
		ksu_refuse(s, "%s .../%.128s %s", what, path->dentry->d_name.name, why);
	else
		ksu_refuse(s, "%s %s %s", what, name, why);
}

static const char *noun(const struct inode *inode)
{
	switch (inode->i_mode & S_IFMT) {
	case S_IFDIR:
		return "directory";
	case S_IFIFO:
		return "FIFO";
	case S_IFSOCK:
		return "socket";
	default:
		return "file";
	}
}

static int get_handle(struct dentry *dentry, struct handle *handle)
{
	int nr_words = ARRAY_SIZE(handle->words);

	handle->type = exportfs_encode_fh(dentry, (struct fid *)handle->words, &nr_words, 0);
	if (handle->type < 0 || handle->type == FILEID_INVALID)
		return -EOPNOTSUPP;
	handle->len = nr_words * sizeof(u32);
	return 0;
}

/* Looks up the component at *@name in @dir, and steps over it. It may be negative. */
static struct dentry *step(struct dentry *dir, const char **name)
{
	const char *start = *name, *end = strchrnul(start, '/');

	*name = *end ? end + 1 : end;
	if (!d_can_lookup(dir))
		return ERR_PTR(-ENOTDIR);
	return lookup_one_len_unlocked(start, dir, end - start);
}

static void save_node(struct ksu_save *s, const struct path *path, ksu_id_t id)
{
	struct inode *inode = d_inode(path->dentry);
	struct ksu_path_node_rec rec = {
		.mode = inode->i_mode & S_IALLUGO,
		.uid = from_kuid(&init_user_ns, inode->i_uid),
		.gid = from_kgid(&init_user_ns, inode->i_gid),
	};

	if (S_ISREG(inode->i_mode) || S_ISLNK(inode->i_mode))
		ksu_refuse_path(s, "the name", path, "on tmpfs cannot be carried");
	else if (ksu_has_cached_acl(inode))
		ksu_refuse_path(s, noun(inode), path, "is on tmpfs and has an ACL");
	ksu_emit(s, path_node, 0, id, &rec);
}

/* Saves each component of @name on tmpfs. Returns whether they lead to @path. */
static bool save_steps(struct ksu_save *s, const struct path *path, const char *name, ksu_id_t id)
{
	struct path at = { .mnt = path->mnt, .dentry = dget(path->mnt->mnt_root) };
	bool arrived;

	while (*name && d_is_positive(at.dentry)) {
		struct dentry *next = step(at.dentry, &name);

		if (IS_ERR(next))
			break;
		dput(at.dentry);
		at.dentry = next;
		if (d_is_positive(next))
			save_node(s, &at, id);
	}
	arrived = d_inode(at.dentry) == d_inode(path->dentry);
	dput(at.dentry);
	return arrived;
}

static void save_name(struct ksu_save *s, const struct path *path, const char *name,
		      ksu_id_t id, ksu_id_t mount)
{
	struct inode *inode = d_inode(path->dentry);
	struct ksu_path_rec rec = { .mount = mount, .name = name, .type = inode->i_mode & S_IFMT };
	enum ksu_storage storage = ksu_storage_of(inode->i_sb);
	struct handle handle;

	/* What is on a disk may be known by its handle alone. */
	if (storage == KSU_STORAGE_KERNEL)
		ksu_proc_check_name(s, path, name);
	else if (storage == KSU_STORAGE_MEMORY ? !save_steps(s, path, name, id) : !inode->i_nlink)
		ksu_refuse_path(s, noun(inode), path, "cannot be reached by its name");

	if (S_ISCHR(inode->i_mode) || S_ISBLK(inode->i_mode)) {
		rec.major = imajor(inode);
		rec.minor = iminor(inode);
	}
	if (storage == KSU_STORAGE_DISK &&
	    !ksu_refuse_error(s, get_handle(path->dentry, &handle), "identify the file")) {
		rec.handle_type = handle.type;
		rec.handle = (struct ksu_bytes){ handle.words, handle.len };
	}
	ksu_emit(s, path, id, 0, &rec);
}

static void save_living(struct ksu_save *s, const struct path *path, ksu_id_t id, ksu_id_t mount)
{
	char *buf __free(kfree) = kmalloc(PATH_MAX, GFP_KERNEL);
	const char *name = buf ? dentry_path_raw(path->dentry, buf, PATH_MAX) : ERR_PTR(-ENOMEM);

	if (!ksu_refuse_error(s, PTR_ERR_OR_ZERO(name), "name the file"))
		save_name(s, path, name + 1, id, mount);
}

/* @dentry, or the nearest directory above it that has not been deleted. */
static struct dentry *get_living(struct dentry *dentry)
{
	dget(dentry);
	/* /proc unhashes names that are alive and well. */
	while (d_unlinked(dentry) && ksu_storage_of(dentry->d_sb) != KSU_STORAGE_KERNEL) {
		struct dentry *parent = dget_parent(dentry);

		dput(dentry);
		dentry = parent;
	}
	return dentry;
}

ksu_id_t ksu_path_save(struct ksu_save *s, const struct path *path)
{
	ksu_id_t id, mount = ksu_mount_save(s, path->mnt);
	struct path living = { .mnt = path->mnt };

	if (ksu_storage_of(path->dentry->d_sb) == KSU_STORAGE_OTHER)
		return 0;

	id = ksu_save_new_id(s);
	living.dentry = get_living(path->dentry);
	save_living(s, &living, id, mount);
	if (living.dentry != path->dentry)
		ksu_deleted_save(s, path, id);
	dput(living.dentry);
	return id;
}

/* An inode on a disk stays cached after its names have been forgotten. */
static struct dentry *get_any_name(struct inode *inode)
{
	struct dentry *dentry = d_find_alias(inode);

	if (dentry || !inode->i_nlink || ksu_storage_of(inode->i_sb) != KSU_STORAGE_DISK)
		return dentry;
	dentry = d_obtain_alias(igrab(inode));
	return IS_ERR(dentry) ? NULL : dentry;
}

ksu_id_t ksu_inode_save(struct ksu_save *s, struct inode *inode)
{
	struct path path = { .mnt = ksu_mount_of(inode->i_sb), .dentry = get_any_name(inode) };
	ksu_id_t id = 0;

	if (path.mnt && path.dentry)
		id = ksu_path_save(s, &path);
	else
		ksu_refuse(s, "inode %lu on %s has no name", inode->i_ino, inode->i_sb->s_id);
	path_put(&path);
	return id;
}

static const char *path_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_path_rec *rec = ksu_rec(obj, path);

	if (rec->handle.len % sizeof(u32))
		return "bad handle";
	if (rec->major > MAJOR(~0U) || rec->minor > MINORMASK)
		return "bad device number";
	return NULL;
}

int ksu_make_node(struct dentry *dentry, umode_t type, dev_t dev)
{
	struct inode *dir = d_inode(dentry->d_parent);

	if (S_ISDIR(type))
		return vfs_mkdir(&nop_mnt_idmap, dir, dentry, 0);
	if (S_ISFIFO(type) || S_ISSOCK(type) || S_ISCHR(type) || S_ISBLK(type))
		return vfs_mknod(&nop_mnt_idmap, dir, dentry, type, dev);
	return -ENOENT;
}

int ksu_set_attributes(struct dentry *dentry, umode_t mode, uid_t uid, gid_t gid)
{
	struct inode *inode = d_inode(dentry);
	struct iattr attr = {
		.ia_valid = ATTR_MODE | ATTR_UID | ATTR_GID,
		.ia_mode = (inode->i_mode & S_IFMT) | (mode & S_IALLUGO),
		.ia_uid = make_kuid(&init_user_ns, uid),
		.ia_gid = make_kgid(&init_user_ns, gid),
	};

	if (inode->i_mode == attr.ia_mode && uid_eq(inode->i_uid, attr.ia_uid) &&
	    gid_eq(inode->i_gid, attr.ia_gid))
		return 0;
	guard(rwsem_write)(&inode->i_rwsem);
	return notify_change(&nop_mnt_idmap, dentry, &attr, NULL);
}

/* Makes a component on tmpfs as it was, unless the boot has. */
static int restore_node(struct vfsmount *mnt, struct dentry *dir, struct dentry *dentry,
			const struct ksu_path_node_rec *rec, umode_t type, dev_t dev)
{
	int err = mnt_want_write(mnt);

	if (err)
		return d_is_positive(dentry) ? 0 : err;

	inode_lock_nested(d_inode(dir), I_MUTEX_PARENT);
	if (d_unhashed(dentry) || dentry->d_parent != dir)
		err = -ESTALE;
	else if (d_is_negative(dentry))
		err = ksu_make_node(dentry, type, dev);
	else if (inode_wrong_type(d_inode(dentry), type))
		err = -EEXIST;
	inode_unlock(d_inode(dir));

	if (!err)
		err = ksu_set_attributes(dentry, rec->mode, rec->uid, rec->gid);
	mnt_drop_write(mnt);
	return err;
}

static struct dentry *follow_name(struct vfsmount *mnt, const struct ksu_object *obj)
{
	bool in_memory = ksu_storage_of(mnt->mnt_sb) == KSU_STORAGE_MEMORY;
	struct ksu_object *node = in_memory ? ksu_first_child(obj, path_node) : NULL;
	const struct ksu_path_rec *rec = ksu_rec(obj, path);
	struct dentry *at = dget(mnt->mnt_root);
	const char *name = rec->name;

	while (*name && !IS_ERR(at)) {
		struct dentry *dir = at;
		int err = 0;

		at = step(dir, &name);
		if (!IS_ERR(at) && node) {
			err = restore_node(mnt, dir, at, ksu_rec(node, path_node),
					   *name ? S_IFDIR : rec->type,
					   MKDEV(rec->major, rec->minor));
			node = ksu_next_of_type(node->sibling, KSU_TYPE_path_node);
		}
		if (!IS_ERR(at) && (err || d_is_negative(at))) {
			dput(at);
			at = ERR_PTR(err ?: -ENOENT);
		}
		dput(dir);
	}
	return at;
}

static bool is_same(struct dentry *dentry, const struct ksu_path_rec *rec)
{
	struct inode *inode = d_inode(dentry);
	struct handle handle;

	if (inode_wrong_type(inode, rec->type))
		return false;
	if ((S_ISCHR(rec->type) || S_ISBLK(rec->type)) &&
	    inode->i_rdev != MKDEV(rec->major, rec->minor))
		return false;
	if (ksu_storage_of(inode->i_sb) != KSU_STORAGE_DISK)
		return true;
	return !get_handle(dentry, &handle) && handle.type == rec->handle_type &&
	       handle.len == rec->handle.len && !memcmp(handle.words, rec->handle.data, handle.len);
}

static int accept_any(void *context, struct dentry *dentry)
{
	return true;
}

/* Finds a file that has been renamed since it was saved. */
static struct dentry *follow_handle(struct vfsmount *mnt, const struct ksu_path_rec *rec)
{
	struct handle handle = {};

	memcpy(handle.words, rec->handle.data, rec->handle.len);
	return exportfs_decode_fh(mnt, (struct fid *)handle.words, rec->handle.len / sizeof(u32),
				  rec->handle_type, accept_any, NULL);
}

static struct dentry *verified(struct dentry *dentry, const struct ksu_path_rec *rec)
{
	if (IS_ERR(dentry) || is_same(dentry, rec))
		return dentry;
	dput(dentry);
	return ERR_PTR(-ESTALE);
}

static struct dentry *find_living(struct ksu_restore *r, struct vfsmount *mnt,
				  const struct ksu_object *obj)
{
	const struct ksu_path_rec *rec = ksu_rec(obj, path);
	struct dentry *dentry = verified(follow_name(mnt, obj), rec);

	if (IS_ERR(dentry) && rec->handle.len)
		dentry = verified(follow_handle(mnt, rec), rec);
	if (IS_ERR(dentry))
		ksu_restore_fail(r, PTR_ERR(dentry), "/%s on %s is gone or replaced: %pe",
				 rec->name, mnt->mnt_sb->s_id, dentry);
	return dentry;
}

static void *path_create(struct ksu_restore *r, struct ksu_object *obj)
{
	struct vfsmount *mnt = ksu_restore_get(r, ksu_rec(obj, path)->mount);
	struct ksu_object *deleted = ksu_first_child(obj, deleted);
	struct path *path __free(kfree) = kmalloc(sizeof(*path), GFP_KERNEL);

	if (IS_ERR(mnt))
		return mnt;
	if (!path)
		return ERR_PTR(-ENOMEM);

	path->mnt = mnt;
	path->dentry = find_living(r, mnt, obj);
	if (deleted && !IS_ERR(path->dentry)) {
		struct path dir = *path;

		path->dentry = ksu_deleted_restore(r, &dir, deleted);
		dput(dir.dentry);
	}
	if (IS_ERR(path->dentry))
		return path->dentry;
	mntget(mnt);
	return_ptr(path);
}

static void path_release(struct ksu_restore *r, struct ksu_object *obj)
{
	if (obj->live)
		path_put(obj->live);
	kfree(obj->live);
}

static const struct ksu_kind path_kind = {
	.validate	= path_validate,
	.create		= path_create,
	.put		= path_release,
};

ksu_register_kind(path, path_kind);
