// SPDX-License-Identifier: GPL-2.0
/*
 * What becomes of a file system in an update, and which of its mounts stands for
 * it. Compiled as the first tail of namespace.c.
 */

#include <linux/blkdev.h>
#include <linux/major.h>
#include <linux/pid_namespace.h>
#include <linux/seq_file.h>
#include <ksu/compat/fs.h>
#include <ksu/engine/feature.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/path.h>

#define KSU_MOUNT_FLAGS								\
	(MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC | MS_NOSYMFOLLOW | MS_NOATIME |	\
	 MS_NODIRATIME | MS_RELATIME | MS_UNBINDABLE)
/* These equal their SB_*. */
#define KSU_SB_FLAGS (MS_RDONLY | MS_SYNCHRONOUS | MS_DIRSYNC | MS_MANDLOCK | MS_LAZYTIME)

/* A table of them ends with zeros. */
struct ksu_mount_flag {
	unsigned int kernel, image;
};

static const struct ksu_mount_flag ksu_mount_flags[] = {
	{ MNT_READONLY, MS_RDONLY }, { MNT_NOSUID, MS_NOSUID }, { MNT_NODEV, MS_NODEV },
	{ MNT_NOEXEC, MS_NOEXEC }, { MNT_NOSYMFOLLOW, MS_NOSYMFOLLOW },
	{ MNT_NOATIME, MS_NOATIME }, { MNT_NODIRATIME, MS_NODIRATIME },
	{ MNT_RELATIME, MS_RELATIME }, { MNT_UNBINDABLE, MS_UNBINDABLE },
	{}
};

static u32 ksu_flags_to_image(const struct ksu_mount_flag *table, unsigned int flags)
{
	u32 result = 0;

	for (; table->kernel; table++)
		result |= flags & table->kernel ? table->image : 0;
	return result;
}

static unsigned int ksu_flags_to_kernel(const struct ksu_mount_flag *table, u32 flags)
{
	unsigned int result = 0;

	for (; table->kernel; table++)
		result |= flags & table->image ? table->kernel : 0;
	return result;
}

enum ksu_storage ksu_storage_of(const struct super_block *sb)
{
	switch (sb->s_magic) {
	case TMPFS_MAGIC:
	case RAMFS_MAGIC:
		return KSU_STORAGE_MEMORY;
	case DEVPTS_SUPER_MAGIC:
	case PROC_SUPER_MAGIC:
		return KSU_STORAGE_KERNEL;
	/* These can be frozen, have the same handles in every series, and lock locally. */
	case EXT4_SUPER_MAGIC:
	case XFS_SUPER_MAGIC:
		return uuid_is_null(&sb->s_uuid) ? KSU_STORAGE_OTHER : KSU_STORAGE_DISK;
	default:
		return KSU_STORAGE_OTHER;
	}
}

/* The kernel's own, which need no more than their options to be mounted for the host. */
static bool ksu_is_interface(const char *type)
{
	static const char *const types[] = {
		"binfmt_misc", "bpf", "cgroup2", "configfs", "debugfs", "efivarfs", "fusectl",
		"hugetlbfs", "mqueue", "pstore", "securityfs", "sysfs", "tracefs",
	};

	return match_string(types, ARRAY_SIZE(types), type) >= 0;
}

static bool ksu_is_on_host(struct vfsmount *mnt)
{
	return READ_ONCE(real_mount(mnt)->mnt_ns) == init_nsproxy.mnt_ns;
}

bool ksu_is_foreign_mount(struct vfsmount *mnt, const struct task_struct *task)
{
	return !ksu_is_on_host(mnt) && !(task && ksu_task_is_kept(task) &&
					 READ_ONCE(real_mount(mnt)->mnt_ns) == task->nsproxy->mnt_ns);
}

bool ksu_is_mounted(struct vfsmount *mnt)
{
	return is_mounted(mnt);
}

/* The root of the machine, whatever the caller's own is. */
static struct vfsmount *ksu_get_root(void)
{
	struct path root;

	task_lock(&init_task);
	get_fs_root(init_task.fs, &root);
	task_unlock(&init_task);
	dput(root.dentry);
	return root.mnt;
}

static struct path ksu_root_of(struct vfsmount *mnt)
{
	return (struct path){ .mnt = mnt, .dentry = mnt->mnt_root };
}

/* How many mounts lie between @mnt and the root, or -1 if it is not under the root. */
static int ksu_mount_depth(struct vfsmount *mnt)
{
	struct path at = ksu_root_of(mnt);
	struct vfsmount *root = ksu_get_root();
	int depth = 0;

	path_get(&at);
	while (depth >= 0 && at.mnt != root)
		depth = follow_up(&at) ? depth + 1 : -1;
	path_put(&at);
	mntput(root);
	return depth;
}

