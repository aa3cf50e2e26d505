// SPDX-License-Identifier: GPL-2.0
/*
 * Carries files that have been deleted but are still in use, such as the libraries that
 * a package upgrade has replaced.
 *
 * On a disk, such a file is an orphan, which the next mount or fsck would free. So for
 * the length of the update it is linked into the stash, a directory at the root of its
 * file system. linkat() names an O_TMPFILE file in the same way, so the file system
 * needs no support for this.
 *
 * A deleted directory, and a deleted FIFO or socket in memory, has no content. The
 * restore creates a new one, and deletes it again.
 */

#define pr_fmt(fmt) "ksu: " fmt

#include <linux/fs.h>
#include <linux/ksu_notify.h>
#include <linux/mount.h>
#include <linux/namei.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <ksu/compat/fs.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/number.h>
#include <ksu/kinds/path.h>
#include <ksu/schema/fs.h>

#define STASH_MODE (S_IFDIR | 0700)

/* Looks up @name in @dir, and leaves @dir locked unless that fails. */
static struct dentry *lock_child(struct dentry *dir, const char *name)
{
	struct dentry *child;

	inode_lock_nested(d_inode(dir), I_MUTEX_PARENT);
	child = lookup_one_len(name, dir, strlen(name));
	if (IS_ERR(child))
		inode_unlock(d_inode(dir));
	return child;
}

static void unlock_child(struct dentry *dir, struct dentry *child)
{
	inode_unlock(d_inode(dir));
	dput(child);
}

/* The name of an entry is its inode number, which cannot be reused while the link exists. */
static struct dentry *lock_entry(struct dentry *stash, u64 ino)
{
	char name[24];

	snprintf(name, sizeof(name), "%llu", ino);
	return lock_child(stash, name);
}

static int remove_locked(struct dentry *dir, struct dentry *child)
{
	lockdep_assert_held_write(&d_inode(dir)->i_rwsem);

	if (d_is_dir(child))
		return vfs_rmdir(&nop_mnt_idmap, d_inode(dir), child);
	return vfs_unlink(&nop_mnt_idmap, d_inode(dir), child, NULL);
}

/* The root of a file system such as /tmp is writable, so any user could create the stash. */
static bool is_private(const struct inode *inode)
{
	return S_ISDIR(inode->i_mode) && !(inode->i_mode & 0077) &&
	       uid_eq(inode->i_uid, GLOBAL_ROOT_UID);
}

static struct dentry *get_stash(struct super_block *sb, bool create)
{
	struct dentry *stash = lock_child(sb->s_root, KSU_STASH_NAME);
	int err = 0;

	if (IS_ERR(stash))
		return stash;
	if (d_is_negative(stash) && create)
		err = vfs_mkdir(&nop_mnt_idmap, d_inode(sb->s_root), stash, STASH_MODE);
	inode_unlock(d_inode(sb->s_root));

	if (!err && d_is_negative(stash))
		err = -ENOENT;
	if (!err && !is_private(d_inode(stash)))
		err = -EEXIST;
	if (!err)
		return stash;
	dput(stash);
	return ERR_PTR(err);
}

static void set_linkable(struct inode *inode, bool linkable)
{
	spin_lock(&inode->i_lock);
	if (linkable && !inode->i_nlink)
		inode->i_state |= I_LINKABLE;
	else
		inode->i_state &= ~I_LINKABLE;
	spin_unlock(&inode->i_lock);
}

static int link_entry(struct dentry *stash, struct dentry *orphan)
{
	struct inode *inode = d_inode(orphan);
	struct dentry *entry = lock_entry(stash, inode->i_ino);
	int err = 0;

	if (IS_ERR(entry))
		return PTR_ERR(entry);
	if (d_inode(entry) != inode) {
		set_linkable(inode, true);
		err = vfs_link(orphan, &nop_mnt_idmap, d_inode(stash), entry, NULL);
	}
	unlock_child(stash, entry);
	return err;
}

/*
 * Gets write access to the superblock, and not to a mount. The mount that a file was
 * opened through may be read-only, as in a sandbox.
 */
