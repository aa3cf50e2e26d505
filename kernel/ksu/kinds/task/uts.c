// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores UTS namespaces. Only the hostname and the domain name are
 * carried. The other names describe the kernel, and so come from the new one.
 */

#include <linux/user_namespace.h>
#include <linux/utsname.h>
#include <ksu/kinds/number.h>
#include <ksu/kinds/sandbox.h>
#include <ksu/kinds/task_parts.h>
#include <ksu/kinds/without_limit.h>
#include <ksu/schema/sandbox.h>

ksu_id_t ksu_uts_ns_save(struct ksu_save *s, struct uts_namespace *ns)
{
	struct ksu_uts_ns_rec rec = {
		.creator = from_kuid(&init_user_ns, ns->ucounts->uid),
		.hostname = ns->name.nodename,
		.domainname = ns->name.domainname,
	};
	ksu_id_t id;

	if (!ksu_save_once(s, uts_ns, ns, &id))
		return id;

	rec.owner = ksu_user_ns_save(s, ns->user_ns);
	ksu_ns_number_save(s, &ns->ns, id);
	down_read(&uts_sem);
	ksu_emit(s, uts_ns, id, 0, &rec);
	up_read(&uts_sem);
	return id;
}

static void *uts_create(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_uts_ns_rec *rec = ksu_rec(obj, uts_ns);
	struct user_namespace *owner = ksu_user_ns_get(r, rec->owner);
	struct uts_namespace *ns;

	if (IS_ERR(owner))
		return owner;
	ns = ksu_create_ns_as(rec->creator, UCOUNT_UTS_NAMESPACES,
			      copy_utsname(CLONE_NEWUTS, owner, &init_uts_ns));
	if (IS_ERR(ns))
		return ns;

	ksu_ns_number_restore(obj, &ns->ns);
	strscpy_pad(ns->name.nodename, rec->hostname, sizeof(ns->name.nodename));
	strscpy_pad(ns->name.domainname, rec->domainname, sizeof(ns->name.domainname));
	return ns;
}

static void uts_put(struct ksu_restore *r, struct ksu_object *obj)
{
	if (obj->live)
		put_uts_ns(obj->live);
}

static const struct ksu_kind uts_kind = {
	.create		= uts_create,
	.put		= uts_put,
	.outlives_users	= true,
};

ksu_register_kind(uts_ns, uts_kind);
