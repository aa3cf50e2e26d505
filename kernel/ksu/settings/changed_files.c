// SPDX-License-Identifier: GPL-2.0
/*
 * Tells user space which files it has changed in sysfs and the like, so that it can carry
 * exactly those. Nothing else tells a setting from a default.
 *
 * /proc/ksu_changed_files has a line for each, with the latest change last. The line has a
 * "w" or a "-" for whether the file has been written, an "a" or a "-" for whether its owner or
 * mode has been set, a space, and the path at which it is usually mounted. Writing such a path
 * to /proc/ksu_changed_files takes the "w" away. A "t" stands for the "w" of a SCSI disk's
 * cache_type that was last set as "temporary", which the file itself does not show.
 *
 * Some interfaces to the hardware are listed in the same way, with a word in place of the path.
 */

#include <linux/fs.h>
#include <linux/kernfs.h>
#include <linux/ksu_settings.h>
#include <linux/magic.h>
#include <linux/major.h>
#include <linux/mutex.h>
#include <linux/netdevice.h>
#include <linux/proc_fs.h>
#include <linux/seq_file.h>
#include <linux/slab.h>
#include <linux/user_namespace.h>
#include <uapi/linux/devlink.h>
#include <ksu/kinds/net_ns.h>

#define WRITTEN		BIT(0)
#define ATTRIBUTES	BIT(1)
#define TEMPORARY	BIT(2)

/*
 * A file of sysfs is known by a reference to its @node, because devices are renamed, and come
 * and go without limit. Any other is known by its @name within its file system.
 */
struct changed_file {
	struct list_head link;
	unsigned int changes;
	const char *mount_point;
	struct kernfs_node *node;
	char name[];
};

/* The hooks fill the list from the boot on. The lock also protects the buffer. */
static DEFINE_MUTEX(files_lock);
static LIST_HEAD(files);
static char path_buffer[PATH_MAX];

/* Returns NULL for a file system that has no settings. */
static const char *usual_mount_point(const struct super_block *sb)
{
	switch (sb->s_magic) {
	case SYSFS_MAGIC:
		return "/sys";
	case DEBUGFS_MAGIC:
		return "/sys/kernel/debug";
	case SECURITYFS_MAGIC:
		return "/sys/kernel/security";
	case TRACEFS_MAGIC:
		return "/sys/kernel/tracing";
	default:
		return NULL;
	}
}

static bool is_removed(const struct changed_file *file)
{
	return file->node && atomic_read(&file->node->active) < 0;
}

static void drop(struct changed_file *file)
{
	list_del(&file->link);
	kernfs_put(file->node);
	kfree(file);
}

static void add(const char *mount_point, struct kernfs_node *node, const char *name,
		unsigned int changes)
{
	struct changed_file *file, *old, *next;

	lockdep_assert_held(&files_lock);
	file = kzalloc(struct_size(file, name, strlen(name) + 1), GFP_KERNEL | __GFP_NOFAIL);
	file->changes = changes;
	file->mount_point = mount_point;
	file->node = node;
	kernfs_get(node);
	memcpy(file->name, name, strlen(name));

	list_for_each_entry_safe(old, next, &files, link) {
		bool same = old->node == node && !strcmp(old->mount_point, mount_point) &&
			    !strcmp(old->name, name);

		if (same)
			file->changes |= old->changes & ~(changes & WRITTEN ? TEMPORARY : 0);
		if (same || is_removed(old))
			drop(old);
	}
	list_add_tail(&file->link, &files);
}

/* Returns a reference to the nearest node from @node up that is in a namespace, or NULL. */
static struct kernfs_node *get_tagged(struct kernfs_node *node)
{
	kernfs_get(node);
	while (node && !READ_ONCE(node->ns)) {
		struct kernfs_node *parent = kernfs_get_parent(node);

		kernfs_put(node);
		node = parent;
	}
	return node;
}

/* A link of another namespace is no setting of the machine, where its path means another link. */
static void note_change(struct dentry *dentry, unsigned int change)
{
	struct kernfs_node *node = kernfs_node_from_dentry(dentry), *link = get_tagged(node);
	struct super_block *sb = dentry->d_sb;
	bool is_private = link && kernfs_super_ns(sb) != &init_net;
	const char *name;

	kernfs_put(link);
	if (is_private) {
		ksu_note_link_file((struct net *)kernfs_super_ns(sb), dentry, change == WRITTEN);
		return;
	}

	guard(mutex)(&files_lock);
	name = node ? "" : dentry_path_raw(dentry, path_buffer, PATH_MAX);
	if (!IS_ERR(name))
		add(usual_mount_point(sb), node, name, change);
}

static void note_interface(const char *word)
{
	guard(mutex)(&files_lock);
	add("", NULL, word, WRITTEN);
}

/* Outside sysfs there is no one place that sees the writes, and O_TRUNC may change a file too. */
void ksu_note_open(const struct file *file)
{
	const struct inode *inode = file_inode(file);

	if (!(file->f_mode & FMODE_WRITE))
		return;
	if (S_ISCHR(inode->i_mode) && imajor(inode) == MSR_MAJOR)
		note_interface("msr");
	else if (inode->i_sb->s_magic != SYSFS_MAGIC && usual_mount_point(inode->i_sb))
		note_change(file->f_path.dentry, WRITTEN);
}

