// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores fanotify groups, and which open files cause events for them.
 * fanotify_mark.c has the marks, and the tail of the kernel's fanotify.c the queued events.
 */

#include <linux/cred.h>
#include <linux/mount.h>
#include <ksu/compat/notify.h>
#include <ksu/engine/feature.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/fanotify.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/without_limit.h>
#include <ksu/schema/fs.h>
#include <ksu/schema/notify.h>

static ksu_id_t fanotify_save_file(struct ksu_save *s, struct file *file)
{
	struct fsnotify_group *group = file->private_data;
	struct ksu_fanotify_rec rec = {
		.flags = group->fanotify_data.flags & ~FANOTIFY_UNPRIV,
		.event_flags = group->fanotify_data.f_flags,
		.unprivileged = FAN_GROUP_FLAG(group, FANOTIFY_UNPRIV),
		.max_events = group->max_events,
	};
	ksu_id_t id = ksu_emit(s, fanotify, 0, 0, &rec);

	if (rec.flags & FAN_ENABLE_AUDIT)
		ksu_need(s, "fanotify_audit");
	if (rec.flags & FAN_REPORT_FD_ERROR)
		ksu_need(s, "fanotify_fd_error");
	if (ksu_refuse_shared(s, file, "the fanotify group"))
		return id;
	ksu_fanotify_save_events(s, group, id);
	ksu_fanotify_save_marks(s, group, id);
	return id;
}

/* Counts @group, and the marks that it will get, against the limits of the user of @cred. */
static int charge_group(struct fsnotify_group *group, const struct cred *cred)
{
	struct ucounts *ucounts = inc_ucount(cred->user_ns, cred->euid, UCOUNT_FANOTIFY_GROUPS);

	if (!ucounts)
		return -EMFILE;
	swap(group->fanotify_data.ucounts, ucounts);
	dec_ucount(ucounts, UCOUNT_FANOTIFY_GROUPS);
	return 0;
}

static struct file *new_group(const struct ksu_fanotify_rec *rec, const struct cred *cred)
{
	struct file *file = ksu_fanotify_new_file(rec->flags, rec->event_flags);
	struct fsnotify_group *group;
	int err;

	if (IS_ERR(file))
		return file;
	group = file->private_data;
	group->max_events = rec->max_events;
	if (rec->unprivileged)
		group->fanotify_data.flags |= FANOTIFY_UNPRIV;
	err = charge_group(group, cred);
	if (!err)
		return file;
	fput(file);
	return ERR_PTR(err);
}

static struct file *fanotify_open_file(struct ksu_restore *r, struct ksu_object *obj,
				       unsigned int flags, const struct cred *cred)
{
	struct file *file;

	if (obj->live)
		return ERR_PTR(ksu_restore_fail(r, -EINVAL, "fanotify %u has two files", obj->id));
	file = ksu_without_ucount_limit(UCOUNT_FANOTIFY_GROUPS,
					new_group(ksu_rec(obj, fanotify), cred));
	if (!IS_ERR(file))
		obj->live = file->private_data;
	return file;
}

/*
 * The files were opened before the marks were back, and newer kernels would therefore never
 * ask a listener about them.
 */
static void subject_to_permissions(struct ksu_restore *r)
{
	struct ksu_object *obj;

	if (!ksu_image_next(&r->image, NULL, KSU_TYPE_fanotify_mark))
		return;
	ksu_for_each_object(obj, &r->image, file) {
		struct file *file = obj->live;

		if ((file->f_mode & FMODE_FSNOTIFY_MASK) != FMODE_NONOTIFY_PERM ||
		    ksu_first_child(obj, quiet_file))
			continue;
		file->f_mode &= ~FMODE_FSNOTIFY_MASK;
		file_set_fsnotify_mode(file);
	}
}

static const struct ksu_kind fanotify_kind = {
	.stage		= KSU_STAGE_FILES,
	.owns_file	= ksu_is_fanotify,
	.save_file	= fanotify_save_file,
	.open_file	= fanotify_open_file,
	.commit_all	= subject_to_permissions,
	.independent_of	= KSU_TYPE_path,
};

ksu_register_kind(fanotify, fanotify_kind);

/* A listener that was asked about its own reading of such a file would wait for itself. */
void ksu_fanotify_save_quiet(struct ksu_save *s, struct file *file, ksu_id_t id)
{
	struct ksu_quiet_file_rec rec = { .only_permissions = ksu_escapes_permissions(file) };

	if ((!d_is_reg(file->f_path.dentry) && !d_is_dir(file->f_path.dentry)) ||
	    (file->f_path.mnt->mnt_flags & MNT_INTERNAL) || (file->f_mode & FMODE_PATH))
		return;
	if (rec.only_permissions)
		ksu_need(s, "fanotify_exempt_file");
	if (rec.only_permissions || FMODE_FSNOTIFY_NONE(file->f_mode))
		ksu_emit(s, quiet_file, 0, id, &rec);
}

static int quiet_file_link(struct ksu_restore *r, struct ksu_object *obj)
{
	struct file *file = obj->parent->live;

	file->f_mode &= ~FMODE_FSNOTIFY_MASK;
	file->f_mode |= ksu_rec(obj, quiet_file)->only_permissions ? FMODE_NONOTIFY_PERM :
								      FMODE_NONOTIFY;
	return 0;
}

static const struct ksu_kind quiet_file_kind = {
	.link = quiet_file_link,
};

ksu_register_kind(quiet_file, quiet_file_kind);