static int start_write(struct super_block *sb)
{
	sb_start_write(sb);
	if (!sb_rdonly(sb))
		return 0;
	sb_end_write(sb);
	return -EROFS;
}

static int add_to_stash(const struct path *path)
{
	struct dentry *stash;
	int err = start_write(path->dentry->d_sb);

	if (err)
		return err;
	stash = get_stash(path->dentry->d_sb, true);
	err = PTR_ERR_OR_ZERO(stash);
	if (!err) {
		err = link_entry(stash, path->dentry);
		dput(stash);
	}
	sb_end_write(path->dentry->d_sb);
	return err;
}

static int remove_child(struct dentry *dir, struct dentry *child)
{
	int err;

	if (IS_ERR(child))
		return PTR_ERR(child);
	err = remove_locked(dir, child);
	unlock_child(dir, child);
	return err;
}

/* Removes the entry @ino, and the stash too if that was its last entry. */
static int try_to_remove(struct super_block *sb, u64 ino)
{
	struct dentry *stash = get_stash(sb, false);
	int err;

	if (IS_ERR(stash))
		return PTR_ERR(stash);
	err = remove_child(stash, lock_entry(stash, ino));
	dput(stash);
	if (err && err != -ENOENT)
		return err;
	err = remove_child(sb->s_root, lock_child(sb->s_root, KSU_STASH_NAME));
	return err == -ENOMEM ? err : 0;
}

/* This retries until there is memory, because a lack of it may have caused the roll-back. */
static void remove_from_stash(struct super_block *sb, u64 ino)
{
	struct ksu_notify_entry quiet;
	int err;

	lockdep_assert(sb_write_started(sb));

	ksu_notify_begin_quiet(&quiet);
	while ((err = try_to_remove(sb, ino)) == -ENOMEM)
		memalloc_retry_wait(GFP_KERNEL);
	ksu_notify_end(&quiet);
	if (err && err != -ENOENT && err != -EEXIST)
		pr_warn("cannot remove /%s/%llu on %s: %pe\n", KSU_STASH_NAME, ino, sb->s_id,
			ERR_PTR(err));
}

/* Deletes the file again, and restores whether linkat() may give it a name. */
static void unstash(const struct path *path, bool linkable)
{
	struct inode *inode = d_inode(path->dentry);

	if (!start_write(inode->i_sb)) {
		remove_from_stash(inode->i_sb, inode->i_ino);
		sb_end_write(inode->i_sb);
	}
	set_linkable(inode, linkable);
}

struct orphan {
	struct path path;
	bool linkable;
};

struct late_undo {
	struct work_struct work;
	struct orphan orphan;
};

static void undo_late(struct work_struct *work)
{
	struct late_undo *late = container_of(work, struct late_undo, work);

	unstash(&late->orphan.path, late->orphan.linkable);
	path_put(&late->orphan.path);
	kfree(late);
}

/*
 * If the update has stopped waiting for a file system to freeze, the freeze may last
 * until the processes run again. Writing would block until then, so it is left to a
 * work item.
 */
static void orphan_undo(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct orphan *orphan = live;
	struct late_undo *late;

	if (READ_ONCE(orphan->path.dentry->d_sb->s_writers.frozen) == SB_UNFROZEN) {
		unstash(&orphan->path, orphan->linkable);
		return;
	}
	late = kmalloc(sizeof(*late), GFP_KERNEL | __GFP_NOFAIL);
	late->orphan = *orphan;
	path_get(&late->orphan.path);
	INIT_WORK(&late->work, undo_late);
	queue_work(system_unbound_wq, &late->work);
}

static void orphan_stash(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct orphan *orphan = live;
	char why[64];
	int err;

	if (s->dry_run || ksu_save_blocked(s) || ksu_save_on_undo(s, orphan_undo, orphan, id))
		return;
	err = add_to_stash(&orphan->path);
	if (err) {
		snprintf(why, sizeof(why), "cannot be linked into /%s: %pe", KSU_STASH_NAME,
			 ERR_PTR(err));
		ksu_refuse_path(s, "file", &orphan->path, why);
	}
}

