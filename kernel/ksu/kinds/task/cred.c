// SPDX-License-Identifier: GPL-2.0
/* Saves and restores credentials: those of tasks, of opened files and of queued messages. */

#include <linux/init_task.h>
#include <linux/sched/user.h>
#include <linux/user_namespace.h>
#include <ksu/compat/task.h>
#include <ksu/kinds/sandbox.h>
#include <ksu/kinds/task_parts.h>

static void save_groups(struct ksu_save *s, const struct group_info *groups,
			struct ksu_blob *blob)
{
	int i;

	for (i = 0; i < groups->ngroups; i++) {
		__le32 gid = cpu_to_le32(from_kgid(&init_user_ns, groups->gid[i]));

		ksu_blob_append(s, blob, &gid, sizeof(gid));
	}
}

static void save_cred(struct ksu_save *s, const struct cred *cred, ksu_id_t id)
{
	struct ksu_cred_rec rec = {
		.uid = from_kuid(&init_user_ns, cred->uid),
		.euid = from_kuid(&init_user_ns, cred->euid),
		.suid = from_kuid(&init_user_ns, cred->suid),
		.fsuid = from_kuid(&init_user_ns, cred->fsuid),
		.gid = from_kgid(&init_user_ns, cred->gid),
		.egid = from_kgid(&init_user_ns, cred->egid),
		.sgid = from_kgid(&init_user_ns, cred->sgid),
		.fsgid = from_kgid(&init_user_ns, cred->fsgid),
		.securebits = cred->securebits,
		.cap_inheritable = ksu_caps_to_mask(cred->cap_inheritable),
		.cap_permitted = ksu_caps_to_mask(cred->cap_permitted),
		.cap_effective = ksu_caps_to_mask(cred->cap_effective),
		.cap_bounding = ksu_caps_to_mask(cred->cap_bset),
		.cap_ambient = ksu_caps_to_mask(cred->cap_ambient),
	};

	save_groups(s, cred->group_info, &rec.groups);
	ksu_emit(s, cred, id, 0, &rec);
	ksu_user_ns_save_for(s, cred->user_ns, id);
	if (IS_ENABLED(CONFIG_SECURITY_APPARMOR))
		ksu_apparmor_save_cred(s, cred, id);
	if (IS_ENABLED(CONFIG_KEYS))
		ksu_keyrings_save(s, cred, id);
}

static void drop_cred(struct ksu_save *s, void *cred, ksu_id_t id)
{
	put_cred(cred);
}

ksu_id_t ksu_cred_save(struct ksu_save *s, const struct cred *cred)
{
	ksu_id_t id = 0;

	if (!cred || !ksu_save_once(s, cred, cred, &id))
		return id;

	/* Hold a reference, so that no other credentials get this address, and with it this id. */
	ksu_save_on_undo(s, drop_cred, (void *)get_cred(cred), id);
	if (!ksu_cred_is_unlabelled(cred))
		ksu_refuse(s, "confinement by a security module (Landlock, SELinux, Smack, TOMOYO) cannot be carried");
	save_cred(s, cred, id);
	return id;
}

static const char *cred_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_cred_rec *rec = ksu_rec(obj, cred);
	u32 ids[] = { rec->uid, rec->euid, rec->suid, rec->fsuid,
		      rec->gid, rec->egid, rec->sgid, rec->fsgid };
	int i;

	for (i = 0; i < ARRAY_SIZE(ids); i++)
		if (ids[i] == U32_MAX)
			return "a user or group id is invalid";
	if (rec->groups.len % sizeof(__le32) || rec->groups.len / sizeof(__le32) > NGROUPS_MAX)
		return "its list of groups is invalid";
	if (rec->cap_ambient & ~(rec->cap_permitted & rec->cap_inheritable))
		return "it has ambient capabilities that it could not have";
	return NULL;
}

static int restore_groups(struct cred *cred, const struct ksu_blob *blob)
{
	struct group_info *groups = groups_alloc(blob->len / sizeof(__le32));
	const __le32 *gids = blob->data;
	int i;

	if (!groups)
		return -ENOMEM;

	for (i = 0; i < groups->ngroups; i++)
		groups->gid[i] = make_kgid(&init_user_ns, le32_to_cpu(gids[i]));
	groups_sort(groups);
	set_groups(cred, groups);
	put_group_info(groups);
	return 0;
}

static int restore_user_ns(struct cred *cred, struct user_namespace *ns)
{
	if (IS_ERR(ns))
		return PTR_ERR(ns);
	put_user_ns(cred->user_ns);
	cred->user_ns = get_user_ns(ns);
	return 0;
}

/* @cred must have its user namespace already, because set_cred_ucounts() uses it. */
static int restore_ids(struct cred *cred, const struct ksu_cred_rec *rec)
{
	struct user_struct *user;

	cred->uid = make_kuid(&init_user_ns, rec->uid);
	cred->euid = make_kuid(&init_user_ns, rec->euid);
	cred->suid = make_kuid(&init_user_ns, rec->suid);
	cred->fsuid = make_kuid(&init_user_ns, rec->fsuid);
	cred->gid = make_kgid(&init_user_ns, rec->gid);
	cred->egid = make_kgid(&init_user_ns, rec->egid);
	cred->sgid = make_kgid(&init_user_ns, rec->sgid);
	cred->fsgid = make_kgid(&init_user_ns, rec->fsgid);

	user = alloc_uid(cred->uid);
	if (!user)
		return -ENOMEM;
	free_uid(cred->user);
	cred->user = user;
	return set_cred_ucounts(cred);
}

static void restore_capabilities(struct cred *cred, const struct ksu_cred_rec *rec)
{
	cred->securebits = rec->securebits;
	cred->cap_inheritable = ksu_caps_from_mask(rec->cap_inheritable);
	cred->cap_permitted = ksu_caps_from_mask(rec->cap_permitted);
	cred->cap_effective = ksu_caps_from_mask(rec->cap_effective);
	cred->cap_bset = ksu_caps_from_mask(rec->cap_bounding);
	cred->cap_ambient = ksu_caps_from_mask(rec->cap_ambient);
}

static void *cred_create(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_cred_rec *rec = ksu_rec(obj, cred);
	struct cred *cred = prepare_kernel_cred(&init_task);
	int err;

	if (!cred)
		return ERR_PTR(-ENOMEM);

	restore_capabilities(cred, rec);
	err = restore_user_ns(cred, ksu_user_ns_of(r, obj));
	if (!err)
		err = restore_ids(cred, rec);
	if (!err)
		err = restore_groups(cred, &rec->groups);
	if (!err && IS_ENABLED(CONFIG_KEYS))
		err = ksu_keyrings_restore(r, obj, cred);
	if (err) {
		put_cred(cred);
		return ERR_PTR(err);
	}
	return cred;
}

int ksu_cred_install(struct ksu_restore *r, struct ksu_object *obj)
{
	struct cred *cred = ksu_restore_get(r, ksu_rec(obj, task)->cred);

	return IS_ERR(cred) ? PTR_ERR(cred) : commit_creds(get_new_cred(cred));
}

static void cred_put(struct ksu_restore *r, struct ksu_object *obj)
{
	put_cred(obj->live);
}

static const struct ksu_kind cred_kind = {
	.validate	= cred_validate,
	.create		= cred_create,
	.put		= cred_put,
	.is_common	= ksu_always_common,
};

ksu_register_kind(cred, cred_kind);
