// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the events in the queue of a fanotify group. This needs the host's
 * functions that hash and insert an event, so that later events merge with a restored one.
 */

#include <linux/pid_namespace.h>
#include <ksu/compat/notify.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/fanotify.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/path.h>
#include <ksu/kinds/task.h>
#include <ksu/schema/notify.h>

/* What an event refers to. That cannot be saved under the lock of the queue. */
struct ksu_event_refs {
	struct path path;
	struct pid *pid;
	ksu_id_t path_id, pid_id;
};

/* Takes the references of at most @max events. Returns whether any event awaits an answer. */
static bool ksu_get_event_refs(struct fsnotify_group *group, struct ksu_event_refs *refs,
			       unsigned int max)
{
	struct fanotify_event *event;
	unsigned int nr = 0;
	bool asks;

	spin_lock(&group->notification_lock);
	asks = !list_empty(&group->fanotify_data.access_list);
	list_for_each_entry(event, &group->notification_list, fse.list) {
		if (nr == max)
			break;
		asks |= fanotify_is_perm_event(event->mask);
		if (fanotify_event_path(event))
			refs[nr].path = *fanotify_event_path(event);
		path_get(&refs[nr].path);
		refs[nr++].pid = get_pid(event->pid);
	}
	spin_unlock(&group->notification_lock);
	return asks;
}

/* A file on a disk may be gone by the time of the restore, as no process need have it open. */
static ksu_id_t ksu_save_event_path(struct ksu_save *s, const struct path *path)
{
	if (ksu_storage_of(path->dentry->d_sb) == KSU_STORAGE_DISK &&
	    path->dentry != path->mnt->mnt_root)
		return ksu_place_save(s, path, ksu_mount_save(s, path->mnt), true);
	return ksu_path_save(s, path);
}

static bool ksu_pid_is_reused(struct pid *pid)
{
	guard(rcu)();
	return (find_pid_ns(pid_nr(pid), &init_pid_ns) ?: pid) != pid;
}

/* Any blocker passes when the listener reads the event. */
static void ksu_save_event_refs(struct ksu_save *s, struct fsnotify_group *group,
				struct ksu_event_refs *refs)
{
	unsigned int flags = s->where.flags;

	ksu_refuse_as_passing(s);
	if (refs->pid && FAN_GROUP_FLAG(group, FAN_REPORT_PIDFD) && ksu_pid_is_reused(refs->pid))
		ksu_refuse(s, "an unread fanotify event is of pid %d, which is in use again",
			   pid_nr(refs->pid));
	refs->pid_id = ksu_pid_save(s, refs->pid);
	if (refs->path.dentry)
		refs->path_id = ksu_save_event_path(s, &refs->path);
	s->where.flags = flags;
}

static struct ksu_bytes ksu_handle_of(struct fanotify_fh *fh, u32 *type)
{
	*type = fh->type;
	return (struct ksu_bytes){ fanotify_fh_buf(fh), fh->len };
}

static void ksu_describe_event(struct fanotify_event *event, struct ksu_fanotify_event_rec *rec)
{
	struct fanotify_info *info = fanotify_event_info(event);
	__kernel_fsid_t *fsid = fanotify_event_fsid(event);

	rec->mask = event->mask;
	if (fsid)
		rec->fsid = (u64)fsid->val[1] << 32 | (u32)fsid->val[0];
	if (fanotify_event_has_object_fh(event))
		rec->object = ksu_handle_of(fanotify_event_object_fh(event), &rec->object_type);
	if (fanotify_event_has_dir_fh(event)) {
		rec->dir = ksu_handle_of(fanotify_info_dir_fh(info), &rec->dir_type);
		rec->name = fanotify_info_name(info);
	}
	if (fanotify_event_has_dir2_fh(event)) {
		rec->new_dir = ksu_handle_of(fanotify_info_dir2_fh(info), &rec->new_dir_type);
		rec->new_name = fanotify_info_name2(info);
	}
	if (event->type == FANOTIFY_EVENT_TYPE_FS_ERROR) {
		rec->error = FANOTIFY_EE(event)->error;
		rec->error_count = FANOTIFY_EE(event)->err_count;
	}
}

