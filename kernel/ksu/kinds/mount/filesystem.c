// SPDX-License-Identifier: GPL-2.0
/*
 * Decides whether a file system can be carried, and which of its mounts stands for it.
 *
 * The primary mount of a file system is the oldest mount in the initial mount namespace
 * that shows all of it. KSU treats all its other mounts as bind mounts of the primary
 * one. When the whole system is saved, no file system has a primary mount: see init_ns.c.
 */

#include <linux/blkdev.h>
#include <linux/magic.h>
#include <linux/major.h>
#include <linux/pid_namespace.h>
#include <linux/proc_fs.h>
#include <linux/quotaops.h>
#include <linux/security.h>
#include <linux/seq_file.h>
#include <linux/shmem_fs.h>
#include <ksu/compat/fs.h>
#include <ksu/engine/feature.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/kernel_file.h>
#include <ksu/kinds/overlay.h>
#include <ksu/kinds/path.h>

#include "internal.h"

enum ksu_storage ksu_storage_of(const struct super_block *sb)
{
	switch (sb->s_magic) {
	case TMPFS_MAGIC:
	case RAMFS_MAGIC:
	case HUGETLBFS_MAGIC:
		return KSU_STORAGE_MEMORY;
	case DEVPTS_SUPER_MAGIC:
	case PROC_SUPER_MAGIC:
		return KSU_STORAGE_KERNEL;
	/*
	 * These can be frozen, use the same file handles in every series, and keep
	 * locks in the VFS.
	 */
	case EXT4_SUPER_MAGIC:
	case XFS_SUPER_MAGIC:
		return uuid_is_null(&sb->s_uuid) ? KSU_STORAGE_OTHER : KSU_STORAGE_DISK;
	default:
		return KSU_STORAGE_OTHER;
	}
}

/*
 * Returns whether @type is one of the kernel's own file systems, which the restore can
 * mount in the initial mount namespace from its options alone.
 */
static bool is_kernel_interface(const char *type)
{
	static const char *const types[] = {
		"binfmt_misc", "bpf", "cgroup2", "configfs", "debugfs", "efivarfs", "fusectl",
		"hugetlbfs", "mqueue", "pstore", "securityfs", "sysfs", "tracefs",
	};

	return match_string(types, ARRAY_SIZE(types), type) >= 0;
}

bool ksu_is_foreign_mount(struct vfsmount *mnt, const struct task_struct *task)
{
	if (ksu_in_init_mnt_ns(mnt))
		return false;
	return !task || !ksu_task_is_kept(task) ||
	       READ_ONCE(real_mount(mnt)->mnt_ns) != task->nsproxy->mnt_ns;
}

bool ksu_is_mounted(struct vfsmount *mnt)
{
	return is_mounted(mnt);
}

#define BEST_RANK 3

/* Returns how well @mnt can stand for its file system. A higher rank is better. */
int ksu_mount_rank(struct vfsmount *mnt)
{
	return ksu_in_init_mnt_ns(mnt) ? 2 + ksu_is_whole_mount(mnt) : is_mounted(mnt);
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
		if (rank == BEST_RANK)
			break;
	}
	mntget(best);
	read_sequnlock_excl(&mount_lock);
	return best;
}

/* Returns the primary mount of @sb with a reference, or NULL if it has none. */
struct vfsmount *ksu_get_primary_mount(struct ksu_save *s, struct super_block *sb)
{
	struct vfsmount *mnt = s->whole_system ? NULL : ksu_mount_of(sb);

	if (mnt && ksu_in_init_mnt_ns(mnt) && ksu_is_whole_mount(mnt))
		return mnt;
	mntput(mnt);
	return NULL;
}

/* Returns why the device, or the data on it, is not there for the restore; or NULL. */
static const char *device_blocker(const struct gendisk *disk)
{
	if (disk->major == LOOP_MAJOR)
		return "is on a loop device, which cannot be carried while it is mounted. Unmount it";
	if (disk->major == NBD_MAJOR)
		return "is on a network block device. Unmount it, and disconnect the device";
	if (disk->major == RAMDISK_MAJOR || str_has_prefix(disk->disk_name, "zram"))
		return "is on a disk that keeps its contents in memory. Unmount it, and remove the disk";
	return NULL;
}

