// SPDX-License-Identifier: GPL-2.0
/* Carries which pid namespace a proc shows. That namespace also decides who owns the proc. */

#include <linux/fs_context.h>
#include <linux/proc_fs.h>
#include <linux/slab.h>
#include <linux/user_namespace.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/pid_ns.h>
#include <ksu/schema/container_mount.h>
#include <ksu/schema/fs.h>

#include "internal.h"

void ksu_proc_instance_save(struct ksu_save *s, struct super_block *sb, ksu_id_t id)
{
	struct ksu_proc_instance_rec rec = { .ns = ksu_pid_ns_save(s, proc_pid_ns(sb)) };

	if (rec.ns)
		ksu_emit(s, proc_instance, 0, id, &rec);
}

static struct vfsmount *mount_as(struct user_namespace *owner, const struct ksu_mount_rec *rec)
{
	char *options __free(kfree) = kstrdup(rec->options, GFP_KERNEL);
	/* proc is never a module, so this needs no reference. */
	struct file_system_type *type = get_fs_type("proc");
	struct fs_context *fc;
	struct vfsmount *mnt;
	int err;

	if (!options || !type)
		return ERR_PTR(options ? -ENODEV : -ENOMEM);
	fc = fs_context_for_mount(type, rec->sb_flags);
	if (IS_ERR(fc))
		return ERR_CAST(fc);
	put_user_ns(fc->user_ns);
	fc->user_ns = get_user_ns(owner);
	err = vfs_parse_fs_string(fc, "source", rec->source, strlen(rec->source)) ?:
	      generic_parse_monolithic(fc, options);
	mnt = err ? ERR_PTR(err) : fc_mount(fc);
	put_fs_context(fc);
	return mnt;
}

/*
 * Returns a detached proc for the mount @obj, or an ERR_PTR(). A new one shows the namespace of
 * whichever task mounts it, but nothing in it depends on that until the first lookup.
 */
struct vfsmount *ksu_proc_mount(struct ksu_restore *r, const struct ksu_object *obj)
{
	const struct ksu_object *instance = ksu_first_child(obj, proc_instance);
	struct pid_namespace *ns;
	struct vfsmount *mnt;

	ns = ksu_pid_ns_get(r, instance ? ksu_rec(instance, proc_instance)->ns : 0);
	if (IS_ERR(ns))
		return ERR_CAST(ns);
	mnt = mount_as(ns->user_ns, ksu_rec(obj, mount));
	if (!IS_ERR(mnt))
		put_pid_ns(xchg(&proc_sb_info(mnt->mnt_sb)->pid_ns, get_pid_ns(ns)));
	return mnt;
}

/* The record is plain data. The kind only tells the old kernel that this one acts on it. */
static const struct ksu_kind instance_kind = {};

ksu_register_kind(proc_instance, instance_kind);