static bool ksu_is_whole(struct vfsmount *mnt)
{
	return mnt->mnt_root == mnt->mnt_sb->s_root && !is_idmapped_mnt(mnt);
}

static int ksu_mount_rank(struct vfsmount *mnt)
{
	return ksu_is_on_host(mnt) ? 2 + ksu_is_whole(mnt) : is_mounted(mnt);
}

struct vfsmount *ksu_mount_of(struct super_block *sb)
{
	struct vfsmount *best = NULL;
	struct mount *mnt;
	int rank = 0;

	read_seqlock_excl(&mount_lock);
	list_for_each_entry(mnt, &sb->s_mounts, mnt_instance) {
		if (ksu_mount_rank(&mnt->mnt) > rank) {
			best = &mnt->mnt;
			rank = ksu_mount_rank(best);
		}
	}
	mntget(best);
	read_sequnlock_excl(&mount_lock);
	return best;
}

/* The host's first mount of all of @sb, with a reference, or NULL. The others are its binds. */
static struct vfsmount *ksu_get_original(struct super_block *sb)
{
	struct vfsmount *mnt = ksu_mount_of(sb);

	if (mnt && ksu_is_on_host(mnt) && ksu_is_whole(mnt))
		return mnt;
	mntput(mnt);
	return NULL;
}

/* Whether the device, or what it holds, goes with the old kernel. */
static bool ksu_is_passing_device(const struct block_device *bdev)
{
	switch (MAJOR(disk_devt(bdev->bd_disk))) {
	case LOOP_MAJOR:
	case NBD_MAJOR:
	case RAMDISK_MAJOR:
		return true;
	default:
		return str_has_prefix(bdev->bd_disk->disk_name, "zram");
	}
}

/* Why the restore could not mount @sb, for the host or else loosely; or NULL. */
static const char *ksu_filesystem_flaw(struct super_block *sb, bool on_host)
{
	if (ksu_storage_of(sb) == KSU_STORAGE_OTHER &&
	    !(on_host && ksu_is_interface(sb->s_type->name)))
		return "is of a type that cannot be carried";
	if (sb->s_user_ns != &init_user_ns)
		return "was made in a user namespace";
	if (sb->s_magic == PROC_SUPER_MAGIC && proc_pid_ns(sb) != &init_pid_ns)
		return "belongs to another pid namespace";
	if (sb->s_bdev && ksu_is_passing_device(sb->s_bdev))
		return "is on a device that the next boot will not have";
	return NULL;
}

/* The same for one mount, wherever it is. */
static const char *ksu_mount_flaw(struct vfsmount *mnt)
{
	struct vfsmount *original = ksu_get_original(mnt->mnt_sb);
	const char *why = ksu_filesystem_flaw(mnt->mnt_sb, original);

	mntput(original);
	return why ?: is_idmapped_mnt(mnt) ? "is idmapped" : NULL;
}

void ksu_refuse_mount(struct ksu_save *s, struct vfsmount *mnt, const char *why)
{
	struct path root = ksu_root_of(mnt);
	char what[48];

	scnprintf(what, sizeof(what), "the %s mount", mnt->mnt_sb->s_type->name);
	ksu_refuse_path(s, what, &root, why);
}

/* The options of the file system as /proc/mounts shows them. */
static const char *ksu_mount_options(struct ksu_save *s, struct super_block *sb)
{
	struct seq_file m = { .buf = ksu_save_alloc(s, PATH_MAX), .size = PATH_MAX - 1 };
	int err;

	if (!m.buf)
		return NULL;
	err = security_sb_show_options(&m, sb);
	if (!err && sb->s_op->show_options)
		err = sb->s_op->show_options(&m, sb->s_root);
	ksu_refuse_error(s, seq_has_overflowed(&m) ? -E2BIG : err, "read the mount options");
	m.buf[m.count] = '\0';
	return m.count ? m.buf + 1 : NULL;
}

/* ext4 and XFS take the same options in every series. */
static void ksu_need_filesystem(struct ksu_save *s, struct super_block *sb)
{
	const char *options = sb->s_magic == TMPFS_MAGIC ? ksu_mount_options(s, sb) : NULL;

	ksu_need_member(s, "fs", sb->s_type->name);
	if (!options)
		return;
	if (strstr(options, "noswap"))
		ksu_need(s, "tmpfs_noswap");
	if (strstr(options, "quota"))
		ksu_need(s, "tmpfs_quota");
	if (strstr(options, "huge="))
		ksu_need(s, "tmpfs_huge");
	if (strstr(options, "mpol="))
		ksu_need(s, "tmpfs_mpol");
}
