// SPDX-License-Identifier: GPL-2.0
/*
 * Saves paths, and finds the same files again in the new kernel.
 *
 * A path is looked up one component at a time from the root of its file system, so that
 * neither a symbolic link nor a mount can redirect it.
 */

#include <linux/ctype.h>
#include <linux/exportfs.h>
#include <linux/fs.h>
#include <linux/fs_struct.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <linux/namei.h>
#include <linux/slab.h>
#include <ksu/compat/fs.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/hugetlb.h>
#include <ksu/kinds/kernel_file.h>
#include <ksu/kinds/kernfs.h>
#include <ksu/kinds/number.h>
#include <ksu/kinds/path.h>
#include <ksu/kinds/shmem.h>
#include <ksu/kinds/tmpfs.h>
#include <ksu/schema/fs.h>
#include <ksu/schema/notify.h>

#include "internal.h"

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

static const char *type_name(const struct inode *inode)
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

/* Looks up the component at *@name in @dir, and advances *@name. The result may be negative. */
static struct dentry *lookup_component(struct dentry *dir, const char **name)
{
	const char *start = *name, *end = strchrnul(start, '/');

	*name = *end ? end + 1 : end;
	if (!d_can_lookup(dir))
		return ERR_PTR(-ENOTDIR);
	return lookup_one_len_unlocked(start, dir, end - start);
}

static void release_path(struct ksu_save *s, void *live, ksu_id_t id)
{
	path_put(live);
}

bool ksu_save_path_get(struct ksu_save *s, const struct path *path)
{
	struct path *ref = ksu_save_alloc(s, sizeof(*ref));

	if (!ref)
		return false;
	*ref = *path;
	path_get(ref);
	return !ksu_save_on_undo(s, release_path, ref, 0);
}

/* Only the root and ptmx are always there. Any other name exists only as long as its pty. */
static void check_devpts_name(struct ksu_save *s, const struct path *path, const char *name)
{
	if (*name && strcmp(name, "ptmx"))
		ksu_refuse_path(s, "the name", path, "can be carried only as an open terminal");
}

/*
 * Refuses a name that the restore might not find. An optional name in /proc, such as a
 * mount point, is checked only if it belongs to a process or a namespace.
 */
static void check_name(struct ksu_save *s, const struct path *path, const struct ksu_path_rec *rec)
{
	struct inode *inode = d_inode(path->dentry);
	enum ksu_storage storage = ksu_storage_of(inode->i_sb);

	if (inode->i_sb->s_magic == DEVPTS_SUPER_MAGIC)
		check_devpts_name(s, path, rec->name);
	else if (rec->optional && ksu_is_private_sysctl(inode))
		ksu_refuse_path(s, "the mount on", path, "covers a sysctl of a private namespace");
	else if (storage == KSU_STORAGE_KERNEL && (!rec->optional || isdigit(*rec->name)))
		ksu_proc_check_name(s, path, rec->name);
	else if (ksu_is_rpc_pipefs(inode->i_sb) && strchr(rec->name, '/'))
		ksu_refuse_path(s, type_name(inode), path, "belongs to an RPC client or server");
	else if (ksu_has_plain_files(inode->i_sb) && !rec->optional)
		ksu_plain_check_name(s, path, rec->name);
	/* A file that is known only by its handle can be deleted without d_unlinked() saying so. */
	else if (storage == KSU_STORAGE_DISK && !inode->i_nlink)
		ksu_refuse_path(s, type_name(inode), path, "cannot be reached by its name");
}

static void save_by_name(struct ksu_save *s, const struct path *path, ksu_id_t id,
			 struct ksu_path_rec *rec)
{
	char *buf __free(kfree) = kmalloc(PATH_MAX, GFP_KERNEL);
	const char *name = buf ? dentry_path_raw(path->dentry, buf, PATH_MAX) : ERR_PTR(-ENOMEM);
	struct handle handle;

	if (ksu_refuse_error(s, PTR_ERR_OR_ZERO(name), "name the file"))
		return;
	if (ksu_carries_kernfs(s, path->dentry->d_sb) && !rec->optional)
		name = ksu_kernfs_name(s, path, buf);
	rec->name = name + 1;
	check_name(s, path, rec);
	if (path->dentry->d_sb->s_magic == PROC_SUPER_MAGIC && !rec->optional)
		rec->ino = d_inode(path->dentry)->i_ino;
	if (ksu_storage_of(path->dentry->d_sb) == KSU_STORAGE_DISK &&
	    !ksu_refuse_error(s, get_handle(path->dentry, &handle), "identify the file")) {
		rec->handle_type = handle.type;
		rec->handle = (struct ksu_bytes){ handle.words, handle.len };
	}
	ksu_emit(s, path, id, 0, rec);
}

