// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the paths that lead to a namespace, with the whole system. Such a path is
 * that of a descriptor, or the root of a bind mount as in /run/netns. Either may be all that
 * keeps the namespace alive.
 */

#include <linux/cgroup.h>
#include <linux/ipc_namespace.h>
#include <linux/proc_ns.h>
#include <linux/sched/task.h>
#include <linux/user_namespace.h>
#include <linux/utsname.h>
#include <net/net_namespace.h>
#include <ksu/kinds/cgroup_ns.h>
#include <ksu/kinds/ipc_ns.h>
#include <ksu/kinds/mount.h>
#include <ksu/kinds/net_ns.h>
#include <ksu/kinds/path.h>
#include <ksu/kinds/pid_ns.h>
#include <ksu/kinds/sandbox.h>
#include <ksu/kinds/task_parts.h>
#include <ksu/kinds/time_ns.h>
#include <ksu/schema/container_mount.h>
#include <ksu/schema/mount.h>
#include <ksu/schema/sandbox.h>

#include "internal.h"

/* Saves @ns for the ns_place record @id. Returns what goes into the field of that record. */
static ksu_id_t save_namespace(struct ksu_save *s, struct ns_common *ns, ksu_id_t id)
{
	switch (ns->ops->type) {
	case CLONE_NEWNS:
		return ksu_mnt_ns_save(s, container_of(ns, struct mnt_namespace, ns));
	case CLONE_NEWPID:
		return ksu_pid_ns_save(s, container_of(ns, struct pid_namespace, ns));
	case CLONE_NEWTIME:
		return ksu_time_ns_save(s, container_of(ns, struct time_namespace, ns));
	case CLONE_NEWUTS:
		if (!IS_ENABLED(CONFIG_UTS_NS) || ns == &init_uts_ns.ns)
			return 0;
		return ksu_uts_ns_save(s, container_of(ns, struct uts_namespace, ns));
	case CLONE_NEWCGROUP:
		ksu_cgroup_ns_save_for(s, container_of(ns, struct cgroup_namespace, ns), id);
		return 0;
	case CLONE_NEWIPC:
		ksu_ipc_ns_save_for(s, container_of(ns, struct ipc_namespace, ns), id);
		return 0;
	case CLONE_NEWNET:
		ksu_net_ns_save_for(s, container_of(ns, struct net, ns), id);
		return 0;
	case CLONE_NEWUSER:
		ksu_user_ns_save_for(s, container_of(ns, struct user_namespace, ns), id);
		return 0;
	default:
		ksu_refuse(s, "a %s namespace cannot be carried", ns->ops->name);
		return 0;
	}
}

static void save_place(struct ksu_save *s, void *live, ksu_id_t path)
{
	struct ns_common *ns = live;
	struct ksu_ns_place_rec rec = { .type = ns->ops->type };
	ksu_id_t id = ksu_save_new_id(s);

	rec.ns = save_namespace(s, ns, id);
	ksu_emit(s, ns_place, id, path, &rec);
}

/* This is deferred, since a chain of mount namespaces would make it recurse without bound. */
void ksu_ns_place_save(struct ksu_save *s, const struct path *path, ksu_id_t id)
{
	if (ksu_save_path_get(s, path))
		ksu_save_later(s, save_place, get_proc_ns(d_inode(path->dentry)), id);
}

static const char *place_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_ns_place_rec *rec = ksu_rec(obj, ns_place);
	const struct ksu_object *ns = ksu_image_object(image, rec->ns);

	if (!ns || (rec->type == CLONE_NEWNS && ksu_is_enterable(ns)) ||
	    (rec->type == CLONE_NEWPID && ns->type == KSU_TYPE_pid_ns) ||
	    (rec->type == CLONE_NEWTIME && ns->type == KSU_TYPE_time_ns) ||
	    (rec->type == CLONE_NEWUTS && ns->type == KSU_TYPE_uts_ns))
		return NULL;
	return "its namespace is of the wrong type";
}

static void *get_or(struct ksu_restore *r, ksu_id_t id, void *initial)
{
	return id ? ksu_restore_get(r, id) ?: ERR_PTR(-EOPNOTSUPP) : initial;
}

/* The restore has a reference of its own, which outlasts the one that is dropped here. */
static struct cgroup_namespace *cgroup_ns_of(struct ksu_restore *r, const struct ksu_object *obj)
{
	struct cgroup_namespace *ns = &init_cgroup_ns;
	int err;

	get_cgroup_ns(ns);
	err = ksu_cgroup_ns_assign(r, obj, &ns);
	put_cgroup_ns(ns);
	return err ? ERR_PTR(err) : ns;
}

static struct ns_common *find_namespace(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_ns_place_rec *rec = ksu_rec(obj, ns_place);
	struct mnt_namespace *mounts;
	struct uts_namespace *names;

	switch (rec->type) {
	case CLONE_NEWNS:
		mounts = get_or(r, rec->ns, init_nsproxy.mnt_ns);
		return ksu_ns_common_of(mounts);
	case CLONE_NEWPID:
		return ksu_ns_common_of(ksu_pid_ns_get(r, rec->ns));
	case CLONE_NEWTIME:
		return ksu_ns_common_of(ksu_time_ns_get(r, rec->ns));
	case CLONE_NEWUTS:
		names = get_or(r, rec->ns, &init_uts_ns);
		return ksu_ns_common_of(names);
	case CLONE_NEWCGROUP:
		return ksu_ns_common_of(cgroup_ns_of(r, obj));
	case CLONE_NEWIPC:
		return ksu_ns_common_of(ksu_ipc_ns_of(r, obj));
	case CLONE_NEWNET:
		return ksu_ns_common_of(ksu_net_ns_of(r, obj));
	case CLONE_NEWUSER:
		return ksu_ns_common_of(ksu_user_ns_of(r, obj));
	default:
		return ERR_PTR(-EINVAL);
	}
}

static struct ns_common *get_namespace(void *data)
{
	struct ns_common *ns = data;

	refcount_inc(&ns->count);
	return ns;
}

/*
 * Stores the file of @ns in @path, with references. @ns may be an ERR_PTR(). An initial
 * namespace has no operations if the kernel was built without others of its type.
 */
int ksu_ns_get_path(struct path *path, struct ns_common *ns)
{
	if (IS_ERR(ns))
		return PTR_ERR(ns);
	return ns->ops ? ns_get_path_cb(path, get_namespace, ns) : -EOPNOTSUPP;
}

/* Returns the file of the namespace that @obj names, with a reference, or an ERR_PTR(). */
struct dentry *ksu_ns_place_find(struct ksu_restore *r, struct ksu_object *obj)
{
	struct path path;
	int err = ksu_ns_get_path(&path, find_namespace(r, obj));

	if (err)
		return ERR_PTR(err);
	mntput(path.mnt);
	return path.dentry;
}

/* Returns the kernel's own mount of nsfs with a reference, or an ERR_PTR(). */
struct vfsmount *ksu_nsfs_mount(void)
{
	struct path path;
	int err = ksu_ns_get_path(&path, &init_nsproxy.mnt_ns->ns);

	if (err)
		return ERR_PTR(err);
	dput(path.dentry);
	return path.mnt;
}

static const struct ksu_kind place_kind = {
	.validate = place_validate,
};

ksu_register_kind(ns_place, place_kind);