/*
 * This follows a write, even an empty one, or an mmap() that has succeeded. udev writes to the
 * uevent of every device, and that sets nothing.
 */
void ksu_note_kernfs_write(const struct file *file, const char *text)
{
	struct dentry *dentry = file->f_path.dentry;

	if (!(file->f_mode & FMODE_WRITE) || dentry->d_sb->s_magic != SYSFS_MAGIC)
		return;
	if (!strcmp(dentry->d_name.name, "cache_type") && strstarts(text, "temporary "))
		note_change(dentry, WRITTEN | TEMPORARY);
	else if (strcmp(dentry->d_name.name, "uevent"))
		note_change(dentry, WRITTEN);
}

void ksu_note_dcb_change(void)
{
	note_interface("dcb");
}

void ksu_note_genl_command(const char *family, u8 command)
{
	static const u8 setters[] = {
		DEVLINK_CMD_DPIPE_TABLE_COUNTERS_SET, DEVLINK_CMD_ESWITCH_SET,
		DEVLINK_CMD_HEALTH_REPORTER_SET, DEVLINK_CMD_LINECARD_SET, DEVLINK_CMD_PARAM_SET,
		DEVLINK_CMD_PORT_DEL, DEVLINK_CMD_PORT_NEW, DEVLINK_CMD_PORT_PARAM_SET,
		DEVLINK_CMD_PORT_SET, DEVLINK_CMD_PORT_SPLIT, DEVLINK_CMD_PORT_UNSPLIT,
		DEVLINK_CMD_RATE_DEL, DEVLINK_CMD_RATE_NEW, DEVLINK_CMD_RATE_SET,
		DEVLINK_CMD_RESOURCE_SET, DEVLINK_CMD_SB_POOL_SET, DEVLINK_CMD_SB_PORT_POOL_SET,
		DEVLINK_CMD_SB_TC_POOL_BIND_SET, DEVLINK_CMD_TRAP_GROUP_SET,
		DEVLINK_CMD_TRAP_POLICER_SET, DEVLINK_CMD_TRAP_SET,
	};

	if (!strcmp(family, DEVLINK_GENL_NAME) && memchr(setters, command, sizeof(setters)))
		note_interface("devlink");
}

/* The owner and mode of a root are carried with its mount. */
void ksu_note_setattr(struct dentry *dentry, unsigned int ia_valid)
{
	if (ia_valid & (ATTR_MODE | ATTR_UID | ATTR_GID) && usual_mount_point(dentry->d_sb) &&
	    !IS_ROOT(dentry))
		note_change(dentry, ATTRIBUTES);
}

static const char *path_of(const struct changed_file *file)
{
	int len = scnprintf(path_buffer, PATH_MAX, "%s%s", file->mount_point, file->name);

	lockdep_assert_held(&files_lock);
	if (file->node)
		kernfs_path(file->node, path_buffer + len, PATH_MAX - len);
	return path_buffer;
}

static char write_letter(const struct changed_file *file)
{
	if (file->changes & TEMPORARY)
		return 't';
	return file->changes & WRITTEN ? 'w' : '-';
}

static int changed_files_show(struct seq_file *m, void *unused)
{
	const struct changed_file *file;

	guard(mutex)(&files_lock);
	list_for_each_entry(file, &files, link)
		if (file->changes && !is_removed(file))
			seq_printf(m, "%c%c %s\n", write_letter(file),
				   file->changes & ATTRIBUTES ? 'a' : '-', path_of(file));
	return 0;
}

static int forget_write(const char *path)
{
	struct changed_file *file;
	int err = -ENOENT;

	guard(mutex)(&files_lock);
	list_for_each_entry(file, &files, link) {
		if (sysfs_streq(path_of(file), path)) {
			file->changes &= ~(WRITTEN | TEMPORARY);
			err = 0;
		}
	}
	return err;
}

static ssize_t changed_files_write(struct file *file, const char __user *buf, size_t len,
				   loff_t *pos)
{
	char *path = len < PATH_MAX ? memdup_user_nul(buf, len) : ERR_PTR(-ENAMETOOLONG);
	int err;

	if (IS_ERR(path))
		return PTR_ERR(path);
	err = forget_write(path);
	kfree(path);
	return err ?: len;
}

static int changed_files_open(struct inode *inode, struct file *file)
{
	return single_open(file, changed_files_show, NULL);
}

static const struct proc_ops changed_files_ops = {
	.proc_open	= changed_files_open,
	.proc_read	= seq_read,
	.proc_write	= changed_files_write,
	.proc_lseek	= seq_lseek,
	.proc_release	= single_release,
};

static int __init changed_files_init(void)
{
	return proc_create("ksu_changed_files", 0600, NULL, &changed_files_ops) ? 0 : -ENOMEM;
}
late_initcall(changed_files_init);
