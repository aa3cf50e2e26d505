// SPDX-License-Identifier: GPL-2.0
/* Saves and restores the extended attributes of cgroups. */

#include <linux/slab.h>
#include <linux/xattr.h>
#include <ksu/compat/core.h>
#include <ksu/engine/feature.h>
#include <ksu/kinds/task_parts.h>

/* systemd sets these attributes on the cgroups of its units, and does so again in each boot. */
static bool is_set_by_systemd(const char *name)
{
	static const char *const names[] = {
		"trusted.delegate", "trusted.invocation_id", "user.delegate", "user.invocation_id",
	};

	return match_string(names, ARRAY_SIZE(names), name) >= 0;
}

/*
 * Returns the error in @len, or 0. It ignores the errors that mean that an attribute
 * has come, gone or grown between two calls, which can happen only in a dry run.
 */
static int error_of(ssize_t len)
{
	return len >= 0 || len == -ENODATA || len == -ERANGE ? 0 : len;
}

static int save_xattr(struct ksu_save *s, struct dentry *dir, const char *name, ksu_id_t id)
{
	char *value __free(kfree) = NULL;
	struct ksu_cgroup_xattr_rec rec = { .name = name };
	ssize_t len;

	/*
	 * Leave out systemd's attributes if the next kernel cannot restore
	 * attributes. They would otherwise block the update for every service.
	 */
	if (is_set_by_systemd(name) && !ksu_target_has(s, "cgroup:xattr"))
		return 0;

	len = vfs_getxattr_alloc(&nop_mnt_idmap, dir, name, &value, 0, GFP_KERNEL);
	if (len < 0)
		return error_of(len);
	ksu_blob_append(s, &rec.value, value, len);
	ksu_emit(s, cgroup_xattr, 0, id, &rec);
	return 0;
}

static int save_xattrs(struct ksu_save *s, struct dentry *dir, ksu_id_t id)
{
	char *names __free(kvfree) = NULL;
	ssize_t len = vfs_listxattr(dir, NULL, 0);
	int err = 0;

	if (len <= 0)
		return len;
	names = kvmalloc(len, GFP_KERNEL);
	len = names ? vfs_listxattr(dir, names, len) : -ENOMEM;
	for (ssize_t at = 0; at < len && !err; at += strlen(names + at) + 1)
		err = save_xattr(s, dir, names + at, id);
	return err ?: error_of(len);
}

void ksu_cgroup_xattrs_save(struct ksu_save *s, const struct path *dir, ksu_id_t id)
{
	ksu_refuse_error(s, save_xattrs(s, dir->dentry, id),
			 "read the extended attributes of its cgroup");
}

static const char *xattr_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	return ksu_rec(obj, cgroup_xattr)->value.len > XATTR_SIZE_MAX ? "it is too long" : NULL;
}

/*
 * If the new boot's user space has set the attribute already, that value stays. The
 * same holds for the limits of a cgroup that it has created.
 */
static int set_xattr(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_cgroup_xattr_rec *rec = ksu_rec(obj, cgroup_xattr);
	struct dentry *dir = ksu_cgroup_path(obj->parent)->dentry;
	/* A NULL value would remove the attribute. */
	const void *value = rec->value.len ? rec->value.data : "";
	int err = vfs_setxattr(&nop_mnt_idmap, dir, rec->name, value, rec->value.len, XATTR_CREATE);

	if (!err || err == -EEXIST)
		return 0;
	return ksu_restore_fail(r, err, "cannot set %s of the cgroup %pd: %pe", rec->name, dir,
				ERR_PTR(err));
}

/* The attribute is set before the watches are back, and so causes no event. */
static void *xattr_create(struct ksu_restore *r, struct ksu_object *obj)
{
	void *dir = ksu_restore_get(r, obj->parent->id);

	return IS_ERR(dir) ? dir : ERR_PTR(set_xattr(r, obj));
}

static const struct ksu_kind xattr_kind = {
	.validate = xattr_validate,
	.create = xattr_create,
};

ksu_register_kind(cgroup_xattr, xattr_kind);
