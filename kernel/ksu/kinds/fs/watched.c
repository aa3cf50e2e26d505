// SPDX-License-Identifier: GPL-2.0
/*
 * Computes a digest of a file or directory that inotify or fanotify watches, so that
 * the new kernel can tell whether it has changed.
 *
 * A digest leaves out all that the update itself changes: the stash and, on a file
 * system in memory, the ctimes, the inode numbers and the times of directories. The
 * digest is part of the image, so every kernel must compute it in the same way.
 */

#include <linux/file.h>
#include <linux/inotify.h>
#include <linux/magic.h>
#include <linux/namei.h>
#include <linux/siphash.h>
#include <linux/slab.h>
#include <ksu/compat/fs.h>
#include <ksu/compat/shmem.h>
#include <ksu/kinds/clock.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/path.h>

#include "watched.h"

#define ENTRY_EVENTS	(IN_CREATE | IN_DELETE | IN_MOVE)
#define CONTENT_EVENTS	(IN_ATTRIB | IN_CLOSE_WRITE | IN_MODIFY)

/* The result of a scan. @newest is the latest ctime that went into @digest. */
struct scan {
	u64 digest;
	ktime_t newest;
};

/* The properties of one file that are hashed. Those that do not matter stay zero. */
struct traits {
	__le64 mode, uid, gid, ino, generation, device, size, mtime, ctime;
};

static bool is_on_disk(const struct inode *inode)
{
	return ksu_storage_of(inode->i_sb) == KSU_STORAGE_DISK;
}

/*
 * Fills in the traits that tell @inode from another file of the same name. For a
 * regular file in memory, only its size and its mtime can do that.
 */
static void identify(struct traits *traits, const struct inode *inode)
{
	traits->mode = cpu_to_le64(inode->i_mode & S_IFMT);
	if (is_on_disk(inode)) {
		traits->ino = cpu_to_le64(inode->i_ino);
		traits->generation = cpu_to_le64(inode->i_generation);
	} else if (S_ISCHR(inode->i_mode) || S_ISBLK(inode->i_mode)) {
		traits->device = cpu_to_le64(new_encode_dev(inode->i_rdev));
	} else if (S_ISLNK(inode->i_mode) && inode->i_link) {
		/*
		 * Links such as /dev/fd are created again in each boot, so only the
		 * target counts.
		 */
		traits->generation = cpu_to_le64(siphash(inode->i_link, strlen(inode->i_link),
							 &(siphash_key_t){}));
	} else if (!S_ISDIR(inode->i_mode)) {
		traits->size = cpu_to_le64(i_size_read(inode));
		traits->mtime = cpu_to_le64(timespec64_to_ktime(inode_get_mtime(inode)));
	}
}

/*
 * Fills in the traits that change with the attributes or the content of @inode. The
 * ctime of a directory also changes with its entries, and counts only if @times is set.
 */
static void describe(struct traits *traits, const struct inode *inode, bool times)
{
	traits->mode = cpu_to_le64(inode->i_mode);
	traits->uid = cpu_to_le64(from_kuid(&init_user_ns, inode->i_uid));
	traits->gid = cpu_to_le64(from_kgid(&init_user_ns, inode->i_gid));
	if (!is_on_disk(inode) || (S_ISDIR(inode->i_mode) && !times))
		return;
	if (S_ISREG(inode->i_mode))
		traits->size = cpu_to_le64(i_size_read(inode));
	traits->ctime = cpu_to_le64(timespec64_to_ktime(inode_get_ctime(inode)));
}

/* The hashes are added up, because a directory in memory may come back in another order. */
static void add_file(struct scan *scan, const char *name, const struct traits *traits)
{
	siphash_key_t key = {};

	key.key[0] = siphash(name, strlen(name), &key);
	scan->digest += siphash(traits, sizeof(*traits), &key);
	scan->newest = max_t(ktime_t, scan->newest, le64_to_cpu(traits->ctime));
}

static int add_entry(struct scan *scan, struct dentry *dir, const char *name, u32 mask)
{
	struct traits traits = {};
	struct dentry *entry;

	if (is_dot_dotdot(name, strlen(name)) || (IS_ROOT(dir) && !strcmp(name, KSU_STASH_NAME)))
		return 0;
	entry = lookup_positive_unlocked(name, dir, strlen(name));
	if (entry == ERR_PTR(-ENOMEM))
		return -ENOMEM;
	/* If the entry cannot be looked up, only its name counts. */
	if (!IS_ERR(entry)) {
		identify(&traits, d_inode(entry));
		if (mask & CONTENT_EVENTS)
			describe(&traits, d_inode(entry), false);
		dput(entry);
	}
	add_file(scan, name, &traits);
	return 0;
}

