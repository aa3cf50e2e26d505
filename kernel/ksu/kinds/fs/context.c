// SPDX-License-Identifier: GPL-2.0
/* Saves and restores a task's mount namespace, root, working directory and umask. */

#include <linux/dcache.h>
#include <linux/fs_struct.h>
#include <linux/init_task.h>
#include <linux/nsproxy.h>
#include <linux/sched/task.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/mount.h>
#include <ksu/schema/fs.h>
#include <ksu/schema/task.h>

ksu_id_t ksu_fs_context_save(struct ksu_save *s, struct task_struct *task)
{
	struct fs_struct *fs = task->fs;
	struct ksu_fs_context_rec rec = {};
	ksu_id_t id;

	if (!ksu_save_once(s, fs_context, fs, &id) ||
	    ksu_refuse_shared(s, fs, "the working directory"))
		return id;

	rec.mnt_ns = ksu_mnt_ns_save(s, task->nsproxy->mnt_ns);
	rec.root = ksu_path_save(s, &fs->root);
	rec.cwd = path_equal(&fs->pwd, &fs->root) ? rec.root : ksu_path_save(s, &fs->pwd);
	rec.umask = fs->umask;
	rec.of_kernel = s->whole_system && fs == init_task.fs;
	return ksu_emit(s, fs_context, id, 0, &rec);
}

/* Restoring the kernel's fs_struct moves the root of this boot's init, and is never undone. */
static const char *context_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_fs_context_rec *rec = ksu_rec(obj, fs_context);

	if (rec->of_kernel && (rec->mnt_ns || !ksu_image_next(image, NULL, KSU_TYPE_init)))
		return "it is the kernel's, but not in the initial namespace of a whole system";
	return NULL;
}

static const struct path *get_directory(struct ksu_restore *r, ksu_id_t id)
{
	const struct path *path = ksu_restore_get(r, id);

	if (!IS_ERR(path) && !d_can_lookup(path->dentry))
		return ERR_PTR(-ENOTDIR);
	return path;
}

/* Adds @nr to the number of users of @fs. Returns true if no user is left. */
static bool add_users(struct fs_struct *fs, int nr)
{
	int users;

	spin_lock(&fs->lock);
	users = fs->users += nr;
	spin_unlock(&fs->lock);
	return !users;
}

/*
 * PID 1 shares its fs_struct with the kernel's threads. That is how they, and the helpers
 * that they start, follow it when it changes its root.
 */
static struct fs_struct *get_kernel_context(void)
{
	add_users(init_task.fs, 1);
	return init_task.fs;
}

static void *context_create(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_fs_context_rec *rec = ksu_rec(obj, fs_context);
	const struct path *root, *cwd;
	struct fs_struct *fs;

	root = get_directory(r, rec->root);
	if (IS_ERR(root))
		return ERR_CAST(root);
	cwd = get_directory(r, rec->cwd);
	if (IS_ERR(cwd))
		return ERR_CAST(cwd);

	fs = rec->of_kernel ? get_kernel_context() : copy_fs_struct(current->fs);
	if (!fs)
		return ERR_PTR(-ENOMEM);
	set_fs_root(fs, root);
	set_fs_pwd(fs, cwd);
	fs->umask = rec->umask;
	return fs;
}

static void put_context(struct fs_struct *fs)
{
	if (fs && add_users(fs, -1))
		free_fs_struct(fs);
}

int ksu_fs_context_install(struct ksu_restore *r, ksu_id_t id)
{
	struct fs_struct *fs = ksu_restore_get(r, id);
	int err;

	if (IS_ERR_OR_NULL(fs))
		return fs ? PTR_ERR(fs) : -EINVAL;
	err = ksu_mnt_ns_install(r, ksu_rec(ksu_image_object(&r->image, id), fs_context)->mnt_ns);
	if (err)
		return err;

	add_users(fs, 1);
	task_lock(current);
	swap(current->fs, fs);
	task_unlock(current);
	put_context(fs);
	return 0;
}

/*
 * This also runs as &ksu_kind.commit. As long as the restore counts as a user, exec and
 * setns() would treat the fs_struct as shared.
 */
static void context_put(struct ksu_restore *r, struct ksu_object *obj)
{
	put_context(obj->live);
	obj->live = NULL;
}

static const struct ksu_kind context_kind = {
	.validate	= context_validate,
	.create		= context_create,
	.commit		= context_put,
	.put		= context_put,
};

ksu_register_kind(fs_context, context_kind);
