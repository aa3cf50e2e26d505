// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the descriptors of network, IPC and mount namespaces. NetworkManager keeps
 * those of its own, to return to them, and systemd keeps those of a service's private ones.
 * Of the other types, only the initial namespaces can be open, as atop has them.
 */

#include <linux/ipc_namespace.h>
#include <linux/magic.h>
#include <linux/proc_ns.h>
#include <linux/sched/task.h>
#include <net/net_namespace.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/ipc_ns.h>
#include <ksu/kinds/net_ns.h>
#include <ksu/schema/mount.h>

#include "internal.h"

static const struct {
	u32 type;
	unsigned int initial_inum;
	const struct proc_ns_operations *ops;
} other_types[] = {
	{ CLONE_NEWCGROUP, PROC_CGROUP_INIT_INO, &cgroupns_operations },
	{ CLONE_NEWPID, PROC_PID_INIT_INO, PTR_IF(IS_ENABLED(CONFIG_PID_NS), &pidns_operations) },
	{ CLONE_NEWTIME, PROC_TIME_INIT_INO,
	  PTR_IF(IS_ENABLED(CONFIG_TIME_NS), &timens_operations) },
	{ CLONE_NEWUSER, PROC_USER_INIT_INO,
	  PTR_IF(IS_ENABLED(CONFIG_USER_NS), &userns_operations) },
	{ CLONE_NEWUTS, PROC_UTS_INIT_INO, PTR_IF(IS_ENABLED(CONFIG_UTS_NS), &utsns_operations) },
};

static bool is_initial_of_other_type(const struct ns_common *ns)
{
	for (unsigned int i = 0; i < ARRAY_SIZE(other_types); i++)
		if (ns->inum == other_types[i].initial_inum)
			return true;
	return false;
}

/* A file that was opened through a bind mount would lose that path. */
static bool ns_owns_file(struct file *file)
{
	const struct ns_common *ns = get_proc_ns(file_inode(file));

	if (file_inode(file)->i_sb->s_magic != NSFS_MAGIC ||
	    !(file->f_path.mnt->mnt_flags & MNT_INTERNAL))
		return false;
	return ns->ops->type & (CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWNS) ||
	       is_initial_of_other_type(ns);
}

/* By now, the mount namespaces of all kept tasks have been saved. */
static void save_last(struct ksu_save *s, void *file, ksu_id_t id)
{
	struct ns_common *ns = get_proc_ns(file_inode(file));
	struct ksu_ns_file_rec rec = { .is_network = ns->ops->type == CLONE_NEWNET };

	if (rec.is_network) {
		ksu_net_ns_save_for(s, container_of(ns, struct net, ns), id);
	} else if (ns != &init_nsproxy.mnt_ns->ns) {
		rec.mnt_ns = ksu_save_find(s, mnt_ns, container_of(ns, struct mnt_namespace, ns));
		if (!rec.mnt_ns)
			ksu_refuse_file(s, file);
	}
	ksu_emit(s, ns_file, id, 0, &rec);
}

static void save_ipc(struct ksu_save *s, struct file *file, ksu_id_t id)
{
	struct ns_common *ns = get_proc_ns(file_inode(file));

	if (s->whole_system)
		ksu_ipc_ns_save_for(s, container_of(ns, struct ipc_namespace, ns), id);
	else
		ksu_refuse_file(s, file);
	ksu_emit(s, ns_file, id, 0, &(struct ksu_ns_file_rec){ .is_ipc = true });
}

static ksu_id_t ns_save_file(struct ksu_save *s, struct file *file)
{
	const struct ns_common *ns = get_proc_ns(file_inode(file));
	ksu_id_t id = ksu_save_new_id(s);

	if (ns->ops->type == CLONE_NEWIPC)
		save_ipc(s, file, id);
	else if (!is_initial_of_other_type(ns))
		ksu_save_last(s, save_last, file, id);
	else if (s->whole_system)
		ksu_emit(s, ns_file, id, 0, &(struct ksu_ns_file_rec){ .initial = ns->ops->type });
	else
		ksu_refuse_file(s, file);
	return id;
}

static struct ns_common *get_network(void *net)
{
	return &get_net(net)->ns;
}

static struct ns_common *get_ipc(void *ns)
{
	return &get_ipc_ns(ns)->ns;
}

static struct ns_common *get_mounts(void *data)
{
	struct mnt_namespace *ns = data ?: init_nsproxy.mnt_ns;

	get_mnt_ns(ns);
	return &ns->ns;
}

static int path_of(struct path *path, ns_get_path_helper_t *get, void *ns)
{
	return PTR_ERR_OR_ZERO(ns) ?: ns_get_path_cb(path, get, ns);
}

static int path_of_initial(struct path *path, u32 type)
{
	for (unsigned int i = 0; i < ARRAY_SIZE(other_types); i++)
		if (type == other_types[i].type && other_types[i].ops)
			return ns_get_path(path, &init_task, other_types[i].ops);
	return -EOPNOTSUPP;
}

static struct file *ns_open_file(struct ksu_restore *r, struct ksu_object *obj,
				 unsigned int flags, const struct cred *cred)
{
	const struct ksu_ns_file_rec *rec = ksu_rec(obj, ns_file);
	int err = -EOPNOTSUPP;
	struct file *file;
	struct path path;

	if (rec->initial)
		err = path_of_initial(&path, rec->initial);
	else if (rec->is_network && IS_ENABLED(CONFIG_NET_NS))
		err = path_of(&path, get_network, ksu_net_ns_of(r, obj));
	else if (rec->is_ipc && IS_ENABLED(CONFIG_IPC_NS))
		err = path_of(&path, get_ipc, ksu_ipc_ns_of(r, obj));
	else if (!rec->is_network && !rec->is_ipc)
		err = path_of(&path, get_mounts, ksu_restore_get(r, rec->mnt_ns));
	if (err)
		return ERR_PTR(err);
	file = dentry_open(&path, flags, cred);
	path_put(&path);
	return file;
}

static const struct ksu_kind ns_file_kind = {
	.owns_file	= ns_owns_file,
	.save_file	= ns_save_file,
	.open_file	= ns_open_file,
};

ksu_register_kind(ns_file, ns_file_kind);
