// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the AppArmor labels of credentials, files and tasks. A label is
 * saved by its name, and the new boot's user space must load the policy.
 *
 * Credentials get their labels last, once every file is open. So the restore does not
 * have to pass the profile's check again, which could fail: a file may have had
 * another name when the task opened it.
 */

#include <linux/fs.h>
#include <linux/net.h>
#include <ksu/kinds/sandbox.h>
#include <ksu/schema/sandbox.h>

#include "include/apparmor.h"
#include "include/cred.h"
#include "include/file.h"
#include "include/net.h"
#include "include/policy.h"
#include <ksu/kinds/task_parts.h>

size_t ksu_apparmor_cred_blob(size_t *offset)
{
	*offset = apparmor_initialized ? apparmor_blob_sizes.lbs_cred : 0;
	return apparmor_initialized ? sizeof(struct aa_label *) : 0;
}

static struct aa_label *no_confinement(void)
{
	return &root_ns->unconfined->label;
}

static struct aa_label *find_label(const char *name)
{
	return aa_label_parse(no_confinement(), name, GFP_KERNEL, true, false);
}

/*
 * Returns whether @name leads back to @label. The "//null-" profiles that complain
 * mode creates do not count, because no policy will load them in the new boot.
 */
static bool can_be_found(struct aa_label *label, const char *name)
{
	struct aa_label *found = find_label(name);

	if (IS_ERR(found))
		return false;
	aa_put_label(found);
	return found == label && !strstr(name, "//null-");
}

static bool is_enforced(struct aa_label *label)
{
	struct aa_profile *profile;
	struct label_it i;

	label_for_each(i, label, profile)
		if (profile != profile->ns->unconfined &&
		    (COMPLAIN_MODE(profile) || profile_unconfined(profile)))
			return false;
	return true;
}

static void emit_label(struct ksu_save *s, struct aa_label *label, ksu_id_t id)
{
	struct ksu_apparmor_label_rec rec = { .enforced = is_enforced(label) };
	char *name = NULL;
	int len = aa_label_asxprint(&name, root_ns, label, FLAG_VIEW_SUBNS, GFP_KERNEL);

	if (ksu_refuse_error(s, len, "get the name of its AppArmor profile") < 0)
		return;
	if (!can_be_found(label, name))
		ksu_refuse(s, "the AppArmor profile %s cannot be carried", name);
	rec.name = name;
	ksu_emit(s, apparmor_label, id, 0, &rec);
	kfree(name);
}

static void drop_label(struct ksu_save *s, void *label, ksu_id_t id)
{
	aa_put_label(label);
}

/* Returns the id, or 0 for NULL. If a profile has been replaced, this saves the new one. */
static ksu_id_t save_label(struct ksu_save *s, struct aa_label *label)
{
	ksu_id_t id = 0;

		/* This label has no namespace, and so no name by which it could be found again. */
	if (label && label == kernel_t) {
		ksu_refuse(s, "AppArmor's label for the kernel's own sockets cannot be carried");
		return 0;
	}
	label = aa_get_newest_label(label);
	if (label && ksu_save_once(s, apparmor_label, label, &id) &&
	    !ksu_save_on_undo(s, drop_label, aa_get_label(label), id))
		emit_label(s, label, id);
	aa_put_label(label);
	return id;
}

/*
 * Like save_label(), but also returns 0 for the unconfined label. Unconfined tasks
 * can then be carried to a kernel without AppArmor.
 */
static ksu_id_t save_confinement(struct ksu_save *s, struct aa_label *label)
{
	ksu_id_t id;

	label = aa_get_newest_label(label);
	id = label == no_confinement() ? 0 : save_label(s, label);
	aa_put_label(label);
	return id;
}

static void *label_create(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_apparmor_label_rec *rec = ksu_rec(obj, apparmor_label);
	struct aa_label *label = apparmor_initialized ? find_label(rec->name) : ERR_PTR(-ENOENT);

	if (label == ERR_PTR(-ENOENT))
		ksu_restore_fail(r, -ENOENT, "the AppArmor profile %s is not loaded", rec->name);
	if (IS_ERR(label) || !rec->enforced || is_enforced(label))
		return label;

	aa_put_label(label);
	return ERR_PTR(ksu_restore_fail(r, -EACCES, "the AppArmor profile %s is no longer enforced",
					rec->name));
}

