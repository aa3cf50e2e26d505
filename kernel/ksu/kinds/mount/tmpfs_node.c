// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the inodes on tmpfs and ramfs: directories, symbolic links, FIFOs,
 * sockets, devices, and regular files on ramfs. Regular files on tmpfs belong to the
 * "shmem" kind, which shares only the code for attributes.
 */

#include <linux/highmem.h>
#include <linux/magic.h>
#include <linux/pagemap.h>
#include <linux/sizes.h>
#include <ksu/compat/fs.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/number.h>
#include <ksu/kinds/path.h>
#include <ksu/kinds/shmem.h>
#include <ksu/kinds/tmpfs.h>
#include <ksu/schema/fs.h>

/*
 * Files on ramfs, such as the credentials that systemd keeps there, are copied into the
 * image. Unlike on tmpfs, their pages do not stay in place.
 */
#define MAX_RAMFS_FILE SZ_16M

static void save_content(struct ksu_save *s, const struct path *path, struct ksu_blob *blob)
{
	struct inode *inode = d_inode(path->dentry);
	loff_t size = i_size_read(inode);

	if (size > MAX_RAMFS_FILE) {
		ksu_refuse_path(s, "file", path, "is on ramfs and is larger than 16 MiB");
		return;
	}
	for (loff_t at = 0; at < size; at += PAGE_SIZE) {
		struct page *page = read_mapping_page(inode->i_mapping, PFN_DOWN(at), NULL);

		if (ksu_refuse_error(s, PTR_ERR_OR_ZERO(page), "read a file on ramfs"))
			return;
		ksu_blob_append(s, blob, page_address(page), min_t(loff_t, size - at, PAGE_SIZE));
		put_page(page);
	}
}

static int restore_content(struct inode *inode, const struct ksu_blob *blob)
{
	if (inode->i_sb->s_magic != RAMFS_MAGIC)
		return -EINVAL;
	i_size_write(inode, blob->len);
	for (size_t at = 0; at < blob->len; at += PAGE_SIZE) {
		struct page *page = read_mapping_page(inode->i_mapping, PFN_DOWN(at), NULL);

		if (IS_ERR(page))
			return PTR_ERR(page);
		memcpy_to_page(page, 0, blob->data + at, min(blob->len - at, PAGE_SIZE));
		set_page_dirty_lock(page);
		put_page(page);
	}
	return 0;
}

static void describe_node(struct inode *inode, struct ksu_tmpfs_node_rec *rec)
{
	*rec = (struct ksu_tmpfs_node_rec){
		.mode = inode->i_mode,
		.uid = from_kuid(&init_user_ns, inode->i_uid),
		.gid = from_kgid(&init_user_ns, inode->i_gid),
		.major = imajor(inode),
		.minor = iminor(inode),
		.ino = inode->i_ino,
		.atime_sec = inode_get_atime(inode).tv_sec,
		.atime_nsec = inode_get_atime(inode).tv_nsec,
		.mtime_sec = inode_get_mtime(inode).tv_sec,
		.mtime_nsec = inode_get_mtime(inode).tv_nsec,
		.ctime_sec = inode_get_ctime(inode).tv_sec,
		.ctime_nsec = inode_get_ctime(inode).tv_nsec,
	};
}

/* devtmpfs marks the inodes that it creates in i_private. */
bool ksu_is_kernel_node(const struct ksu_save *s, const struct inode *inode)
{
	return s->whole_system && (S_ISCHR(inode->i_mode) || S_ISBLK(inode->i_mode)) &&
	       inode->i_private && !strcmp(inode->i_sb->s_type->name, "devtmpfs");
}

static void check_node(struct ksu_save *s, const struct path *path)
{
	struct inode *inode = d_inode(path->dentry);

	if (ksu_is_kernel_node(s, inode) && inode->i_nlink > 1)
		ksu_refuse_path(s, "device", path, "was made by the kernel, and has a hard link");
	if (inode->i_sb->s_magic == TMPFS_MAGIC)
		ksu_shmem_check_inode(s, path);
}

