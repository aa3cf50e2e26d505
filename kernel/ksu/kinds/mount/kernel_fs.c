// SPDX-License-Identifier: GPL-2.0
/*
 * Carries the kernel's own file systems, such as proc and configfs, with a whole system.
 * The restore mounts them afresh, and gives their roots the old owner and mode. Anything
 * that user space has created in one, and that would be lost, blocks the update. The entries
 * of binfmt_misc are settings of the machine, which user space carries.
 */

#include <linux/configfs.h>
#include <linux/fs_context.h>
#include <linux/kernfs.h>
#include <linux/user_namespace.h>
#include <net/net_namespace.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/ipc_ns.h>
#include <ksu/kinds/kernel_file.h>
#include <ksu/kinds/net_ns.h>
#include <ksu/kinds/path.h>
#include <ksu/kinds/tmpfs.h>
#include <ksu/kinds/tty.h>
#include <ksu/schema/fs.h>
#include <ksu/schema/mount.h>

#include "../../../../fs/configfs/configfs_internal.h"
#include "internal.h"

/* No subsystem of configfs nests its own groups as deeply as this. */
#define MAX_DEPTH 8

enum verdict {
	FROM_USER,
	FROM_KERNEL,
	LOOK_INSIDE,
};

/* Says who has created @entry. The entries of the root have the @depth 0. */
typedef enum verdict (*judge_t)(const struct dentry *entry, unsigned int depth);

static bool is_named(const struct dentry *entry, const char *name)
{
	return !strcmp(entry->d_name.name, name);
}

/* User space cannot create a name with a dot. Those are the iterators that are preloaded. */
static enum verdict judge_bpf(const struct dentry *entry, unsigned int depth)
{
	return strchr(entry->d_name.name, '.') ? FROM_KERNEL : FROM_USER;
}

static enum verdict judge_configfs(const struct dentry *entry, unsigned int depth)
{
	const struct configfs_dirent *dirent = entry->d_fsdata;

	if (d_is_reg(entry) || !dirent)
		return FROM_KERNEL;
	return !depth || dirent->s_type & CONFIGFS_USET_DEFAULT ? LOOK_INSIDE : FROM_USER;
}

static enum verdict judge_tracefs(const struct dentry *entry, unsigned int depth)
{
	if (depth)
		return FROM_USER;
	return is_named(entry, "instances") ? LOOK_INSIDE : FROM_KERNEL;
}

/* Each of these file systems keeps a dentry for every name that user space has created. */
static const struct {
	const char *type;
	judge_t judge;
} judges[] = {
	{ "bpf", judge_bpf },
	{ "configfs", judge_configfs },
	{ "tracefs", judge_tracefs },
};

/* Returns an entry below @dir that user space has created, with a reference, or NULL. */
static struct dentry *find_content(struct dentry *dir, judge_t judge, unsigned int depth)
{
	struct dentry *entry = NULL, *found = NULL;

	while (!found && (entry = ksu_next_entry(dir, entry))) {
		enum verdict verdict = judge(entry, depth);

		if (verdict == LOOK_INSIDE && depth < MAX_DEPTH)
			found = find_content(entry, judge, depth + 1);
		else if (verdict != FROM_KERNEL)
			found = dget(entry);
	}
	dput(entry);
	return found;
}

static void refuse_content(struct ksu_save *s, struct vfsmount *mnt, judge_t judge)
{
	struct dentry *entry = find_content(mnt->mnt_sb->s_root, judge, 0);
	char why[128];

	if (!entry)
		return;
	snprintf(why, sizeof(why), "holds %pd, which cannot be carried", entry);
	ksu_refuse_mount(s, mnt, why);
	dput(entry);
}

static void save_namespace(struct ksu_save *s, struct vfsmount *mnt, ksu_id_t id)
{
	struct super_block *sb = mnt->mnt_sb;

	if (ksu_is_type(sb, "sysfs"))
		ksu_net_ns_save_for(s, (struct net *)kernfs_super_ns(sb), id);
	if (ksu_is_rpc_pipefs(sb) && sb->s_fs_info != &init_net)
		ksu_refuse_mount(s, mnt, "belongs to another network namespace");
	if (IS_ENABLED(CONFIG_POSIX_MQUEUE) && ksu_is_type(sb, "mqueue") &&
	    !ksu_mq_save_ns_for(s, sb, id))
		ksu_refuse_mount(s, mnt, "has outlived its IPC namespace");
}

/* Checks the file system of @mnt, and saves what it has besides its record @id. */
void ksu_kernel_fs_save(struct ksu_save *s, struct vfsmount *mnt, ksu_id_t id)
{
	struct inode *root = d_inode(mnt->mnt_sb->s_root);
	struct ksu_fs_root_rec rec = {
		.mode = root->i_mode & S_IALLUGO,
		.uid = from_kuid(&init_user_ns, root->i_uid),
		.gid = from_kgid(&init_user_ns, root->i_gid),
	};

	save_namespace(s, mnt, id);
	for (unsigned int i = 0; i < ARRAY_SIZE(judges); i++)
		if (ksu_is_type(mnt->mnt_sb, judges[i].type))
			refuse_content(s, mnt, judges[i].judge);
	if (ksu_is_type(mnt->mnt_sb, "autofs"))
		ksu_autofs_save(s, mnt, id);
	if (IS_ENABLED(CONFIG_UNIX98_PTYS) && ksu_is_devpts(mnt->mnt_sb)) {
		ksu_devpts_save(s, mnt->mnt_sb, id);
		ksu_fs_owner_save(s, mnt->mnt_sb, id);
	}
	ksu_emit(s, fs_root, 0, id, &rec);
}

/* Returns a detached sysfs of the network namespace of the mount @obj, or an ERR_PTR(). */
struct vfsmount *ksu_sysfs_mount(struct ksu_restore *r, const struct ksu_object *obj)
{
	struct file_system_type *type = get_fs_type("sysfs");
	struct net *net = ksu_net_ns_of(r, obj);
	struct kernfs_fs_context *context;
	struct fs_context *fc;
	struct vfsmount *mnt;

	/* sysfs is never a module, so @type needs no reference. */
	if (IS_ERR(net) || !type)
		return ERR_PTR(PTR_ERR_OR_ZERO(net) ?: -ENODEV);
	fc = fs_context_for_mount(type, ksu_rec(obj, mount)->sb_flags);
	if (IS_ERR(fc))
		return ERR_CAST(fc);

	context = fc->fs_private;
	kobj_ns_drop(KOBJ_NS_TYPE_NET, context->ns_tag);
	refcount_inc(&net->passive);
	context->ns_tag = net;
	put_user_ns(fc->user_ns);
	fc->user_ns = get_user_ns(net->user_ns);
	mnt = fc_mount(fc);
	put_fs_context(fc);
	return mnt;
}

static int fs_root_link(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_fs_root_rec *rec = ksu_rec(obj, fs_root);
	struct vfsmount *mnt = obj->parent->live;
	int err;

	if (!mnt)
		return 0;
	err = ksu_set_attributes(mnt->mnt_sb->s_root, rec->mode, rec->uid, rec->gid);
	if (err)
		ksu_restore_fail(r, err, "cannot set the owner and mode of the root of %s: %pe",
				 mnt->mnt_sb->s_id, ERR_PTR(err));
	return err;
}

static const struct ksu_kind fs_root_kind = {
	.link = fs_root_link,
};

ksu_register_kind(fs_root, fs_root_kind);
