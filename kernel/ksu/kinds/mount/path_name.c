// SPDX-License-Identifier: GPL-2.0
/*
 * Saves the name and the handle of a file that is not in memory, and finds the file by them.
 *
 * A name is looked up one component at a time from the root of its file system, so that
 * neither a symbolic link nor a mount can redirect it.
 */

#include <linux/ctype.h>
#include <linux/exportfs.h>
#include <linux/namei.h>
#include <linux/slab.h>
#include <ksu/compat/fs.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/kernel_file.h>
#include <ksu/kinds/kernfs.h>
#include <ksu/kinds/number.h>
#include <ksu/kinds/overlay.h>
#include <ksu/kinds/path.h>
#include <ksu/schema/fs.h>
#include <ksu/schema/net.h>

#include "internal.h"

struct handle {
	u32 words[MAX_HANDLE_SZ / sizeof(u32)];
	size_t len;
	int type;
};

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

/* An overlay has no handles of its own, so that of the file in its layer stands in. */
static int get_handle(struct dentry *dentry, struct handle *handle)
{
	int nr_words = ARRAY_SIZE(handle->words);

	if (ksu_is_overlay(dentry->d_sb))
		dentry = ksu_overlay_real(dentry);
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

void ksu_path_name_save(struct ksu_save *s, const struct path *path, ksu_id_t id,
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
	if (path->dentry->d_sb->s_magic == PROC_SUPER_MAGIC)
		ksu_proc_net_save(s, path->dentry, id);
	if (path->dentry->d_sb->s_magic == PROC_SUPER_MAGIC && !rec->optional)
		rec->ino = d_inode(path->dentry)->i_ino;
	if ((ksu_storage_of(path->dentry->d_sb) == KSU_STORAGE_DISK ||
	     ksu_carries_overlay(s, path->dentry->d_sb)) &&
	    !ksu_refuse_error(s, get_handle(path->dentry, &handle), "identify the file")) {
		rec->handle_type = handle.type;
		rec->handle = (struct ksu_bytes){ handle.words, handle.len };
	}
	ksu_emit(s, path, id, 0, rec);
}

struct dentry *ksu_follow_name(struct super_block *sb, const char *name)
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

bool ksu_path_matches(struct dentry *dentry, const struct ksu_path_rec *rec)
{
	struct inode *inode = d_inode(dentry);
	struct handle handle;

	if (inode_wrong_type(inode, rec->type))
		return false;
	if ((S_ISCHR(rec->type) || S_ISBLK(rec->type)) &&
	    inode->i_rdev != MKDEV(rec->major, rec->minor))
		return false;
	if (ksu_storage_of(inode->i_sb) != KSU_STORAGE_DISK &&
	    !(ksu_is_overlay(inode->i_sb) && rec->handle.len))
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
	if (IS_ERR(dentry) || ksu_path_matches(dentry, rec))
		return dentry;
	dput(dentry);
	return ERR_PTR(-ESTALE);
}

/* Returns the dentry with a reference, or an ERR_PTR(), or NULL if an optional one is gone. */
struct dentry *ksu_path_name_find(struct ksu_restore *r, struct vfsmount *mnt,
				  const struct ksu_object *obj)
{
	const struct ksu_path_rec *rec = ksu_rec(obj, path);
	bool in_cgroup = mnt->mnt_sb->s_magic == CGROUP2_SUPER_MAGIC && *rec->name;
	int err = in_cgroup ? ksu_cgroups_restore(r) : 0;
	struct dentry *dentry;

	if (err)
		return ERR_PTR(err);
	if (mnt->mnt_sb->s_magic == PROC_SUPER_MAGIC && ksu_first_child(obj, in_net_ns))
		dentry = ksu_proc_net_find(r, mnt->mnt_sb, obj);
	else
		dentry = ksu_follow_name(mnt->mnt_sb, rec->name);
	dentry = verify_dentry(dentry, rec);
	if (IS_ERR(dentry) && rec->handle.len && !ksu_is_overlay(mnt->mnt_sb))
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
