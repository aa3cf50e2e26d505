// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores inotify instances, with their watches and queued events.
 *
 * No watch exists between the save and the restore. If a watched file has changed in
 * that time, the restored queue ends with IN_Q_OVERFLOW, which tells the program to
 * look at its files again.
 *
 * With the whole system, files in sysfs and cgroup2 can be watched too. The kernel removes
 * those without ending their watches. Such an idle watch is restored on an inode of its own.
 */

#include <linux/cred.h>
#include <linux/file.h>
#include <linux/fsnotify_backend.h>
#include <linux/idr.h>
#include <linux/inotify.h>
#include <linux/magic.h>
#include <linux/slab.h>
#include <ksu/engine/feature.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/file_tails.h>
#include <ksu/kinds/kernel_file.h>
#include <ksu/kinds/kernfs.h>
#include <ksu/kinds/overlay.h>
#include <ksu/kinds/path.h>
#include <ksu/kinds/without_limit.h>
#include <ksu/schema/fs.h>
#include <ksu/schema/kernfs.h>

#include "../../../../fs/notify/fsnotify.h"
#include "../../../../fs/notify/inotify/inotify.h"
#include "watched.h"

#define WATCH_MASK (IN_ALL_EVENTS | IN_EXCL_UNLINK | IN_ONESHOT)

/*
 * Finds the first watch from *@wd on, and sets *@wd and *@mask to describe it. Returns
 * the watched inode with a reference, or NULL if there are no more watches.
 */
static struct inode *next_watch(struct fsnotify_group *group, int *wd, u32 *mask)
{
	struct inotify_inode_mark *mark;
	struct inode *inode = NULL;

	fsnotify_group_lock(group);
	spin_lock(&group->inotify_data.idr_lock);
	for (; (mark = idr_get_next(&group->inotify_data.idr, wd)); ++*wd)
		if (mark->fsn_mark.flags & FSNOTIFY_MARK_FLAG_ATTACHED)
			break;
	spin_unlock(&group->inotify_data.idr_lock);
	if (mark) {
		*mask = inotify_mark_user_mask(&mark->fsn_mark);
		inode = igrab(fsnotify_conn_inode(mark->fsn_mark.connector));
	}
	fsnotify_group_unlock(group);
	return inode;
}

/*
 * Returns whether a whole system has the same files on @sb afterwards. That does not hold
 * for devtmpfs, which the new kernel fills itself.
 */
static bool is_carried_whole(const struct super_block *sb)
{
	if (ksu_is_overlay(sb))
		return true;
	return ksu_storage_of(sb) == KSU_STORAGE_MEMORY && strcmp(sb->s_type->name, "devtmpfs");
}

/*
 * Saves the path and the digest of a watched inode. A file on a disk may have been
 * deleted by the time of the restore. Its path is therefore optional, if the next
 * kernel is able to end the watch in that case.
 */
static void save_watched(struct ksu_save *s, struct inode *inode, struct ksu_inotify_watch_rec *rec)
{
	enum ksu_storage storage = ksu_storage_of(inode->i_sb);
	struct path path = ksu_inode_path(inode);
	bool named = path.mnt && path.dentry;

	if (named && storage == KSU_STORAGE_DISK && ksu_target_has(s, "inotify_gone"))
		rec->path = ksu_place_save(s, &path, ksu_filesystem_save(s, path.mnt, true), true);
	else
		rec->path = ksu_inode_save(s, inode);
	if (named && storage != KSU_STORAGE_OTHER &&
	    !(s->whole_system && is_carried_whole(inode->i_sb)))
		ksu_refuse_error(s, ksu_watched_digest(&path, rec->mask, &rec->digest),
				 "read a directory that inotify watches");
	path_put(&path);
}

static void save_watch(struct ksu_save *s, struct inode *inode, int wd, u32 mask, ksu_id_t id)
{
	struct ksu_inotify_idle_watch_rec idle = { .wd = wd, .mask = mask };
	struct ksu_inotify_watch_rec rec = { .wd = wd, .mask = mask };
	bool is_idle = s->whole_system && inode->i_sb->s_magic == ANON_INODE_FS_MAGIC &&
		       hlist_empty(&inode->i_dentry);
	struct dentry *name = NULL;

	if (ksu_carries_kernfs(s, inode->i_sb)) {
		name = ksu_kernfs_get_name(inode);
		if (ksu_refuse_error(s, PTR_ERR_OR_ZERO(name), "find a file that inotify watches"))
			return;
		is_idle = !name;
	}
	if (is_idle) {
		ksu_emit(s, inotify_idle_watch, 0, id, &idle);
		return;
	}
	save_watched(s, inode, &rec);
	dput(name);
	ksu_emit(s, inotify_watch, 0, id, &rec);
}

