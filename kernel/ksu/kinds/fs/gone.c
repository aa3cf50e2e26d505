// SPDX-License-Identifier: GPL-2.0
/*
 * Carries the names in /proc of a task that has exited, and the names that the kernel has
 * removed from sysfs or cgroup2.
 *
 * A process that has such a file open gets ESRCH or ENODEV from it. The restore makes a
 * stand-in that fails in the same way. No lookup can find it, so it does not matter if the
 * name is in use again.
 */

#include <linux/kthread.h>
#include <linux/namei.h>
#include <linux/slab.h>
#include <ksu/engine/restore.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/kernel_file.h>
#include <ksu/kinds/kernfs.h>
#include <ksu/kinds/number.h>
#include <ksu/kinds/path.h>
#include <ksu/kinds/pid_ns.h>
#include <ksu/kinds/proc_tail.h>
#include <ksu/schema/fs.h>

#include "../../../../fs/kernfs/kernfs-internal.h"
#include "../../../../fs/proc/internal.h"

static bool is_proc(const struct dentry *dentry)
{
	return dentry->d_sb->s_magic == PROC_SUPER_MAGIC;
}

/*
 * With the whole system, a task that is not kept is a kernel thread or the update itself, and
 * ends with the jump. A file in /proc/PID/net has no pid of its own.
 */
static bool has_exited(const struct ksu_save *s, const struct dentry *dentry)
{
	struct task_struct *task;

	while (!IS_ROOT(dentry) && !proc_pid(d_inode(dentry)))
		dentry = dentry->d_parent;
	if (IS_ROOT(dentry))
		return false;

	guard(rcu)();
	task = pid_task(proc_pid(d_inode(dentry)), PIDTYPE_PID);
	return !task || (s->whole_system && !ksu_task_is_kept(task));
}

bool ksu_is_gone(const struct ksu_save *s, struct dentry *dentry)
{
	if (is_proc(dentry))
		return has_exited(s, dentry);
	return ksu_is_kernfs(dentry->d_sb) && !IS_ROOT(dentry) &&
	       ksu_kernfs_is_removed(d_inode(dentry));
}

/* Returns the nearest ancestor of @dentry that is not gone, with a reference. */
static struct dentry *get_existing(const struct ksu_save *s, struct dentry *dentry)
{
	struct dentry *dir = dget_parent(dentry);

	while (ksu_is_gone(s, dir)) {
		dentry = dir;
		dir = dget_parent(dentry);
		dput(dentry);
	}
	return dir;
}

/* Returns the part of @name, which is the whole name of @dentry, that lies below @dir. */
static const char *name_below(const struct dentry *dir, const struct dentry *dentry,
			      const char *name)
{
	const char *at = name + strlen(name);

	guard(rcu)();
	for (; dentry != dir && at > name; dentry = READ_ONCE(dentry->d_parent))
		while (*--at != '/')
			;
	return at + 1;
}

ksu_id_t ksu_gone_save(struct ksu_save *s, const struct path *path, ksu_id_t mount)
{
	char *buf __free(kfree) = kmalloc(PATH_MAX, GFP_KERNEL);
	const char *name = buf ? dentry_path_raw(path->dentry, buf, PATH_MAX) : ERR_PTR(-ENOMEM);
	const struct inode *inode = d_inode(path->dentry);
	struct ksu_gone_name_rec rec = {
		.mode = inode->i_mode,
		.uid = from_kuid(&init_user_ns, inode->i_uid),
		.gid = from_kgid(&init_user_ns, inode->i_gid),
		.ino = is_proc(path->dentry) ? inode->i_ino : 0,
	};
	struct path dir = { .mnt = path->mnt };
	ksu_id_t id;

	if (ksu_refuse_error(s, PTR_ERR_OR_ZERO(name), "name the file"))
		return 0;
	if (is_proc(path->dentry))
		ksu_proc_check_gone_name(s, path, name + 1);
	else if (S_ISLNK(rec.mode))
		ksu_refuse_path(s, "the symbolic link", path, "has been removed");

	dir.dentry = get_existing(s, path->dentry);
	id = ksu_place_save(s, &dir, mount, false);
	rec.name = name_below(dir.dentry, path->dentry, name);
	ksu_emit(s, gone_name, 0, id, &rec);
	dput(dir.dentry);
	return id;
}

static const char *gone_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	if (!S_ISDIR(ksu_rec(obj->parent, path)->type))
		return "its parent path is not a directory";
	for (const char *name = ksu_rec(obj, gone_name)->name, *end;; name = end + 1) {
		end = strchrnul(name, '/');
		if (end == name || end - name > NAME_MAX)
			return "bad name";
		if (!*end)
			return NULL;
	}
}

static int gone_reserve(struct ksu_restore *r, struct ksu_object *obj)
{
	return ksu_proc_reserve_ino(ksu_rec(obj, gone_name)->ino);
}

/* Looks up @name in @dir, and drops the reference to @dir, which may be an ERR_PTR(). */
static struct dentry *descend(struct dentry *dir, const char *name)
{
	struct dentry *child;

	if (IS_ERR(dir))
		return dir;
	child = d_can_lookup(dir) ? lookup_positive_unlocked(name, dir, strlen(name)) :
				    ERR_PTR(-ENOTDIR);
	dput(dir);
	return child;
}

/*
 * For the lookups in it, the directory of a task has belonged to kthreadd, which has no address
 * space that an open file could lead to. This takes @dentry, and its ancestors below @top, away
 * from kthreadd and leaves them with no task.
 */
