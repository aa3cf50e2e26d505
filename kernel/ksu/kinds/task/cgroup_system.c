// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores what a cgroup keeps only with the whole system: its id, and the owners
 * and modes of all its files. No manager will set the cgroup up again, so this also refuses
 * any setting that is not carried.
 */

#include <linux/cgroup.h>
#include <linux/namei.h>
#include <ksu/kinds/kernfs.h>
#include <ksu/kinds/kernfs_tail.h>
#include <ksu/kinds/path.h>

#include "../../../../fs/kernfs/kernfs-internal.h"
#include "cgroup.h"

/*
 * Returns the file of @dir after @prev, or the first if @prev is NULL, with a reference.
 * It drops the reference to @prev.
 */
static struct kernfs_node *next_file(struct kernfs_node *dir, struct kernfs_node *prev)
{
	struct kernfs_node *file = NULL;
	struct rb_node *node;

	scoped_guard(rwsem_read, &kernfs_root(dir)->kernfs_rwsem) {
		node = prev ? rb_next(&prev->rb) : rb_first(&dir->dir.children);
		for (; node && !file; node = rb_next(node))
			if (kernfs_type(rb_entry(node, struct kernfs_node, rb)) == KERNFS_FILE)
				file = rb_entry(node, struct kernfs_node, rb);
		kernfs_get(file);
	}
	kernfs_put(prev);
	return file;
}

/* Returns whether @file can be both written and read, as a setting can. */
static bool may_be_setting(struct kernfs_node *file)
{
	/* These are carried or refused in another way, or a write affects only the open file. */
	static const char *const others[] = {
		"cgroup.freeze", "cgroup.procs", "cgroup.subtree_control", "cgroup.threads",
		"cgroup.type", "cpu.pressure", "cpu.weight.nice", "io.pressure", "irq.pressure",
		"memory.peak", "memory.pressure", "memory.swap.peak",
	};
	const struct cftype *type = file->priv;
	bool both;

	if (match_string(others, ARRAY_SIZE(others), file->name) >= 0 || !kernfs_get_active(file))
		return false;
	both = (type->write || type->write_u64 || type->write_s64) &&
	       (type->seq_show || type->read_u64 || type->read_s64);
	kernfs_put_active(file);
	return both;
}

static void check_setting(struct ksu_save *s, const struct path *dir, struct kernfs_node *file,
			  char *text)
{
	if (!may_be_setting(file) || ksu_cgroup_is_setting(file->name))
		return;
	if (ksu_cgroup_read(dir, file->name, text) || *text)
		ksu_refuse(s, "%s of cgroup %pd cannot be carried", file->name, dir->dentry);
}

static void check_xattrs(struct ksu_save *s, struct dentry *dir, const char *name)
{
	struct dentry *file = lookup_positive_unlocked(name, dir, strlen(name));

	if (IS_ERR(file))
		return;
	if (vfs_listxattr(file, NULL, 0) > 0)
		ksu_refuse(s, "the extended attributes of %s of cgroup %pd cannot be carried", name,
			   dir);
	dput(file);
}

/* A node without attributes of its own belongs to root. */
static void save_owner(struct ksu_save *s, const struct kernfs_node *node, const char *name,
		       ksu_id_t id)
{
	struct ksu_cgroup_owner_rec rec = { .file = name, .mode = node->mode & S_IALLUGO };

	if (node->iattr) {
		rec.uid = from_kuid(&init_user_ns, node->iattr->ia_uid);
		rec.gid = from_kgid(&init_user_ns, node->iattr->ia_gid);
	}
	ksu_emit(s, cgroup_owner, 0, id, &rec);
}

/* The next kernel starts its threads in the root. */
static void check_kernel_threads(struct ksu_save *s, struct cgroup *cgroup, struct dentry *dir)
{
	struct css_task_iter iter;
	struct task_struct *task;

	css_task_iter_start(&cgroup->self, 0, &iter);
	while ((task = css_task_iter_next(&iter)))
		if (task->flags & PF_KTHREAD)
			ksu_refuse(s, "the kernel thread %d cannot be carried in cgroup %pd",
				   task->pid, dir);
	css_task_iter_end(&iter);
}

/* @text is a page of scratch space. */
void ksu_cgroup_save_rest(struct ksu_save *s, struct cgroup *cgroup, const struct path *dir,
			  ksu_id_t id, char *text)
{
	struct ksu_cgroup_id_rec rec = { .id = cgroup_id(cgroup) };
	struct kernfs_node *file = NULL;

	if (cgroup_parent(cgroup))
		check_kernel_threads(s, cgroup, dir->dentry);
	else
		rec.id = ksu_kernfs_last_id(cgrp_dfl_root.kf_root);
	ksu_emit(s, cgroup_id, 0, id, &rec);

	ksu_cgroup_freeze_save(s, cgroup, id);
	/* Writing this state back would fail. */
	if (!ksu_cgroup_read(dir, "cpuset.cpus.partition", text) && strstr(text, "invalid"))
		ksu_refuse(s, "the invalid partition of cgroup %pd cannot be carried", dir->dentry);
	if (IS_ENABLED(CONFIG_MEMCG))
		ksu_memory_events_save(s, dir->dentry, id);

	save_owner(s, cgroup->kn, "", id);
	while ((file = next_file(cgroup->kn, file))) {
		check_setting(s, dir, file, text);
		if (!file->iattr)
			continue;
		check_xattrs(s, dir->dentry, file->name);
		save_owner(s, file, file->name, id);
	}
}

