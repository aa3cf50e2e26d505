// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the marks of a fanotify group.
 *
 * A mark is added without a mask, and gets it as the last step before the tasks run. So it
 * reports nothing of the restore, and nothing that the restore waits for, such as modprobe,
 * can wait for the permission of a listener that does not run yet.
 *
 * With the whole system, nothing else uses a file until then. Otherwise user space has booted
 * unwatched, and the queue ends with FAN_Q_OVERFLOW if a mark may have missed something.
 */

#include <linux/inotify.h>
#include <linux/task_work.h>
#include <ksu/compat/notify.h>
#include <ksu/engine/feature.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/fanotify.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/path.h>
#include <ksu/kinds/without_limit.h>
#include <ksu/schema/notify.h>

#include "../../../../fs/notify/fanotify/fanotify.h"
#include "../../../../fs/notify/fsnotify.h"
#include "watched.h"

/* A mark as it was under the lock of its group. It holds references to @mnt and @inode. */
struct seen_mark {
	struct seen_mark *next;
	struct vfsmount *mnt;
	struct inode *inode;
	struct ksu_fanotify_mark_rec rec;
};

/* A mark that has yet to get its mask. It holds references to @mark and @path. */
struct new_mark {
	struct list_head node;
	struct fsnotify_mark *mark;
	struct path path;
	const struct ksu_fanotify_mark_rec *rec;
};

DEFINE_KSU_RESTORE_LIST(new_marks);

/* Returns whether a write to the file clears the ignore mask. */
static bool ignores_until_write(const struct ksu_fanotify_mark_rec *rec)
{
	return rec->ignore_mask && !(rec->flags & FAN_MARK_IGNORED_SURV_MODIFY);
}

/* Returns the IN_* events that matter to the mark. Most have the same values as FAN_*. */
static u32 digest_mask(const struct ksu_fanotify_mark_rec *rec)
{
	return (rec->mask & IN_ALL_EVENTS) | (rec->mask & FAN_RENAME ? IN_MOVE : 0) |
	       (ignores_until_write(rec) ? IN_MODIFY : 0);
}

static struct vfsmount *get_unless_doomed(struct mount *mnt)
{
	struct vfsmount *got;

	read_seqlock_excl(&mount_lock);
	got = mnt->mnt.mnt_flags & MNT_DOOMED ? NULL : mntget(&mnt->mnt);
	read_sequnlock_excl(&mount_lock);
	return got;
}

/*
 * Returns false if the object of @mark is on its way out, and the mark with it. It cannot be
 * freed meanwhile, because that takes the lock of the group.
 */
static bool see_mark(struct ksu_save *s, struct fsnotify_mark *mark, struct seen_mark *seen)
{
	struct fsnotify_mark_connector *conn = mark->connector;
	struct super_block *sb = fsnotify_connector_sb(conn);

	seen->rec.flags = fanotify_mark_user_flags(mark);
	seen->rec.mask = mark->mask;
	seen->rec.ignore_mask = READ_ONCE(mark->ignore_mask);
	if (conn->type == FSNOTIFY_OBJ_TYPE_VFSMOUNT) {
		seen->rec.flags |= FAN_MARK_MOUNT;
		seen->mnt = get_unless_doomed(fsnotify_conn_mount(conn));
		return seen->mnt;
	}

	seen->mnt = sb ? ksu_mount_of(sb) : NULL;
	if (sb && !seen->mnt)
		ksu_refuse(s, "fanotify watches a %s file system that is not mounted",
			   sb->s_type->name);
	if (conn->type == FSNOTIFY_OBJ_TYPE_SB)
		seen->rec.flags |= FAN_MARK_FILESYSTEM;
	else if (seen->mnt)
		seen->inode = igrab(fsnotify_conn_inode(conn));
	return seen->mnt;
}

/* Returns the marks of @group, oldest first. */
static struct seen_mark *see_marks(struct ksu_save *s, struct fsnotify_group *group)
{
	struct seen_mark *seen, *first = NULL;
	struct fsnotify_mark *mark;