/* Only the parked tasks read the queue, so its first @nr events are still those of @refs. */
static void ksu_emit_events(struct ksu_save *s, struct fsnotify_group *group,
			    const struct ksu_event_refs *refs, unsigned int nr, ksu_id_t id)
{
	struct fanotify_event *event;

	spin_lock(&group->notification_lock);
	list_for_each_entry(event, &group->notification_list, fse.list) {
		struct ksu_fanotify_event_rec rec = {};

		if (!nr--)
			break;
		rec.pid = refs->pid_id;
		rec.path = refs->path_id;
		ksu_describe_event(event, &rec);
		ksu_emit(s, fanotify_event, 0, id, &rec);
		refs++;
	}
	spin_unlock(&group->notification_lock);
}

void ksu_fanotify_save_events(struct ksu_save *s, struct fsnotify_group *group, ksu_id_t id)
{
	unsigned int nr = READ_ONCE(group->q_len);
	struct ksu_event_refs *refs = ksu_save_alloc(s, array_size(nr, sizeof(*refs)));
	bool asks;

	if (!refs)
		return;
	asks = ksu_get_event_refs(group, refs, nr);
	for (unsigned int i = 0; i < nr; i++) {
		if (!asks)
			ksu_save_event_refs(s, group, &refs[i]);
		path_put(&refs[i].path);
		put_pid(refs[i].pid);
		cond_resched();
	}
	if (asks) {
		ksu_refuse_as_passing(s);
		ksu_refuse(s, "a fanotify permission event has not been answered");
		return;
	}
	ksu_emit_events(s, group, refs, nr, id);
}

static bool ksu_has_dir(const struct ksu_fanotify_event_rec *rec)
{
	return rec->dir.len || rec->new_dir.len;
}

static const char *ksu_event_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_fanotify_event_rec *rec = ksu_rec(obj, fanotify_event);
	bool by_handle = ksu_rec(obj->parent, fanotify)->flags & FANOTIFY_FID_BITS;

	if (rec->mask & FAN_Q_OVERFLOW)
		return NULL;
	if (by_handle == !!rec->path)
		return "it does not suit its group";
	if (rec->mask & FAN_FS_ERROR && (rec->path || ksu_has_dir(rec)))
		return "an error has a name";
	if ((rec->object.len | rec->dir.len | rec->new_dir.len) % sizeof(u32))
		return "bad handle";
	if (!rec->new_dir.len != !*rec->new_name || (*rec->name && !rec->dir.len) ||
	    (rec->mask & FAN_RENAME && rec->dir.len && !*rec->name))
		return "its names do not match its directories";
	return NULL;
}

/* Returns the size of @fh, which must have room for @handle, or an external buffer that has. */
static unsigned int ksu_fill_handle(struct fanotify_fh *fh, u32 type,
				    const struct ksu_bytes *handle, unsigned int *hash)
{
	fh->type = type;
	fh->len = handle->len;
	memcpy(fanotify_fh_buf(fh), handle->data, handle->len);
	if (hash)
		*hash ^= fanotify_hash_fh(fh);
	return FANOTIFY_FH_HDR_LEN + handle->len;
}

static struct fanotify_event *ksu_new_fid_event(const struct ksu_fanotify_event_rec *rec,
						unsigned int *hash)
{
	struct fanotify_fid_event *event;

	event = kmem_cache_zalloc(fanotify_fid_event_cachep, GFP_KERNEL_ACCOUNT);
	if (!event)
		return NULL;
	if (rec->object.len > FANOTIFY_INLINE_FH_LEN) {
		char *buf = kmalloc(rec->object.len, GFP_KERNEL_ACCOUNT);

		if (!buf) {
			kmem_cache_free(fanotify_fid_event_cachep, event);
			return NULL;
		}
		*fanotify_fh_ext_buf_ptr(&event->object_fh) = buf;
		event->object_fh.flags = FANOTIFY_FH_FLAG_EXT_BUF;
	}
	event->fae.type = FANOTIFY_EVENT_TYPE_FID;
	ksu_fill_handle(&event->object_fh, rec->object_type, &rec->object, hash);
	return &event->fae;
}

static unsigned int ksu_hash_name(const struct qstr *name)
{
	return full_name_hash((void *)(unsigned long)name->len, name->name, name->len);
}