static int make_exit(struct dentry *top, struct dentry *dentry, const struct ksu_gone_name_rec *rec)
{
	struct pid *pid = ksu_pid_new(&init_pid_ns, 0);
	struct inode *last = d_inode(dentry);

	if (!pid)
		return -ENOMEM;
	for (; dentry != top && !IS_ROOT(dentry); dentry = dentry->d_parent)
		if (proc_pid(d_inode(dentry)))
			put_pid(xchg(&PROC_I(d_inode(dentry))->pid, get_pid(pid)));
	put_pid(pid);
	last->i_uid = make_kuid(&init_user_ns, rec->uid);
	last->i_gid = make_kgid(&init_user_ns, rec->gid);
	ksu_proc_set_ino(last, rec->ino);
	return 0;
}

static int show_removed(struct seq_file *m, void *unused)
{
	return -ENODEV;
}

static ssize_t write_removed(struct kernfs_open_file *of, char *buf, size_t len, loff_t pos)
{
	return -ENODEV;
}

static const struct kernfs_ops removed_ops = {
	.seq_show	= show_removed,
	.write		= write_removed,
};

/* A node that is never added to its parent is in the same state as one that has been removed. */
static struct inode *make_removed_inode(struct dentry *dir, const char *name,
					const struct ksu_gone_name_rec *rec, umode_t mode)
{
	bool in_sysfs = dir->d_sb->s_magic == SYSFS_MAGIC;
	struct kernfs_node *node, *parent = kernfs_dentry_node(dir);
	struct inode *inode;

	node = kernfs_new_node(parent, name, mode, KUIDT_INIT(rec->uid), KGIDT_INIT(rec->gid),
			       S_ISDIR(mode) ? KERNFS_DIR : KERNFS_FILE | KERNFS_HAS_SEQ_SHOW);
	if (!node)
		return NULL;
	if (S_ISDIR(mode)) {
		node->dir.root = parent->dir.root;
	} else {
		node->attr.ops = &removed_ops;
		node->attr.size = in_sysfs ? PAGE_SIZE : 0;
	}
	inode = kernfs_get_inode(dir->d_sb, node);
	kernfs_put(node);
	/* A cgroup has been removed with rmdir(). */
	if (inode && S_ISDIR(mode) && !in_sysfs)
		inode->i_flags |= S_DEAD;
	return inode;
}

/* Only the topmost name shows as deleted, because the kernel does not unhash those below it. */
static struct dentry *make_removed(struct dentry *dir, const char *name, bool is_top,
				   const struct ksu_gone_name_rec *rec, umode_t mode)
{
	struct inode *inode;
	struct dentry *dentry;

	if (!S_ISDIR(mode) && !S_ISREG(mode))
		return ERR_PTR(-EINVAL);
	inode = make_removed_inode(dir, name, rec, mode);
	dentry = inode ? d_alloc_name(dir, name) : NULL;
	if (!dentry)
		iput(inode);
	else if (is_top)
		d_instantiate(dentry, inode);
	else
		d_add(dentry, inode);
	return dentry ?: ERR_PTR(-ENOMEM);
}

struct file *ksu_kernfs_open(const struct path *path, unsigned int flags, const struct cred *cred)
{
	struct kernfs_node *node = kernfs_dentry_node(path->dentry);
	struct file *file;

	if (node->attr.ops != &removed_ops)
		return dentry_open(path, flags, cred);
	atomic_set(&node->active, 0);
	file = dentry_open(path, flags, cred);
	atomic_set(&node->active, KN_DEACTIVATED_BIAS);
	return file;
}

static struct dentry *make_names(struct dentry *top, const struct ksu_gone_name_rec *rec)
{
	char *buf __free(kfree) = kstrdup(rec->name, GFP_KERNEL);
	struct dentry *at = buf ? dget(top) : ERR_PTR(-ENOMEM);
	char *rest = buf;

	while (rest && !IS_ERR(at)) {
		const char *name = strsep(&rest, "/");
		struct dentry *dir = at;

		if (!is_proc(top))
			at = make_removed(dir, name, dir == top, rec,
					  rest ? S_IFDIR | 0755 : rec->mode);
		else if (dir == top || (d_is_dir(dir) && !strcmp(dir->d_name.name, "task")))
			at = ksu_proc_make_task_dir(dir, name, kthreadd_task);
		else
			at = descend(dget(dir), name);
		dput(dir);
	}
	return at;
}

/* A node takes its number from the same pool as the cgroups, so those come first. */
static struct dentry *make_stand_in(struct ksu_restore *r, struct dentry *dir,
				    const struct ksu_gone_name_rec *rec)
{
	struct dentry *dentry;
	int err;

	if (!d_is_dir(dir) || !(is_proc(dir) || ksu_is_kernfs(dir->d_sb)))
		return ERR_PTR(-EINVAL);
	err = dir->d_sb->s_magic == CGROUP2_SUPER_MAGIC ? ksu_cgroups_restore(r) : 0;
	dentry = err ? ERR_PTR(err) : make_names(dir, rec);
	if (IS_ERR(dentry) || !is_proc(dir))
		return dentry;
	err = make_exit(dir, dentry, rec);
	if (!err)
		return dentry;
	dput(dentry);
	return ERR_PTR(err);
}

struct dentry *ksu_gone_restore(struct ksu_restore *r, struct dentry *dir,
				const struct ksu_object *obj)
{
	const struct ksu_gone_name_rec *rec = ksu_rec(obj, gone_name);
	struct dentry *dentry = make_stand_in(r, dir, rec);

	if (IS_ERR(dentry))
		ksu_restore_fail(r, PTR_ERR(dentry), "cannot bring back %pd4/%s on %s: %pe", dir,
				 rec->name, dir->d_sb->s_id, dentry);
	return dentry;
}

static const struct ksu_kind gone_kind = {
	.validate	= gone_validate,
	.reserve	= gone_reserve,
};

ksu_register_kind(gone_name, gone_kind);