/* Refuses the file if linking it into the stash is sure to fail. This changes nothing. */
static void orphan_check(struct ksu_save *s, const struct path *path)
{
	struct inode *inode = d_inode(path->dentry);
	struct dentry *stash = get_stash(inode->i_sb, false);

	if (!IS_ERR(stash))
		dput(stash);
	else if (PTR_ERR(stash) != -ENOENT)
		ksu_refuse_path(s, "file", path,
				"needs /" KSU_STASH_NAME " to be a directory only root can access");

	if (sb_rdonly(inode->i_sb) || inode->i_sb->s_writers.frozen != SB_UNFROZEN)
		ksu_refuse_path(s, "file", path, "is on a read-only or frozen file system");
	else if (IS_APPEND(inode) || IS_IMMUTABLE(inode) || IS_ENCRYPTED(inode))
		ksu_refuse_path(s, "file", path, "is append-only, immutable or encrypted");
}

static ksu_id_t orphan_save(struct ksu_save *s, const struct path *path)
{
	struct inode *inode = d_inode(path->dentry);
	struct ksu_orphan_rec rec = {
		.mount = ksu_filesystem_save(s, path->mnt, true),
		.ino = inode->i_ino,
		.generation = inode->i_generation,
		.linkable = inode->i_state & I_LINKABLE,
	};
	struct orphan *orphan;
	ksu_id_t id;

	if (!ksu_save_once(s, orphan, inode, &id))
		return id;
	orphan_check(s, path);

	orphan = ksu_save_alloc(s, sizeof(*orphan));
	if (!orphan)
		return id;
	orphan->path = *path;
	orphan->linkable = rec.linkable;
	if (ksu_save_path_get(s, path))
		ksu_save_last(s, orphan_stash, orphan, id);
	return ksu_emit(s, orphan, id, 0, &rec);
}

static bool has_no_content(umode_t mode)
{
	return S_ISDIR(mode) || S_ISFIFO(mode) || S_ISSOCK(mode);
}

static ksu_id_t deleted_inode_save(struct ksu_save *s, const struct path *path)
{
	struct kstat stat;
	ksu_id_t id;

	if (ksu_save_once(s, deleted_inode, d_inode(path->dentry), &id) &&
	    ksu_save_path_get(s, path) &&
	    !ksu_refuse_error(s, vfs_getattr_nosec(path, &stat, STATX_INO, 0), "identify the file"))
		ksu_emit(s, deleted_inode, id, 0, &(struct ksu_deleted_inode_rec){ stat.ino });
	return id;
}

void ksu_deleted_save(struct ksu_save *s, const struct path *path, ksu_id_t id)
{
	struct inode *inode = d_inode(path->dentry);
	struct ksu_deleted_rec rec = { .name = path->dentry->d_name.name };

	if (ksu_storage_of(inode->i_sb) == KSU_STORAGE_DISK && !S_ISDIR(inode->i_mode)) {
		rec.orphan = orphan_save(s, path);
	} else if (has_no_content(inode->i_mode) && !inode->i_nlink && !sb_rdonly(inode->i_sb)) {
		rec.mode = inode->i_mode;
		rec.uid = from_kuid(&init_user_ns, inode->i_uid);
		rec.gid = from_kgid(&init_user_ns, inode->i_gid);
		rec.inode = deleted_inode_save(s, path);
	} else {
		ksu_refuse_path(s, "the name", path, "cannot be carried");
	}
	ksu_emit(s, deleted, 0, id, &rec);
}

static struct dentry *find_in_stash(struct super_block *sb, const struct ksu_orphan_rec *rec)
{
	struct dentry *entry, *stash = get_stash(sb, false);

	if (IS_ERR(stash))
		return stash;
	entry = lock_entry(stash, rec->ino);
	if (!IS_ERR(entry)) {
		struct inode *inode = d_inode(entry);

		inode_unlock(d_inode(stash));
		if (!inode || S_ISDIR(inode->i_mode) || inode->i_ino != rec->ino ||
		    inode->i_generation != rec->generation) {
			dput(entry);
			entry = ERR_PTR(-ESTALE);
		}
	}
	dput(stash);
	return entry;
}