static void save_watches(struct ksu_save *s, struct fsnotify_group *group, ksu_id_t id)
{
	struct inode *inode;
	u32 mask;

	for (int wd = 0; wd >= 0 && (inode = next_watch(group, &wd, &mask)); wd++) {
		save_watch(s, inode, wd, mask, id);
		iput(inode);
		cond_resched();
	}
}

static void save_events(struct ksu_save *s, struct fsnotify_group *group, ksu_id_t id)
{
	struct inotify_event_info *event;

	spin_lock(&group->notification_lock);
	list_for_each_entry(event, &group->notification_list, fse.list) {
		struct ksu_inotify_event_rec rec = {
			.wd = event->wd,
			.mask = ksu_inotify_mask_to_arg(event->mask),
			.cookie = event->sync_cookie,
			.name = event->name_len ? event->name : NULL,
		};

		ksu_emit(s, inotify_event, 0, id, &rec);
	}
	spin_unlock(&group->notification_lock);
}

static ksu_id_t inotify_save_file(struct ksu_save *s, struct file *file)
{
	struct fsnotify_group *group = file->private_data;
	struct ksu_inotify_rec rec = {
		.next_wd = idr_get_cursor(&group->inotify_data.idr) & INT_MAX,
		.max_events = group->max_events,
	};
	ksu_id_t id = ksu_emit(s, inotify, 0, 0, &rec);

	ksu_refuse_shared(s, file, "the inotify instance");
	save_watches(s, group, id);
	save_events(s, group, id);
	return id;
}

static const char *inotify_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	struct ksu_object *child;

	ksu_for_each_child(child, obj, inotify_watch) {
		const struct ksu_inotify_watch_rec *rec = ksu_rec(child, inotify_watch);

		if (!rec->wd || rec->mask & ~WATCH_MASK)
			return "a watch has the number 0 or unknown flags";
	}
	return NULL;
}

/* Returns 0 or an errno. */
static int watch_inode(struct fsnotify_group *group, struct inode *inode, int wd, u32 mask)
{
	int got;

	fsnotify_group_lock(group);
	idr_set_cursor(&group->inotify_data.idr, wd);
	got = ksu_without_ucount_limit(UCOUNT_INOTIFY_WATCHES,
				       ksu_inotify_new_watch(group, inode, mask));
	fsnotify_group_unlock(group);
	if (got < 0)
		return got;
	return got == wd ? 0 : -EEXIST;
}

static int add_idle_watches(struct file *file, const struct ksu_object *obj)
{
	struct ksu_object *child;

	ksu_for_each_child(child, obj, inotify_idle_watch) {
		const struct ksu_inotify_idle_watch_rec *rec = ksu_rec(child, inotify_idle_watch);
		struct inode *inode = alloc_anon_inode(file_inode(file)->i_sb);
		int err;

		if (IS_ERR(inode))
			return PTR_ERR(inode);
		err = watch_inode(file->private_data, inode, rec->wd, rec->mask);
		iput(inode);
		if (err)
			return err;
	}
	return 0;
}

static struct fsnotify_group *new_group_as(u32 max_events, const struct cred *cred)
{
	const struct cred *own = override_creds(cred);
	struct fsnotify_group *group;

	group = ksu_without_ucount_limit(UCOUNT_INOTIFY_INSTANCES,
					 ksu_inotify_new_group(max_events));
	revert_creds(own);
	return group;
}

static struct file *inotify_open_file(struct ksu_restore *r, struct ksu_object *obj,
				      unsigned int flags, const struct cred *cred)
{
	struct fsnotify_group *group;
	struct file *file;
	int err;

	if (obj->live)
		return ERR_PTR(ksu_restore_fail(r, -EINVAL, "inotify %u has two files", obj->id));
	group = new_group_as(ksu_rec(obj, inotify)->max_events, cred);
	if (IS_ERR(group))
		return ERR_CAST(group);

	file = ksu_inotify_getfile(group);
	if (IS_ERR(file)) {
		fsnotify_destroy_group(group);
		return file;
	}
	err = add_idle_watches(file, obj);
	if (err) {
		fput(file);
		return ERR_PTR(ksu_restore_fail(r, err, "cannot watch a removed file again: %pe",
						ERR_PTR(err)));
	}
	obj->live = group;
	return file;
}