ksu_id_t ksu_tmpfs_node_save(struct ksu_save *s, const struct path *path)
{
	struct inode *inode = d_inode(path->dentry);
	struct ksu_tmpfs_node_rec rec;
	DEFINE_DELAYED_CALL(done);
	ksu_id_t id;

	if (!ksu_save_once(s, tmpfs_node, inode, &id))
		return id;
	check_node(s, path);
	describe_node(inode, &rec);
	rec.of_kernel = ksu_is_kernel_node(s, inode);
	ksu_tmpfs_xattrs_save(s, path, id);
	if (S_ISREG(inode->i_mode))
		save_content(s, path, &rec.content);
	if (S_ISLNK(inode->i_mode))
		rec.target = vfs_get_link(path->dentry, &done);
	if (!ksu_refuse_error(s, PTR_ERR_OR_ZERO(rec.target), "read a symbolic link"))
		ksu_emit(s, tmpfs_node, id, 0, &rec);
	do_delayed_call(&done);
	return id;
}

static const char *node_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_tmpfs_node_rec *rec = ksu_rec(obj, tmpfs_node);

	if (rec->major > MAJOR(~0U) || rec->minor > MINORMASK)
		return "bad device number";
	if (S_ISLNK(rec->mode) != !!*rec->target || rec->content.len > MAX_RAMFS_FILE)
		return "bad content";
	return NULL;
}

/*
 * The live object is the dentry of the first name that was created for the inode. The
 * record of that name owns the reference.
 */
int ksu_tmpfs_node_make(struct ksu_object *node, struct dentry *dentry)
{
	const struct ksu_tmpfs_node_rec *rec = ksu_rec(node, tmpfs_node);
	struct inode *dir = d_inode(dentry->d_parent);

	lockdep_assert_held_write(&dir->i_rwsem);

	/* The number of a device that is gone may belong to another one now. */
	if (rec->of_kernel)
		return 0;
	if (node->live)
		return vfs_link(node->live, &nop_mnt_idmap, dir, dentry, NULL);
	if (S_ISLNK(rec->mode))
		return vfs_symlink(&nop_mnt_idmap, dir, dentry, rec->target);
	if (S_ISREG(rec->mode))
		return vfs_create(&nop_mnt_idmap, dir, dentry, 0, true) ?:
		       restore_content(d_inode(dentry), &rec->content);
	return ksu_make_node(dentry, rec->mode & S_IFMT, MKDEV(rec->major, rec->minor));
}

/* Setting the live object makes node_link() restore the times, which only a new inode gets. */
int ksu_tmpfs_node_apply(struct ksu_object *node, struct dentry *dentry, bool is_new)
{
	const struct ksu_tmpfs_node_rec *rec = ksu_rec(node, tmpfs_node);

	if (is_new && !node->live)
		node->live = dentry;
	/* A socket that the new boot has bound keeps its number, by which AF_UNIX hashes it. */
	if (is_new || !S_ISSOCK(d_inode(dentry)->i_mode))
		ksu_set_ino(d_inode(dentry), rec->ino);
	return ksu_set_attributes(dentry, rec->mode, rec->uid, rec->gid) ?:
	       ksu_tmpfs_xattrs_restore(node, dentry);
}

/* The times are set last, because creating a name changes those of its directory. */
static int node_link(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_tmpfs_node_rec *rec = ksu_rec(obj, tmpfs_node);
	struct inode *inode;

	if (!obj->live)
		return 0;
	inode = d_inode(obj->live);
	inode_lock(inode);
	inode_set_atime(inode, rec->atime_sec, rec->atime_nsec);
	inode_set_mtime(inode, rec->mtime_sec, rec->mtime_nsec);
	inode_set_ctime(inode, rec->ctime_sec, rec->ctime_nsec);
	inode_unlock(inode);
	return 0;
}

static const struct ksu_kind node_kind = {
	.validate	= node_validate,
	.link		= node_link,
	.is_common	= ksu_always_common,
};

ksu_register_kind(tmpfs_node, node_kind);