/* The live object is the dentry of the entry in the stash. */
static void *orphan_create(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_orphan_rec *rec = ksu_rec(obj, orphan);
	struct vfsmount *mnt = ksu_mount_get(r, rec->mount);
	struct dentry *entry;

	if (IS_ERR(mnt))
		return mnt;
	entry = find_in_stash(mnt->mnt_sb, rec);
	if (IS_ERR(entry))
		ksu_restore_fail(r, PTR_ERR(entry), "/%s/%llu on %s is gone or replaced: %pe",
				 KSU_STASH_NAME, rec->ino, mnt->mnt_sb->s_id, entry);
	return entry;
}

static void orphan_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_orphan_rec *rec = ksu_rec(obj, orphan);
	struct path path = { .mnt = ksu_restore_get(r, rec->mount), .dentry = obj->live };

	unstash(&path, rec->linkable);
}

struct stashed_file {
	const struct ksu_bytes *uuid;
	u64 ino;
};

static void remove_stashed_file(struct super_block *sb, void *data)
{
	const struct stashed_file *file = data;

	if (ksu_storage_of(sb) != KSU_STORAGE_DISK || !ksu_has_uuid(sb, file->uuid) ||
	    sb_rdonly(sb) || !sb_start_write_trylock(sb))
		return;
	remove_from_stash(sb, file->ino);
	sb_end_write(sb);
}

/*
 * Without a commit, this removes the file from the stash. It finds the file system by
 * its UUID, because no mount has been looked up if the image is discarded.
 */
static void orphan_put(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_orphan_rec *rec = ksu_rec(obj, orphan);
	struct stashed_file file = {
		.uuid = &ksu_rec(ksu_image_object(&r->image, rec->mount), mount)->uuid,
		.ino = rec->ino,
	};

	dput(obj->live);
	if (!r->committed)
		iterate_supers(remove_stashed_file, &file);
}

static const struct ksu_kind orphan_kind = {
	.create		= orphan_create,
	.commit		= orphan_commit,
	.put		= orphan_put,
	.is_common	= ksu_always_common,
};

ksu_register_kind(orphan, orphan_kind);

/*
 * Returns a new dentry in @dir for the inode of @entry. It is never hashed, so it shows
 * as "@name (deleted)" and does not change @dir.
 */
static struct dentry *name_orphan(struct dentry *dir, const char *name, struct dentry *entry)
{
	struct dentry *dentry;

	if (IS_ERR(entry))
		return entry;
	if (entry->d_sb != dir->d_sb)
		return ERR_PTR(-EXDEV);
	dentry = d_alloc_name(dir, name);
	if (!dentry)
		return ERR_PTR(-ENOMEM);
	d_instantiate(dentry, igrab(d_inode(entry)));
	return dentry;
}

/* This leaves the times of @dir as they were, or a watch of it would report a change. */
static struct dentry *make_and_delete(struct dentry *dir, const char *name,
				      const struct ksu_deleted_rec *rec)
{
	struct dentry *dentry = lock_child(dir, name);
	struct timespec64 mtime, ctime;
	int err;

	if (IS_ERR(dentry))
		return dentry;
	mtime = inode_get_mtime(d_inode(dir));
	ctime = inode_get_ctime(d_inode(dir));
	err = ksu_make_node(dentry, rec->mode & S_IFMT, 0);
	if (!err) {
		/* Deleting a dentry that has only one reference would turn it negative. */
		dget(dentry);
		err = remove_locked(dir, dentry);
		dput(dentry);
		inode_set_mtime(d_inode(dir), mtime.tv_sec, mtime.tv_nsec);
		inode_set_ctime(d_inode(dir), ctime.tv_sec, ctime.tv_nsec);
		mark_inode_dirty_sync(d_inode(dir));
	}
	inode_unlock(d_inode(dir));

	err = err ?: ksu_set_attributes(dentry, rec->mode, rec->uid, rec->gid);
	if (!err)
		return dentry;
	dput(dentry);
	return ERR_PTR(err);
}

static struct dentry *remake_deleted(const struct path *dir, const struct ksu_deleted_rec *rec)
{
	int err = start_write(dir->dentry->d_sb);
	struct dentry *dentry;