static int add_event(struct fsnotify_group *group, const struct ksu_inotify_event_rec *rec)
{
	size_t len = strlen(rec->name);
	struct inotify_event_info *event;

	if (rec->mask & IN_Q_OVERFLOW) {
		fsnotify_queue_overflow(group);
		return 0;
	}
	event = kmalloc(struct_size(event, name, len + 1), GFP_KERNEL_ACCOUNT);
	if (!event)
		return -ENOMEM;
	fsnotify_init_event(&event->fse);
	event->wd = rec->wd;
	event->mask = rec->mask;
	event->sync_cookie = rec->cookie;
	event->name_len = len;
	memcpy(event->name, rec->name, len + 1);
	if (fsnotify_add_event(group, &event->fse, NULL))
		kfree(event);
	return 0;
}

/* Queues the events that @watch would have reported when its file was deleted. */
static int end_watch(struct fsnotify_group *group, const struct ksu_inotify_watch_rec *watch)
{
	struct ksu_inotify_event_rec rec = { .wd = watch->wd, .mask = IN_DELETE_SELF, .name = "" };
	int err = watch->mask & IN_DELETE_SELF ? add_event(group, &rec) : 0;

	rec.mask = IN_IGNORED;
	return err ?: add_event(group, &rec);
}

static int add_watch(struct ksu_restore *r, struct fsnotify_group *group,
		     const struct ksu_inotify_watch_rec *rec)
{
	const struct path *path = ksu_restore_get_optional(r, rec->path);
	int err;

	if (!path || !ksu_place_get(r, rec->path))
		return end_watch(group, rec);
	err = watch_inode(group, d_inode(path->dentry), rec->wd, rec->mask);
	return err ? ksu_restore_fail(r, err, "cannot watch %pd4 again", path->dentry) : 0;
}

/* The watches are added once every file is open, so that the restore causes no events. */
static int inotify_link(struct ksu_restore *r, struct ksu_object *obj)
{
	struct fsnotify_group *group = obj->live;
	struct ksu_object *child;
	int err = 0;

	if (!group)
		return 0;
	ksu_for_each_child(child, obj, inotify_event)
		err = err ?: add_event(group, ksu_rec(child, inotify_event));
	ksu_for_each_child(child, obj, inotify_watch)
		err = err ?: add_watch(r, group, ksu_rec(child, inotify_watch));
	idr_set_cursor(&group->inotify_data.idr, ksu_rec(obj, inotify)->next_wd);
	return err;
}

static bool has_missed_events(struct ksu_restore *r, const struct ksu_inotify_watch_rec *rec)
{
	const struct path *path = ksu_place_get(r, rec->path);

	if (!path)
		return rec->mask & IN_ALL_EVENTS & ~(IN_DELETE_SELF | IN_MOVE_SELF);
	/* sysfs and cgroup2 report nothing but new content, which report_changes() deals with. */
	if (r->whole_system &&
	    (ksu_is_kernfs(path->dentry->d_sb) || is_carried_whole(path->dentry->d_sb) ||
	     ksu_is_rpc_pipefs(path->dentry->d_sb)))
		return false;
	return ksu_watched_has_changed(path, rec->mask, rec->digest);
}

static void report_changes(struct ksu_restore *r, struct ksu_object *obj)
{
	struct ksu_object *child;

	ksu_for_each_child(child, obj, inotify_watch) {
		const struct path *path = ksu_place_get(r, ksu_rec(child, inotify_watch)->path);

		if (path && ksu_is_kernfs(path->dentry->d_sb))
			ksu_kernfs_renotify(d_inode(path->dentry));
	}
	ksu_for_each_child(child, obj, inotify_watch) {
		if (has_missed_events(r, ksu_rec(child, inotify_watch))) {
			fsnotify_queue_overflow(obj->live);
			return;
		}
	}
}

/*
 * By now the watches are in place, and the files in the stash have been deleted again.
 * Any earlier change shows in the digests, and any later one causes an event.
 */
static void inotify_commit_all(struct ksu_restore *r)
{
	struct ksu_object *obj;

	ksu_for_each_object(obj, &r->image, inotify)
		if (obj->live)
			report_changes(r, obj);
}

static const struct ksu_kind inotify_kind = {
	.stage		= KSU_STAGE_FILES,
	.owns_file	= ksu_is_inotify,
	.save_file	= inotify_save_file,
	.validate	= inotify_validate,
	.open_file	= inotify_open_file,
	.link		= inotify_link,
	.commit_all	= inotify_commit_all,
	.independent_of	= KSU_TYPE_path,
};

ksu_register_kind(inotify, inotify_kind);

static const char *idle_watch_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_inotify_idle_watch_rec *rec = ksu_rec(obj, inotify_idle_watch);

	return !rec->wd || rec->mask & ~WATCH_MASK ? "it has the number 0 or unknown flags" : NULL;
}

static const struct ksu_kind idle_watch_kind = {
	.validate = idle_watch_validate,
};

ksu_register_kind(inotify_idle_watch, idle_watch_kind);
