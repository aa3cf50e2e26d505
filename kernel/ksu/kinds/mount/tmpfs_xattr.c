// SPDX-License-Identifier: GPL-2.0
/* Saves and restores the ACLs and other extended attributes of the inodes on tmpfs. */

#include <linux/fs.h>
#include <linux/magic.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <linux/xattr.h>
#include <ksu/compat/shmem.h>
#include <ksu/engine/feature.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/shmem.h>
#include <ksu/kinds/tmpfs.h>
#include <ksu/schema/fs.h>

static void save_acl(struct ksu_save *s, struct inode *inode, int type, ksu_id_t id)
{
	struct ksu_tmpfs_acl_rec rec = { .is_default = type == ACL_TYPE_DEFAULT };
	struct posix_acl *acl = get_cached_acl(inode, type);
	size_t size;
	void *buf;

	if (!acl || is_uncached_acl(acl))
		return;
	ksu_need(s, "tmpfs_acl");
	size = posix_acl_xattr_size(acl->a_count);
	buf = ksu_save_alloc(s, size);
	if (buf && posix_acl_to_xattr(&init_user_ns, acl, buf, size) > 0)
		ksu_blob_append(s, &rec.xattr, buf, size);
	posix_acl_release(acl);
	ksu_emit(s, tmpfs_acl, 0, id, &rec);
}

static int restore_acl(const struct ksu_tmpfs_acl_rec *rec, struct inode *inode)
{
	struct posix_acl *acl;
	int err;

	acl = posix_acl_from_xattr(&init_user_ns, rec->xattr.data, rec->xattr.len);
	if (IS_ERR_OR_NULL(acl))
		return acl ? PTR_ERR(acl) : -EINVAL;
	err = posix_acl_valid(&init_user_ns, acl);
	if (!err)
		set_cached_acl(inode, rec->is_default ? ACL_TYPE_DEFAULT : ACL_TYPE_ACCESS, acl);
	posix_acl_release(acl);
	return err;
}

/*
 * tmpfs stores ACLs only in the ACL cache of the inode. Both are cleared first, because
 * a new file may have inherited them from its directory.
 */
static int restore_acls(const struct ksu_object *obj, struct inode *inode)
{
	struct ksu_object *child;
	int err = 0;

	if (!IS_ENABLED(CONFIG_TMPFS_POSIX_ACL) || !IS_POSIXACL(inode))
		return ksu_first_child(obj, tmpfs_acl) ? -EOPNOTSUPP : 0;
	set_cached_acl(inode, ACL_TYPE_ACCESS, NULL);
	set_cached_acl(inode, ACL_TYPE_DEFAULT, NULL);
	ksu_for_each_child(child, obj, tmpfs_acl)
		err = err ?: restore_acl(ksu_rec(child, tmpfs_acl), inode);
	return err;
}

static const char *acl_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	return ksu_rec(obj, tmpfs_acl)->xattr.len > XATTR_SIZE_MAX ? "it is too long" : NULL;
}

static const struct ksu_kind acl_kind = {
	.validate = acl_validate,
};

ksu_register_kind(tmpfs_acl, acl_kind);

/* This reads the value as it is stored. vfs_getxattr() would translate a file capability. */
static int save_xattr(struct ksu_save *s, struct dentry *dentry, const char *name, void *value,
		      ksu_id_t id)
{
	struct ksu_tmpfs_xattr_rec rec = { .name = name };
	ssize_t len = __vfs_getxattr(dentry, d_inode(dentry), name, value, XATTR_SIZE_MAX);

	/* In a dry run, another task may have removed it by now. */
	if (len < 0)
		return len == -ENODATA ? 0 : len;
	ksu_blob_append(s, &rec.value, value, len);
	ksu_emit(s, tmpfs_xattr, 0, id, &rec);
	return 0;
}

static int save_xattrs(struct ksu_save *s, struct dentry *dentry, ksu_id_t id)
{
	char *names __free(kvfree) = kvmalloc(XATTR_LIST_MAX + XATTR_SIZE_MAX, GFP_KERNEL);
	ssize_t len = names ? vfs_listxattr(dentry, names, XATTR_LIST_MAX) : -ENOMEM;
	int err = min_t(ssize_t, len, 0);

	ksu_need(s, "tmpfs_xattr");
	for (ssize_t at = 0; at < len && !err; at += strlen(names + at) + 1)
		if (!strstarts(names + at, XATTR_SYSTEM_PREFIX))
			err = save_xattr(s, dentry, names + at, names + XATTR_LIST_MAX, id);
	return err;
}

void ksu_tmpfs_xattrs_save(struct ksu_save *s, const struct path *path, ksu_id_t id)
{
	struct inode *inode = d_inode(path->dentry);

	if (IS_ENABLED(CONFIG_TMPFS_POSIX_ACL)) {
		save_acl(s, inode, ACL_TYPE_ACCESS, id);
		save_acl(s, inode, ACL_TYPE_DEFAULT, id);
	}
	if (inode->i_sb->s_magic == TMPFS_MAGIC && ksu_shmem_has_xattrs(inode) &&
	    save_xattrs(s, path->dentry, id))
		ksu_refuse_path(s, "file", path, "has extended attributes that cannot be listed");
}

static int restore_xattr(const struct ksu_tmpfs_xattr_rec *rec, struct dentry *dentry)
{
	struct inode *inode = d_inode(dentry);

	if (strstarts(rec->name, XATTR_USER_PREFIX))
		ksu_shmem_allow_user_xattrs(inode->i_sb);
	guard(rwsem_write)(&inode->i_rwsem);
	return __vfs_setxattr(&nop_mnt_idmap, dentry, inode, rec->name, rec->value.data,
			      rec->value.len, 0);
}

int ksu_tmpfs_xattrs_restore(const struct ksu_object *obj, struct dentry *dentry)
{
	int err = restore_acls(obj, d_inode(dentry));
	struct ksu_object *child;

	ksu_for_each_child(child, obj, tmpfs_xattr)
		err = err ?: restore_xattr(ksu_rec(child, tmpfs_xattr), dentry);
	return err;
}

static const char *xattr_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	return ksu_rec(obj, tmpfs_xattr)->value.len > XATTR_SIZE_MAX ? "it is too long" : NULL;
}

static const struct ksu_kind xattr_kind = {
	.validate = xattr_validate,
};

ksu_register_kind(tmpfs_xattr, xattr_kind);