static void save_existing(struct ksu_save *s, const struct path *path, ksu_id_t id,
			  struct ksu_path_rec *rec)
{
	struct inode *inode = d_inode(path->dentry);

	rec->type = inode->i_mode & S_IFMT;
	if (S_ISCHR(inode->i_mode) || S_ISBLK(inode->i_mode)) {
		rec->major = imajor(inode);
		rec->minor = iminor(inode);
	}
	/* A kernel that cannot carry the names on a hugetlbfs can still find its root. */
	if (ksu_storage_of(inode->i_sb) != KSU_STORAGE_MEMORY ||
	    (ksu_is_hugetlbfs(inode->i_sb) && IS_ROOT(path->dentry))) {
		save_by_name(s, path, id, rec);
		return;
	}
	rec->tmpfs_name = ksu_tmpfs_name_save(s, path);
	ksu_emit(s, path, id, 0, rec);
}

/*
 * Returns whether @dentry takes a "deleted" record. /proc also unhashes names that
 * still exist, and the tmpfs_name record of a shmem file says by itself that it is
 * deleted.
 */
static bool is_deleted(const struct dentry *dentry)
{
	enum ksu_storage storage = ksu_storage_of(dentry->d_sb);

	return d_unlinked(dentry) && !ksu_is_shmem(d_inode(dentry)) &&
	       (storage == KSU_STORAGE_DISK || storage == KSU_STORAGE_MEMORY);
}

/* Returns @dentry or its nearest ancestor that has not been deleted, with a reference. */
static struct dentry *get_existing(struct dentry *dentry)
{
	dget(dentry);
	while (is_deleted(dentry)) {
		struct dentry *parent = dget_parent(dentry);

		dput(dentry);
		dentry = parent;
	}
	return dentry;
}

static ksu_id_t save_place(struct ksu_save *s, const struct path *path, ksu_id_t mount,
			   bool optional)
{
	struct path existing = { .mnt = path->mnt, .dentry = get_existing(path->dentry) };
	struct ksu_path_rec rec = { .mount = mount, .optional = optional };
	ksu_id_t id = ksu_save_new_id(s);

	save_existing(s, &existing, id, &rec);
	if (existing.dentry != path->dentry)
		ksu_deleted_save(s, path, id);
	dput(existing.dentry);
	return id;
}

ksu_id_t ksu_place_save(struct ksu_save *s, const struct path *path, ksu_id_t mount, bool optional)
{
	ksu_id_t id = save_place(s, path, mount, optional);
	struct ksu_deleted_dir_rec rec;
	struct path at = *path;

	for (ksu_id_t entry = id; ksu_needs_deleted_dir(at.dentry); entry = rec.dir) {
		at.dentry = at.dentry->d_parent;
		rec.dir = save_place(s, &at, mount, optional);
		ksu_emit(s, deleted_dir, 0, entry, &rec);
	}
	return id;
}

static bool can_carry_paths(const struct ksu_save *s, const struct super_block *sb)
{
	return ksu_storage_of(sb) != KSU_STORAGE_OTHER || ksu_carries_kernfs(s, sb) ||
	       (s->whole_system && (ksu_has_plain_files(sb) || ksu_is_rpc_pipefs(sb)));
}

ksu_id_t ksu_path_save(struct ksu_save *s, const struct path *path)
{
	struct ksu_path_rec rec = { .is_root = true };

	if (ksu_refuse_filesystem(s, path->mnt))
		return 0;
	if (!can_carry_paths(s, path->dentry->d_sb)) {
		ksu_refuse_mount(s, path->mnt,
				 ksu_filesystem_blocker(s, path->dentry->d_sb, false) ?
				 "is of a type that cannot be carried" :
				 "can be carried only while no process uses it");
		return 0;
	}
	rec.mount = ksu_mount_save(s, path->mnt);
	/*
	 * The deleted root of a bind mount is recreated with the mount. Recreating it
	 * for this path too would give a second, different dentry.
	 */
	if (path->dentry == path->mnt->mnt_root && is_deleted(path->dentry))
		return ksu_emit(s, path, 0, 0, &rec);
	if (ksu_is_gone(s, path->dentry))
		return ksu_gone_save(s, path, rec.mount);
	return ksu_place_save(s, path, rec.mount, false);
}