static void label_put(struct ksu_restore *r, struct ksu_object *obj)
{
	aa_put_label(obj->live);
}

static const struct ksu_kind label_kind = {
	.create		= label_create,
	.put		= label_put,
	.is_common	= ksu_always_common,
};

ksu_register_kind(apparmor_label, label_kind);

/* This is for &ksu_kind.link. All labels exist by then, so ksu_restore_get() cannot fail. */
static void set_label(struct ksu_restore *r, struct aa_label **field, ksu_id_t id)
{
	if (id)
		aa_put_label(xchg(field, aa_get_label(ksu_restore_get(r, id))));
}

void ksu_apparmor_save_cred(struct ksu_save *s, const struct cred *cred, ksu_id_t id)
{
	struct ksu_apparmor_cred_rec rec = {
		.label = apparmor_initialized ? save_confinement(s, cred_label(cred)) : 0,
	};

	if (rec.label)
		ksu_emit(s, apparmor_cred, 0, id, &rec);
}

static int cred_link(struct ksu_restore *r, struct ksu_object *obj)
{
	struct cred *cred = obj->parent->live;

	set_label(r, cred->security + apparmor_blob_sizes.lbs_cred,
		  ksu_rec(obj, apparmor_cred)->label);
	return 0;
}

static const struct ksu_kind cred_kind = {
	.link = cred_link,
};

ksu_register_kind(apparmor_cred, cred_kind);

static struct aa_sk_ctx *socket_ctx(struct file *file)
{
	struct socket *sock = sock_from_file(file);

	return sock && sock->sk ? aa_sock(sock->sk) : NULL;
}

void ksu_apparmor_save_file(struct ksu_save *s, struct file *file, ksu_id_t id)
{
	struct ksu_apparmor_file_rec rec = {};
	struct aa_label *label;

	if (!apparmor_initialized)
		return;

	label = aa_get_label_rcu(&file_ctx(file)->label);
	rec.label = save_confinement(s, label);
	aa_put_label(label);
	rec.granted = !(aa_map_file_to_perms(file) & ~file_ctx(file)->allow);
	if (socket_ctx(file))
		rec.socket_label = save_confinement(s, socket_ctx(file)->label);
	if (rec.label || rec.socket_label)
		ksu_emit(s, apparmor_file, 0, id, &rec);
}

/*
 * The restore has opened the file unconfined, and AppArmor never checks the use of
 * such a file. So the file must get its old label back.
 */
static int file_link(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_apparmor_file_rec *rec = ksu_rec(obj, apparmor_file);
	struct file *file = obj->parent->live;

	if (rec->label) {
		set_label(r, (__force struct aa_label **)&file_ctx(file)->label, rec->label);
		file_ctx(file)->allow = rec->granted ? aa_map_file_to_perms(file) : 0;
	}
	if (rec->socket_label && socket_ctx(file))
		set_label(r, &socket_ctx(file)->label, rec->socket_label);
	return 0;
}

static const struct ksu_kind file_kind = {
	.link = file_link,
};

ksu_register_kind(apparmor_file, file_kind);

static void task_save(struct ksu_save *s, struct task_struct *task, ksu_id_t id)
{
	struct ksu_apparmor_task_rec rec;

	if (!apparmor_initialized)
		return;

	rec.on_exec = save_label(s, task_ctx(task)->onexec);
	rec.before_hat = save_label(s, task_ctx(task)->previous);
	rec.at_no_new_privs = save_label(s, task_ctx(task)->nnp);
	rec.token = task_ctx(task)->token;
	if (rec.on_exec || rec.before_hat || rec.at_no_new_privs)
		ksu_emit(s, apparmor_task, 0, id, &rec);
}

static int task_link(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_apparmor_task_rec *rec = ksu_rec(obj, apparmor_task);
	struct aa_task_ctx *ctx;

	if (!apparmor_initialized)
		return -EOPNOTSUPP;

	ctx = task_ctx(ksu_owner(obj));
	set_label(r, &ctx->onexec, rec->on_exec);
	set_label(r, &ctx->previous, rec->before_hat);
	set_label(r, &ctx->nnp, rec->at_no_new_privs);
	ctx->token = rec->token;
	return 0;
}

static const struct ksu_kind task_kind = {
	.stage		= KSU_STAGE_TASKS,
	.save_task	= task_save,
	.link		= task_link,
};

ksu_register_kind(apparmor_task, task_kind);