static int create_cgroup(struct ksu_restore *r, struct ksu_object *obj)
{
	return PTR_ERR_OR_ZERO(ksu_restore_get(r, obj->id));
}

/* Returns the cgroup of the record @id with a reference, or an ERR_PTR(). */
struct cgroup *ksu_cgroup_get(struct ksu_restore *r, ksu_id_t id)
{
	struct ksu_object *obj = ksu_image_object(&r->image, id);
	struct cgroup_subsys_state *css;
	int err = create_cgroup(r, obj);

	if (err)
		return ERR_PTR(err);
	css = css_tryget_online_from_dir(ksu_cgroup_path(obj)->dentry, NULL);
	return IS_ERR(css) ? ERR_CAST(css) : css->cgroup;
}

/* Whether ksu_cgroups_restore() has been called. */
DEFINE_KSU_RESTORE_SLOT(tree_is_made, bool, NULL, NULL);

int ksu_cgroups_restore(struct ksu_restore *r)
{
	if (!r->whole_system || *tree_is_made(r))
		return 0;
	*tree_is_made(r) = true;
	return ksu_restore_each(r, KSU_TYPE_cgroup, create_cgroup);
}

static bool is_of_root(const struct ksu_object *obj)
{
	return !ksu_rec(obj->parent, cgroup)->parent;
}

static const char *id_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	u32 index = lower_32_bits(ksu_rec(obj, cgroup_id)->id);

	return index < 2 || index > INT_MAX ? "it is out of range" : NULL;
}

/*
 * Files get their ids from the same pool as cgroups. The record of the root comes first, and
 * moves the pool past all the ids that the old kernel has given out. The root's files exist
 * already, and one that has the id of a carried cgroup gets a new id.
 */
static int id_reserve(struct ksu_restore *r, struct ksu_object *obj)
{
	u64 id = ksu_rec(obj, cgroup_id)->id;

	if (!is_of_root(obj))
		return ksu_kernfs_reserve_id(cgrp_dfl_root.kf_root, id);
	ksu_kernfs_skip_ids(cgrp_dfl_root.kf_root, id);
	return 0;
}

/*
 * Gives the cgroup @obj, which has just been made in @parent, its old id. The lock keeps
 * out lookups, which would make an inode with the wrong number.
 */
int ksu_cgroup_restore_id(const struct ksu_object *obj, struct dentry *parent)
{
	const struct ksu_object *id = ksu_first_child(obj, cgroup_id);
	struct kernfs_node *node;
	int err;

	lockdep_assert_held_write(&d_inode(parent)->i_rwsem);

	if (!id)
		return 0;
	node = kernfs_find_and_get(kernfs_dentry_node(parent), ksu_rec(obj, cgroup)->name);
	err = node ? ksu_kernfs_set_id(node, ksu_rec(id, cgroup_id)->id) : -ENOENT;
	kernfs_put(node);
	return err;
}

/*
 * Makes the cgroup's manager read cgroup.events again. The old kernel reports a change a
 * little later, and so may not have done so. The cgroup may also have become empty, since
 * the process that has made the update is gone.
 */
static void id_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	struct dentry *dir = ksu_cgroup_path(obj->parent)->dentry;
	struct cgroup_subsys_state *css = css_tryget_online_from_dir(dir, NULL);

	if (IS_ERR(css))
		return;
	cgroup_file_notify(&css->cgroup->events_file);
	css_put(css);
}

static void id_put(struct ksu_restore *r, struct ksu_object *obj)
{
	if (!is_of_root(obj))
		ksu_kernfs_release_id(cgrp_dfl_root.kf_root, ksu_rec(obj, cgroup_id)->id);
}

static const struct ksu_kind id_kind = {
	.validate	= id_validate,
	.reserve	= id_reserve,
	.commit		= id_commit,
	.put		= id_put,
};

ksu_register_kind(cgroup_id, id_kind);

static int set_owner(struct dentry *dir, const struct ksu_cgroup_owner_rec *rec)
{
	struct dentry *dentry;
	int err;

	if (*rec->file)
		dentry = lookup_positive_unlocked(rec->file, dir, strlen(rec->file));
	else
		dentry = dget(dir);
	/* Each series has its own set of files. */
	if (IS_ERR(dentry))
		return dentry == ERR_PTR(-ENOENT) ? 0 : PTR_ERR(dentry);
	err = ksu_set_attributes(dentry, rec->mode, rec->uid, rec->gid);
	dput(dentry);
	return err;
}

/*
 * This runs after all cgroups have been made, because they would inherit the group of a
 * set-group-ID directory. It runs before the watches are back, and so causes no event.
 */
static void *owner_create(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_cgroup_owner_rec *rec = ksu_rec(obj, cgroup_owner);
	int err = ksu_cgroups_restore(r) ?: create_cgroup(r, obj->parent);
	struct dentry *dir;

	if (err)
		return ERR_PTR(err);
	dir = ksu_cgroup_path(obj->parent)->dentry;
	err = set_owner(dir, rec);
	if (err)
		ksu_restore_fail(r, err, "cannot set the owner of the cgroup's %pd/%s: %pe", dir,
				 rec->file, ERR_PTR(err));
	return ERR_PTR(err);
}

static const struct ksu_kind owner_kind = {
	.create = owner_create,
};

ksu_register_kind(cgroup_owner, owner_kind);