/* Returns a name that @inode had, and through which it is still in use, or NULL. */
static struct dentry *get_deleted_name(struct inode *inode)
{
	struct dentry *alias, *name = NULL;

	spin_lock(&inode->i_lock);
	hlist_for_each_entry(alias, &inode->i_dentry, d_u.d_alias) {
		spin_lock(&alias->d_lock);
		if (d_unlinked(alias))
			name = dget_dlock(alias);
		spin_unlock(&alias->d_lock);
		if (name)
			break;
	}
	spin_unlock(&inode->i_lock);
	return name;
}

/* Returns a dentry of @inode, or NULL. An inode on a disk can outlive all its dentries. */
static struct dentry *get_any_name(struct inode *inode)
{
	struct dentry *dentry = d_find_alias(inode);

	if (!dentry && !inode->i_nlink)
		return get_deleted_name(inode);
	if (dentry || ksu_storage_of(inode->i_sb) != KSU_STORAGE_DISK)
		return dentry;
	dentry = d_obtain_alias(igrab(inode));
	return IS_ERR(dentry) ? NULL : dentry;
}

struct path ksu_inode_path(struct inode *inode)
{
	return (struct path){ .mnt = ksu_mount_of(inode->i_sb), .dentry = get_any_name(inode) };
}

static ksu_id_t save_on_filesystem(struct ksu_save *s, const struct path *path)
{
	if (!can_carry_paths(s, path->dentry->d_sb))
		return ksu_path_save(s, path);
	/* A FIFO is opened through this path, which should not lead through a detached mount. */
	if (s->whole_system && S_ISFIFO(d_inode(path->dentry)->i_mode) &&
	    !ksu_is_foreign_mount(path->mnt, NULL))
		return ksu_path_save(s, path);
	return ksu_place_save(s, path, ksu_filesystem_save(s, path->mnt, true),
			      ksu_is_kernel_node(s, d_inode(path->dentry)));
}