/*
 * A directory is locked while it is read, so its names are collected in batches, and
 * are looked up between two reads.
 */
struct batch {
	struct dir_context context;
	size_t used;
	char names[2048];
};

static bool add_to_batch(struct dir_context *context, const char *name, int len, loff_t pos,
			 u64 ino, unsigned int type)
{
	struct batch *batch = container_of(context, struct batch, context);

	if (len >= sizeof(batch->names) - batch->used)
		return false;
	memcpy(batch->names + batch->used, name, len);
	batch->used += len;
	batch->names[batch->used++] = '\0';
	return true;
}

static int read_entries(struct scan *scan, struct file *dir, u32 mask)
{
	struct batch *batch __free(kfree) = kzalloc(sizeof(*batch), GFP_KERNEL);
	int err;

	if (!batch)
		return -ENOMEM;
	batch->context.actor = add_to_batch;
	do {
		batch->used = 0;
		err = iterate_dir(dir, &batch->context);
		for (size_t at = 0; !err && at < batch->used; at += strlen(batch->names + at) + 1)
			err = add_entry(scan, dir->f_path.dentry, batch->names + at, mask);
		cond_resched();
	} while (!err && batch->used);
	/* -ENOENT means that the directory has just been deleted. */
	return err == -ENOENT ? 0 : err;
}

static int add_entries(struct scan *scan, const struct path *path, u32 mask)
{
	struct file *dir = dentry_open(path, O_RDONLY | O_NOATIME | __FMODE_NONOTIFY,
				       current_cred());
	int err;

	if (IS_ERR(dir))
		return PTR_ERR(dir);
	err = read_entries(scan, dir, mask);
	ksu_fput_sync(dir);
	return err;
}

static int scan_path(struct scan *scan, const struct path *path, u32 mask)
{
	struct inode *inode = d_inode(path->dentry);
	/*
	 * The ctime of a directory on a disk shows whether its entries have changed.
	 * That does not hold for the root of a file system, whose ctime the stash
	 * changes.
	 */
	bool times = is_on_disk(inode) && path->dentry != inode->i_sb->s_root;
	u32 own = CONTENT_EVENTS | IN_MOVE_SELF | (times ? ENTRY_EVENTS : 0);
	struct traits traits = {};

	/* The files in /proc change without causing events. */
	if (!inode->i_nlink || inode->i_sb->s_magic == PROC_SUPER_MAGIC)
		return 0;
	if (mask & (own | IN_DELETE_SELF))
		identify(&traits, inode);
	if (mask & own)
		describe(&traits, inode, times);
	add_file(scan, "", &traits);

	if (S_ISDIR(inode->i_mode) && mask & (CONTENT_EVENTS | (times ? 0 : ENTRY_EVENTS)))
		return add_entries(scan, path, mask);
	return 0;
}

int ksu_watched_digest(const struct path *path, u32 mask, u64 *digest)
{
	struct scan scan = {};
	int err = scan_path(&scan, path, mask);

	*digest = scan.digest | 1;
	return err;
}

/*
 * Decides without a digest, by looking for a ctime that lies within this boot. That
 * works only on a disk. For the root of a file system, the stash may count as a change.
 */
static bool has_changed_in_this_boot(const struct path *path, u32 mask)
{
	struct timespec64 boot = ktime_to_timespec64(ktime_mono_to_real(ksu_clock_boot_ns()));
	struct inode *inode = d_inode(path->dentry);
	struct scan scan = {};

	if (!is_on_disk(inode) || scan_path(&scan, path, mask))
		return true;
	if (mask & (ENTRY_EVENTS | CONTENT_EVENTS))
		scan.newest = max(scan.newest, timespec64_to_ktime(inode_get_ctime(inode)));
	return scan.newest >= timespec64_to_ktime(timestamp_truncate(boot, inode));
}

bool ksu_watched_has_changed(const struct path *path, u32 mask, u64 digest)
{
	u64 now;

	if (!digest)
		return has_changed_in_this_boot(path, mask);
	return ksu_watched_digest(path, mask, &now) || now != digest;
}