static const char *type_blocker(const struct super_block *sb)
{
	static const char *const remote[] = { "9p", "ceph", "cifs", "nfs", "nfs4", "smb3" };

	if (match_string(remote, ARRAY_SIZE(remote), sb->s_type->name) >= 0)
		return "is on another machine, and cannot be carried. Stop what uses it and unmount it, then mount it again after the update";
	if (!strcmp(sb->s_type->name, "nfsd"))
		return "belongs to the NFS server, which cannot be carried. Stop proc-fs-nfsd.mount, then start nfs-server.service after the update";
	return "is of a type that cannot be carried. Stop what uses it, and unmount it";
}

static bool can_mount_type(struct ksu_save *s, struct super_block *sb, bool in_init_ns)
{
	if (is_kernel_interface(sb->s_type->name))
		return in_init_ns || s->whole_system;
	if (ksu_storage_of(sb) != KSU_STORAGE_OTHER)
		return true;
	if (ksu_is_nsfs(sb))
		return s->whole_system;
	/* These come back with the whole system, but no file on them can be open. */
	return s->whole_system && (ksu_is_type(sb, "autofs") || ksu_is_rpc_pipefs(sb) ||
				   ksu_is_type(sb, "iso9660") || ksu_is_type(sb, "vfat"));
}

/* Returns whether quotaon has named the quota files, which mounting does not find by itself. */
static bool has_quota_files(struct super_block *sb)
{
	return sb_any_quota_loaded(sb) && !(sb->s_dquot.flags & DQUOT_QUOTA_SYS_FILE);
}

/* Returns what @sb would lose by being mounted again, with no boot to set it up; or NULL. */
static const char *system_blocker(struct super_block *sb)
{
	if (has_quota_files(sb))
		return "has quotas that were turned on after it was mounted. Run quotaoff, then quotaon after the update";
	if (sb->s_magic == TMPFS_MAGIC && sb_any_quota_loaded(sb))
		return "has quotas, whose limits cannot be carried. Unmount it";
	if (READ_ONCE(sb->s_writers.frozen) != SB_UNFROZEN)
		return "is frozen. Thaw it with fsfreeze --unfreeze";
	return NULL;
}

/*
 * Returns why the restore could not mount @sb, or NULL if it could. With @in_init_ns it
 * would be mounted in the initial mount namespace, and otherwise as a detached mount.
 */
const char *ksu_filesystem_blocker(struct ksu_save *s, struct super_block *sb, bool in_init_ns)
{
	if (sb->s_bdev && device_blocker(sb->s_bdev->bd_disk))
		return device_blocker(sb->s_bdev->bd_disk);
	if (s->whole_system && ksu_is_overlay(sb))
		return ksu_overlay_blocker(s, sb);
	if (!can_mount_type(s, sb, in_init_ns))
		return type_blocker(sb);
	if (!ksu_carries_fs_owner(s, sb))
		return "was made in a user namespace";
	if (in_init_ns && sb->s_magic == PROC_SUPER_MAGIC && proc_pid_ns(sb) != &init_pid_ns)
		return "belongs to another pid namespace";
	return s->whole_system ? system_blocker(sb) : NULL;
}

/* Returns why the restore could not recreate @mnt, or NULL. @mnt may be in any namespace. */
const char *ksu_mount_blocker(struct ksu_save *s, struct vfsmount *mnt)
{
	struct vfsmount *primary = ksu_get_primary_mount(s, mnt->mnt_sb);
	const char *why = ksu_filesystem_blocker(s, mnt->mnt_sb, primary);

	mntput(primary);
	if (why)
		return why;
	return ksu_carries_idmap(s, mnt) ? NULL : "is idmapped";
}