	fsnotify_group_lock(group);
	list_for_each_entry(mark, &group->marks_list, g_list) {
		seen = ksu_save_alloc(s, sizeof(*seen));
		if (seen && see_mark(s, mark, seen)) {
			seen->next = first;
			first = seen;
		}
		cond_resched();
	}
	fsnotify_group_unlock(group);
	return first;
}

/* A file on a disk may have been deleted by the time of the restore. */
static void save_inode(struct ksu_save *s, struct inode *inode, struct ksu_fanotify_mark_rec *rec)
{
	enum ksu_storage storage = ksu_storage_of(inode->i_sb);
	struct path path = ksu_inode_path(inode);
	bool named = path.mnt && path.dentry;

	if (named && storage == KSU_STORAGE_DISK)
		rec->path = ksu_place_save(s, &path, ksu_filesystem_save(s, path.mnt, true), true);
	else
		rec->path = ksu_inode_save(s, inode);
	if (named && storage != KSU_STORAGE_OTHER && !s->whole_system)
		ksu_refuse_error(s, ksu_watched_digest(&path, digest_mask(rec), &rec->digest),
				 "read a directory that fanotify watches");
	path_put(&path);
}

/* A listener keeps the handles that it has been given, so they must stay the same. */
static void check_handles(struct ksu_save *s, const struct seen_mark *seen)
{
	if (ksu_storage_of(seen->mnt->mnt_sb) != KSU_STORAGE_DISK)
		ksu_refuse_mount(s, seen->mnt,
				 "is watched by fanotify with file handles, which only a disk keeps");
	else if (seen->inode && S_ISDIR(seen->inode->i_mode) && !seen->inode->i_nlink)
		ksu_refuse(s, "a deleted directory is watched by fanotify with file handles");
}

static void save_mark(struct ksu_save *s, struct fsnotify_group *group, struct seen_mark *seen,
		      ksu_id_t id)
{
	struct ksu_fanotify_mark_rec *rec = &seen->rec;

	if (rec->flags & FAN_MARK_MOUNT)
		rec->mount = ksu_mount_save(s, seen->mnt);
	else if (rec->flags & FAN_MARK_FILESYSTEM)
		rec->mount = ksu_filesystem_save(s, seen->mnt, true);
	else if (seen->inode)
		save_inode(s, seen->inode, rec);
	else
		return;
	if (FAN_GROUP_FLAG(group, FANOTIFY_FID_BITS))
		check_handles(s, seen);
	if ((rec->mask | rec->ignore_mask) & FANOTIFY_PERM_EVENTS)
		ksu_need(s, "fanotify_permissions");
	ksu_emit(s, fanotify_mark, 0, id, rec);
}

void ksu_fanotify_save_marks(struct ksu_save *s, struct fsnotify_group *group, ksu_id_t id)
{
	for (struct seen_mark *seen = see_marks(s, group); seen; seen = seen->next) {
		save_mark(s, group, seen, id);
		iput(seen->inode);
		mntput(seen->mnt);
		cond_resched();
	}
}

static const char *mark_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_fanotify_mark_rec *rec = ksu_rec(obj, fanotify_mark);
	u32 type = rec->flags & FANOTIFY_MARK_TYPE_BITS;

	if (type == FANOTIFY_MARK_TYPE_BITS || !type != !rec->mount || !type == !rec->path ||
	    (type && rec->flags & FAN_MARK_EVICTABLE))
		return "its flags do not suit its object";
	if (rec->mask & FANOTIFY_PERM_EVENTS &&
	    !(ksu_rec(obj->parent, fanotify)->flags & FANOTIFY_PERM_CLASSES))
		return "its group cannot decide on access";
	return NULL;
}

static void report_missed(struct fsnotify_group *group, const struct ksu_fanotify_mark_rec *rec)
{
	if (rec->mask & ~FANOTIFY_EVENT_FLAGS)
		fsnotify_queue_overflow(group);
}

