// SPDX-License-Identifier: GPL-2.0
/*
 * Carries process accounting with the whole system, as atop and accton turn it on.
 * This needs struct bsd_acct_struct, acct_get() and acct_on().
 */

#include <linux/fs_struct.h>
#include <ksu/engine/feature.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/path.h>
#include <ksu/schema/boot.h>

/* Accounting ends with the mount through which it was turned on, so that must be a lasting one. */
static void ksu_acct_save_file(struct ksu_save *s, struct file *file)
{
	struct path path = ksu_inode_path(file_inode(file));
	struct ksu_accounting_rec rec;

	if (path.mnt && path.dentry && !d_unlinked(path.dentry) &&
	    !ksu_is_foreign_mount(path.mnt, NULL) && is_subdir(path.dentry, path.mnt->mnt_root)) {
		ksu_need(s, "process_accounting");
		rec.file = ksu_path_save(s, &path);
		ksu_emit(s, accounting, 0, 0, &rec);
	} else {
		ksu_refuse(s, "the file %pD for process accounting is deleted or private. Stop what has turned that on, such as atop",
			   file);
	}
	path_put(&path);
}

static void ksu_acct_save(struct ksu_save *s)
{
	struct bsd_acct_struct *acct = s->whole_system ? acct_get(&init_pid_ns) : NULL;

	if (!acct)
		return;
	ksu_acct_save_file(s, acct->file);
	mutex_unlock(&acct->lock);
	acct_put(acct);
}

static void *ksu_acct_create(struct ksu_restore *r, struct ksu_object *obj)
{
	return ksu_restore_get(r, ksu_rec(obj, accounting)->file);
}

/* acct_on() takes only a name. With the file as the loader's root, that name is "/". */
static int ksu_acct_on(const struct path *file)
{
	struct filename *name = getname_kernel("/");
	struct path root;
	int err;

	if (IS_ERR(name))
		return PTR_ERR(name);
	get_fs_root(current->fs, &root);
	set_fs_root(current->fs, file);
	scoped_guard(mutex, &acct_on_mutex)
		err = acct_on(name);
	set_fs_root(current->fs, &root);
	path_put(&root);
	putname(name);
	return err;
}

/* Any earlier, the zombies would be accounted for again when the restore makes them exit. */
static void ksu_acct_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	int err = obj->live ? ksu_acct_on(obj->live) : -ENOENT;

	if (err)
		pr_err("ksu: not carried: process accounting: %pe\n", ERR_PTR(err));
}

static const struct ksu_kind ksu_acct_kind = {
	.stage		= KSU_STAGE_FILES,
	.save_all	= ksu_acct_save,
	.create		= ksu_acct_create,
	.commit		= ksu_acct_commit,
};

ksu_register_kind(accounting, ksu_acct_kind);