static struct fanotify_event *ksu_new_name_event(const struct ksu_fanotify_event_rec *rec,
						 unsigned int *hash)
{
	struct qstr new_name = QSTR_INIT(rec->new_name, strlen(rec->new_name));
	struct qstr name = QSTR_INIT(rec->name, strlen(rec->name));
	size_t size = 3 * FANOTIFY_FH_HDR_LEN + rec->dir.len + rec->new_dir.len + rec->object.len +
		      name.len + 1 + new_name.len + 1;
	struct fanotify_name_event *event = kzalloc(sizeof(*event) + size, GFP_KERNEL_ACCOUNT);
	struct fanotify_info *info;

	if (!event)
		return NULL;
	event->fae.type = FANOTIFY_EVENT_TYPE_FID_NAME;
	info = &event->info;
	if (rec->dir.len)
		info->dir_fh_totlen = ksu_fill_handle(fanotify_info_dir_fh(info), rec->dir_type,
						      &rec->dir, hash);
	if (rec->new_dir.len)
		info->dir2_fh_totlen = ksu_fill_handle(fanotify_info_dir2_fh(info),
						       rec->new_dir_type, &rec->new_dir, hash);
	if (rec->object.len)
		info->file_fh_totlen = ksu_fill_handle(fanotify_info_file_fh(info),
						       rec->object_type, &rec->object, hash);
	if (name.len) {
		fanotify_info_copy_name(info, &name);
		*hash ^= ksu_hash_name(&name);
	}
	if (new_name.len) {
		fanotify_info_copy_name2(info, &new_name);
		*hash ^= ksu_hash_name(&new_name);
	}
	return &event->fae;
}

static struct fanotify_event *ksu_new_error_event(struct fsnotify_group *group,
						  const struct ksu_fanotify_event_rec *rec)
{
	struct fanotify_error_event *event;

	if (ksu_fanotify_expect_errors(group))
		return NULL;
	/* Unlike mempool_alloc(), this fails if there is no memory. The pool takes it back. */
	event = kzalloc(sizeof(*event), GFP_KERNEL);
	if (!event)
		return NULL;
	event->fae.type = FANOTIFY_EVENT_TYPE_FS_ERROR;
	event->error = rec->error;
	event->err_count = rec->error_count;
	ksu_fill_handle(&event->object_fh, rec->object_type, &rec->object, NULL);
	return &event->fae;
}

static struct fanotify_event *ksu_new_handle_event(struct fsnotify_group *group,
						   const struct ksu_fanotify_event_rec *rec,
						   unsigned int *hash)
{
	__kernel_fsid_t fsid = { .val = { lower_32_bits(rec->fsid), upper_32_bits(rec->fsid) } };
	struct fanotify_event *event;

	*hash ^= fanotify_hash_fsid(&fsid);
	if (rec->mask & FAN_FS_ERROR)
		event = ksu_new_error_event(group, rec);
	else if (ksu_has_dir(rec))
		event = ksu_new_name_event(rec, hash);
	else
		event = ksu_new_fid_event(rec, hash);
	if (event)
		*fanotify_event_fsid(event) = fsid;
	return event;
}

/* An event whose file is gone becomes an overflow, which says that something is missing. */
static int ksu_event_link(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_fanotify_event_rec *rec = ksu_rec(obj, fanotify_event);
	struct fsnotify_group *group = obj->parent->live;
	struct pid *pid = ksu_restore_get(r, rec->pid);
	struct fanotify_event *event;
	const struct path *path;
	unsigned int hash;

	if (!group)
		return 0;
	path = ksu_restore_get_optional(r, rec->path) ? ksu_place_get(r, rec->path) : NULL;
	if (rec->mask & FAN_Q_OVERFLOW || (rec->path && !path)) {
		fsnotify_queue_overflow(group);
		return 0;
	}

	hash = hash_long((unsigned long)pid + !!(rec->mask & FAN_ONDIR), FANOTIFY_EVENT_HASH_BITS);
	event = path ? fanotify_alloc_path_event(path, &hash, GFP_KERNEL_ACCOUNT) :
		       ksu_new_handle_event(group, rec, &hash);
	if (!event)
		return -ENOMEM;
	fanotify_init_event(event, hash, rec->mask);
	event->pid = get_pid(pid);
	if (fsnotify_insert_event(group, &event->fse, NULL, fanotify_insert_event))
		fsnotify_destroy_event(group, &event->fse);
	return 0;
}

static const struct ksu_kind ksu_event_kind = {
	.validate	= ksu_event_validate,
	.link		= ksu_event_link,
};

ksu_register_kind(fanotify_event, ksu_event_kind);