	if (err)
		return ERR_PTR(err);
	dentry = make_and_delete(dir->dentry, rec->name, rec);
	if (dentry == ERR_PTR(-EEXIST))
		dentry = make_and_delete(dir->dentry, ".ksu-deleted", rec);
	sb_end_write(dir->dentry->d_sb);
	return dentry;
}

static int stand_in_getattr(struct ksu_idmap *idmap, const struct path *path, struct kstat *stat,
			    u32 mask, unsigned int flags)
{
	struct inode *inode = d_inode(path->dentry);

	ksu_fillattr(idmap, mask, inode, stat);
	stat->ino = (unsigned long)inode->i_private;
	return 0;
}

/* Nothing can be looked up or created in a deleted directory, so these operations suffice. */
static const struct inode_operations stand_in_operations = {
	.lookup		= simple_lookup,
	.getattr	= stand_in_getattr,
};

/*
 * Gives a recreated inode its old number. A directory cannot be linked into the stash,
 * so on a disk a new one stands in for it. The file system relies on the true number of
 * that inode, so only stat() reports the old number.
 */
static void renumber_deleted(struct inode *inode, u64 ino)
{
	if (ksu_storage_of(inode->i_sb) == KSU_STORAGE_MEMORY) {
		ksu_set_ino(inode, ino);
	} else if (S_ISDIR(inode->i_mode) && inode->i_ino != ino) {
		inode->i_private = (void *)(unsigned long)ino;
		inode->i_op = &stand_in_operations;
	}
}

/* The live object of @inode is the dentry that was created for the first path to it. */
static struct dentry *get_deleted(const struct path *dir, const struct ksu_deleted_rec *rec,
				  struct ksu_object *inode)
{
	struct dentry *dentry = inode ? inode->live : NULL;

	if (dentry && d_is_dir(dentry))
		return dentry->d_sb == dir->dentry->d_sb ? dget(dentry) : ERR_PTR(-EXDEV);
	if (dentry)
		return name_orphan(dir->dentry, rec->name, dentry);

	dentry = remake_deleted(dir, rec);
	if (inode && !IS_ERR(dentry)) {
		renumber_deleted(d_inode(dentry), ksu_rec(inode, deleted_inode)->ino);
		inode->live = dget(dentry);
		/* This keeps the superblock alive, as the mount may be put before this record. */
		atomic_inc(&dentry->d_sb->s_active);
	}
	return dentry;
}

static void deleted_inode_put(struct ksu_restore *r, struct ksu_object *obj)
{
	struct dentry *dentry = obj->live;
	struct super_block *sb;

	if (!dentry)
		return;
	sb = dentry->d_sb;
	dput(dentry);
	deactivate_super(sb);
}

static const struct ksu_kind deleted_inode_kind = {
	.put = deleted_inode_put,
};

ksu_register_kind(deleted_inode, deleted_inode_kind);

struct dentry *ksu_deleted_restore(struct ksu_restore *r, const struct path *dir,
				   const struct ksu_object *obj)
{
	const struct ksu_deleted_rec *rec = ksu_rec(obj, deleted);
	struct dentry *dentry;

	if (rec->orphan)
		dentry = name_orphan(dir->dentry, rec->name, ksu_restore_get(r, rec->orphan));
	else
		dentry = get_deleted(dir, rec, ksu_image_object(&r->image, rec->inode));
	if (IS_ERR(dentry))
		ksu_restore_fail(r, PTR_ERR(dentry), "cannot bring back %pd4/%s (deleted): %pe",
				 dir->dentry, rec->name, dentry);
	return dentry;
}

static const char *deleted_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_deleted_rec *rec = ksu_rec(obj, deleted);

	if (!S_ISDIR(ksu_rec(obj->parent, path)->type))
		return "its parent path is not a directory";
	if (!*rec->name || strchr(rec->name, '/'))
		return "bad name";
	if (!rec->orphan && !has_no_content(rec->mode))
		return "its content is missing";
	return NULL;
}

static const struct ksu_kind deleted_kind = {
	.validate = deleted_validate,
};

ksu_register_kind(deleted, deleted_kind);