ksu_id_t ksu_inode_save(struct ksu_save *s, struct inode *inode)
{
	struct path path = ksu_inode_path(inode);
	ksu_id_t id = 0;

	if (path.mnt && path.dentry)
		id = save_on_filesystem(s, &path);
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

static int path_reserve(struct ksu_restore *r, struct ksu_object *obj)
{
	return ksu_proc_reserve_ino(ksu_rec(obj, path)->ino);
}

static struct dentry *follow_name(struct super_block *sb, const char *name)
{
	struct dentry *at = dget(sb->s_root);

	while (*name && !IS_ERR(at)) {
		struct dentry *dir = at;

		at = lookup_component(dir, &name);
		if (!IS_ERR(at) && d_is_negative(at)) {
			dput(at);
			at = ERR_PTR(-ENOENT);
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

static struct dentry *verify_dentry(struct dentry *dentry, const struct ksu_path_rec *rec)
{
	if (IS_ERR(dentry) || is_same(dentry, rec))
		return dentry;
	dput(dentry);
	return ERR_PTR(-ESTALE);
}

static struct dentry *find_by_name(struct ksu_restore *r, struct vfsmount *mnt,
				   const struct ksu_path_rec *rec)
{
	bool in_cgroup = mnt->mnt_sb->s_magic == CGROUP2_SUPER_MAGIC && *rec->name;
	int err = in_cgroup ? ksu_cgroups_restore(r) : 0;
	struct dentry *dentry;

	if (err)
		return ERR_PTR(err);
	dentry = verify_dentry(follow_name(mnt->mnt_sb, rec->name), rec);
	if (IS_ERR(dentry) && rec->handle.len)
		dentry = verify_dentry(follow_handle(mnt, rec), rec);
	if (!IS_ERR(dentry)) {
		if (mnt->mnt_sb->s_magic == PROC_SUPER_MAGIC)
			ksu_proc_set_ino(d_inode(dentry), rec->ino);
		return dentry;
	}
	if (rec->optional && PTR_ERR(dentry) != -ENOMEM)
		return NULL;
	ksu_restore_fail(r, PTR_ERR(dentry), "/%s on %s is gone or replaced: %pe", rec->name,
			 mnt->mnt_sb->s_id, dentry);
	return dentry;
}

static struct dentry *find_in_memory(struct ksu_restore *r, struct vfsmount *mnt,
				     const struct ksu_path_rec *rec)
{
	const struct ksu_object *name = ksu_image_object(&r->image, rec->tmpfs_name);
	struct dentry *dentry = ksu_tmpfs_name_get(r, name->id);
	/* Such a place is a node of the kernel's, whose device may have another number now. */
	bool by_name = r->whole_system && rec->optional;
	int err;

	if (IS_ERR(dentry))
		return dentry;
	if (dentry && dentry->d_sb == mnt->mnt_sb && (by_name || is_same(dentry, rec))) {
		err = rec->optional ? 0 : ksu_tmpfs_name_set_attributes(r, name->id);
		return err ? ERR_PTR(err) : dget(dentry);
	}
	if (rec->optional)
		return NULL;
	if (r->whole_system)
		return ERR_PTR(ksu_restore_fail(r, -ENODEV, "this kernel has no device %s at %u:%u",
						ksu_rec(name, tmpfs_name)->name, rec->major,
						rec->minor));
	return ERR_PTR(ksu_restore_fail(r, -EEXIST,
					"the new boot has put another file in place of %s on %s",
					ksu_rec(name, tmpfs_name)->name, mnt->mnt_sb->s_id));
}

/* Returns the dentry with a reference, or an ERR_PTR(), or NULL if an optional one is gone. */
static struct dentry *find(struct ksu_restore *r, struct vfsmount *mnt,
			   const struct ksu_object *obj)
{
	const struct ksu_path_rec *rec = ksu_rec(obj, path);
	struct ksu_object *deleted = ksu_first_child(obj, deleted);
	struct ksu_object *gone = ksu_first_child(obj, gone_name);
	struct path existing = { .mnt = mnt };
	struct dentry *dentry;

	if (rec->is_root)
		return dget(mnt->mnt_root);
	existing.dentry = rec->tmpfs_name ? find_in_memory(r, mnt, rec) : find_by_name(r, mnt, rec);
	if (!(deleted || gone) || IS_ERR_OR_NULL(existing.dentry))
		return existing.dentry;
	dentry = gone ? ksu_gone_restore(r, existing.dentry, gone) :
			ksu_deleted_restore(r, &existing, deleted);
	dput(existing.dentry);
	return dentry;
}

/*
 * The live object of a path. An optional path can be @missing, which only
 * ksu_place_get() checks. A damaged image could hand that record to any other kind, so
 * @path is then set to the root directory, and is always valid.
 */
struct found {
	struct path path;
	bool missing;
};

static void *path_create(struct ksu_restore *r, struct ksu_object *obj)
{
	struct found *found __free(kfree) = kzalloc(sizeof(*found), GFP_KERNEL);
	const struct ksu_path_rec *rec = ksu_rec(obj, path);
	struct vfsmount *mnt;

	if (!found)
		return ERR_PTR(-ENOMEM);
	mnt = rec->optional ? ksu_restore_get(r, rec->mount) : ksu_mount_get(r, rec->mount);
	found->path.dentry = IS_ERR_OR_NULL(mnt) ? ERR_CAST(mnt) : find(r, mnt, obj);
	if (IS_ERR(found->path.dentry))
		return found->path.dentry;

	found->missing = !found->path.dentry;
	if (found->missing)
		get_fs_root(current->fs, &found->path);
	else
		found->path.mnt = mntget(mnt);
	return &no_free_ptr(found)->path;
}

const struct path *ksu_place_get(struct ksu_restore *r, ksu_id_t id)
{
	struct path *path = ksu_restore_get(r, id);

	if (!IS_ERR_OR_NULL(path) && container_of(path, struct found, path)->missing)
		return NULL;
	return path;
}

static void path_release(struct ksu_restore *r, struct ksu_object *obj)
{
	if (!obj->live)
		return;
	path_put(obj->live);
	kfree(container_of(obj->live, struct found, path));
}

static const struct ksu_kind path_kind = {
	.validate	= path_validate,
	.reserve	= path_reserve,
	.create		= path_create,
	.put		= path_release,
	.is_common	= ksu_always_common,
};

ksu_register_kind(path, path_kind);