void ksu_refuse_mount(struct ksu_save *s, struct vfsmount *mnt, const char *why)
{
	struct path root = ksu_root_of(mnt);
	unsigned long start = s->where.start;
	char what[48];

	/* By this id, user space finds the mount's binds, copies and users. */
	if (s->where.kind != KSU_BLOCKER_MAPPING)
		s->where.start = real_mount(mnt)->mnt_id;
	scnprintf(what, sizeof(what), "the %s mount", mnt->mnt_sb->s_type->name);
	ksu_refuse_path(s, what, &root, why);
	s->where.start = start;
}

bool ksu_refuse_filesystem(struct ksu_save *s, struct vfsmount *mnt)
{
	if (!s->whole_system || !is_mounted(mnt) || !ksu_filesystem_blocker(s, mnt->mnt_sb, false))
		return false;
	ksu_filesystem_save(s, mnt, true);
	return true;
}

/* tmpfs shows no limit that equals the default, but that depends on the memory of each boot. */
static void show_limits(struct seq_file *m, const struct shmem_sb_info *info)
{
	seq_printf(m, ",size=%luk,nr_inodes=%lu", info->max_blocks << (PAGE_SHIFT - 10),
		   info->max_inodes);
}

static void respell(struct seq_file *m, const char *shown, const char *parsed)
{
	char *at = strnstr(m->buf, shown, m->count);
	size_t count = m->count - strlen(shown) + strlen(parsed);

	if (!at || count >= m->size)
		return;
	memmove(at + strlen(parsed), at + strlen(shown), m->buf + m->count - at - strlen(shown));
	memcpy(at, parsed, strlen(parsed));
	m->count = count;
}

/* iso9660 shows some options in another way than it parses them. */
static void respell_iso9660(struct seq_file *m)
{
	respell(m, ",blocksize=", ",block=");
	respell(m, ",dmode=", ",dmode=0");
	respell(m, ",fmode=", ",mode=0");
}

/* Returns the options of @sb as /proc/mounts shows them, or NULL if there are none. */
const char *ksu_mount_options(struct ksu_save *s, struct super_block *sb)
{
	struct seq_file m = { .buf = ksu_save_alloc(s, PATH_MAX), .size = PATH_MAX - 1 };
	int err;

	if (!m.buf)
		return NULL;
	if (s->whole_system && sb->s_magic == TMPFS_MAGIC)
		show_limits(&m, sb->s_fs_info);
	/* vfat shows these only if they are set, although they may be set by default. */
	if (ksu_is_type(sb, "vfat"))
		seq_puts(&m, ",utf8=0,allow_utime=0");
	err = security_sb_show_options(&m, sb);
	if (!err && sb->s_op->show_options)
		err = sb->s_op->show_options(&m, sb->s_root);
	ksu_refuse_error(s, seq_has_overflowed(&m) ? -E2BIG : err, "read the mount options");
	if (ksu_is_type(sb, "iso9660"))
		respell_iso9660(&m);
	m.buf[m.count] = '\0';
	return m.count ? m.buf + 1 : NULL;
}

static void need_system_filesystem(struct ksu_save *s, struct super_block *sb)
{
	const char *options = sb->s_magic == CGROUP2_SUPER_MAGIC ? ksu_mount_options(s, sb) : NULL;

	ksu_need_member(s, "system-fs", sb->s_type->name);
	if (!options)
		return;
	if (strstr(options, "memory_hugetlb_accounting"))
		ksu_need(s, "memory_hugetlb_accounting");
	if (strstr(options, "pids_localevents"))
		ksu_need(s, "pids_localevents");
}

/*
 * Adds the needs for mounting @sb again. Only the options of tmpfs and cgroup2 matter,
 * because ext4 and XFS accept the same ones in every series.
 */
void ksu_need_filesystem(struct ksu_save *s, struct super_block *sb)
{
	const char *options = sb->s_magic == TMPFS_MAGIC ? ksu_mount_options(s, sb) : NULL;

	ksu_need_member(s, "fs", sb->s_type->name);
	if (s->whole_system)
		need_system_filesystem(s, sb);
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
