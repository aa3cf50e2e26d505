// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the descriptors of namespaces. NetworkManager keeps those of its own, to
 * return to them, and systemd and the container engines keep those that they have made.
 */

#include <linux/ipc_namespace.h>
#include <linux/proc_ns.h>
#include <net/net_namespace.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/ipc_ns.h>
#include <ksu/kinds/mount.h>
#include <ksu/kinds/net_ns.h>
#include <ksu/schema/mount.h>

#include "internal.h"

static bool ns_owns_file(struct file *file)
{
	return ksu_is_nsfs(file_inode(file)->i_sb);
}

/* By now, the mount namespaces of all kept tasks have been saved. */
static void save_mounts(struct ksu_save *s, void *file, ksu_id_t id)
{
	struct ns_common *common = get_proc_ns(file_inode(file));
	struct mnt_namespace *ns = container_of(common, struct mnt_namespace, ns);
	struct ksu_ns_file_rec rec = {};

	if (s->whole_system || ns == init_nsproxy.mnt_ns || ksu_save_find(s, mnt_ns, ns))
		rec.mnt_ns = ksu_mnt_ns_save(s, ns);
	else
		ksu_refuse_file(s, file);
	ksu_emit(s, ns_file, id, 0, &rec);
}

/* Three types need no path, unless the file was opened through a bind mount. */
static ksu_id_t ns_save_file(struct ksu_save *s, struct file *file)
{
	struct ns_common *ns = get_proc_ns(file_inode(file));
	int type = file->f_path.mnt->mnt_flags & MNT_INTERNAL ? ns->ops->type : 0;
	struct ksu_ns_file_rec rec = {
		.is_network = type == CLONE_NEWNET,
		.is_ipc = type == CLONE_NEWIPC,
	};
	ksu_id_t id = ksu_save_new_id(s);

	if (type == CLONE_NEWNS) {
		ksu_save_later(s, save_mounts, file, id);
		return id;
	}
	if (rec.is_network)
		ksu_net_ns_save_for(s, container_of(ns, struct net, ns), id);
	else if (!s->whole_system)
		ksu_refuse_file(s, file);
	else if (rec.is_ipc)
		ksu_ipc_ns_save_for(s, container_of(ns, struct ipc_namespace, ns), id);
	else
		rec.path = ksu_path_save(s, &file->f_path);
	return ksu_emit(s, ns_file, id, 0, &rec);
}

static const char *ns_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_object *ns = ksu_image_object(image, ksu_rec(obj, ns_file)->mnt_ns);

	return !ns || ksu_is_enterable(ns) ? NULL : "its mounts are in no namespace";
}

static struct ns_common *find_namespace(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_ns_file_rec *rec = ksu_rec(obj, ns_file);
	struct mnt_namespace *mounts;

	if (rec->is_network)
		return ksu_ns_common_of(ksu_net_ns_of(r, obj));
	if (rec->is_ipc)
		return ksu_ns_common_of(ksu_ipc_ns_of(r, obj));
	mounts = ksu_restore_get(r, rec->mnt_ns) ?: init_nsproxy.mnt_ns;
	return ksu_ns_common_of(mounts);
}

static struct file *ns_open_file(struct ksu_restore *r, struct ksu_object *obj,
				 unsigned int flags, const struct cred *cred)
{
	const struct path *named = ksu_restore_get(r, ksu_rec(obj, ns_file)->path);
	struct file *file;
	struct path path;
	int err;

	if (IS_ERR(named))
		return ERR_CAST(named);
	if (named && (!ksu_is_nsfs(named->dentry->d_sb) || d_is_dir(named->dentry)))
		return ERR_PTR(-EINVAL);
	if (named)
		return dentry_open(named, flags, cred);

	err = ksu_ns_get_path(&path, find_namespace(r, obj));
	if (err)
		return ERR_PTR(err);
	file = dentry_open(&path, flags, cred);
	path_put(&path);
	return file;
}

static const struct ksu_kind ns_file_kind = {
	.owns_file	= ns_owns_file,
	.save_file	= ns_save_file,
	.validate	= ns_validate,
	.open_file	= ns_open_file,
};

ksu_register_kind(ns_file, ns_file_kind);