static int add_mark(struct ksu_restore *r, struct fsnotify_group *group, const struct path *path,
		    const struct ksu_fanotify_mark_rec *rec)
{
	struct new_mark *new __free(kfree) = kmalloc(sizeof(*new), GFP_KERNEL);

	if (!new || (rec->mask & FAN_FS_ERROR && ksu_fanotify_expect_errors(group)))
		return -ENOMEM;
	new->mark = ksu_without_ucount_limit(UCOUNT_FANOTIFY_MARKS,
					     ksu_fanotify_new_mark(group, path, rec->flags));
	if (IS_ERR(new->mark))
		return ksu_restore_fail(r, PTR_ERR(new->mark), "cannot mark %pd4 on %s again: %pe",
					path->dentry, path->dentry->d_sb->s_id, new->mark);
	new->rec = rec;
	new->path = *path;
	path_get(path);
	list_add_tail(&no_free_ptr(new)->node, new_marks(r));
	return 0;
}

static int mark_link(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_fanotify_mark_rec *rec = ksu_rec(obj, fanotify_mark);
	struct fsnotify_group *group = obj->parent->live;
	struct path root;

	if (!group)
		return 0;
	if (rec->mount) {
		root.mnt = ksu_mount_get(r, rec->mount);
		if (IS_ERR(root.mnt))
			return PTR_ERR(root.mnt);
		root.dentry = root.mnt->mnt_root;
		return add_mark(r, group, &root, rec);
	}
	if (ksu_restore_get_optional(r, rec->path) && ksu_place_get(r, rec->path))
		return add_mark(r, group, ksu_place_get(r, rec->path), rec);
	report_missed(group, rec);
	return 0;
}

/* The mark is no longer attached if a fallback has lost the group. */
static void set_masks(struct fsnotify_mark *mark, u32 mask, u32 ignore_mask)
{
	fsnotify_group_lock(mark->group);
	if (mark->flags & FSNOTIFY_MARK_FLAG_ATTACHED) {
		spin_lock(&mark->lock);
		mark->mask = mask;
		mark->ignore_mask = ignore_mask;
		spin_unlock(&mark->lock);
		fsnotify_recalc_mask(mark->connector);
	}
	fsnotify_group_unlock(mark->group);
}

static bool may_have_missed_events(struct ksu_restore *r, const struct new_mark *new)
{
	const struct ksu_fanotify_mark_rec *rec = new->rec;

	if (rec->mount)
		return !r->whole_system;
	return rec->digest && ksu_watched_has_changed(&new->path, digest_mask(rec), rec->digest);
}

/* Any earlier change shows in the digest, and any later one causes an event. */
static void arm_mark(struct ksu_restore *r, const struct new_mark *new)
{
	const struct ksu_fanotify_mark_rec *rec = new->rec;

	set_masks(new->mark, rec->mask, rec->ignore_mask);
	if (!may_have_missed_events(r, new))
		return;
	if (ignores_until_write(rec))
		set_masks(new->mark, rec->mask, 0);
	report_missed(new->mark->group, rec);
}

static void arm_marks(struct ksu_restore *r)
{
	struct new_mark *new, *next;

	if (r->committed && !list_empty(new_marks(r))) {
		/* This closes the files that only the restore has used. */
		task_work_run();
		list_for_each_entry(new, new_marks(r), node) {
			arm_mark(r, new);
			cond_resched();
		}
	}
	/* If that ends a deleted file, FAN_DELETE_SELF is due. */
	list_for_each_entry_safe(new, next, new_marks(r), node) {
		fsnotify_put_mark(new->mark);
		path_put(&new->path);
		kfree(new);
	}
	INIT_LIST_HEAD(new_marks(r));
}

static const struct ksu_kind mark_kind = {
	.stage		= KSU_STAGE_LAST,
	.validate	= mark_validate,
	.link		= mark_link,
	.cleanup	= arm_marks,
};

ksu_register_kind(fanotify_mark, mark_kind);
