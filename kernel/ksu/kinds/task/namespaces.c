// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores which namespaces a task is in. Its user namespace is carried
 * with its credentials, and its mount namespace with its root directory.
 */

#include <linux/nsproxy.h>
#include <linux/pid_namespace.h>
#include <linux/sched/task.h>
#include <linux/user_namespace.h>
#include <linux/utsname.h>
#include <ksu/kinds/sandbox.h>
#include <ksu/kinds/task_parts.h>
#include <ksu/schema/sandbox.h>

bool ksu_in_initial_namespaces(void)
{
	/* That for the children is the task's own pid namespace, or lies below it. */
	return current_user_ns() == &init_user_ns &&
	       current->nsproxy->pid_ns_for_children == &init_pid_ns &&
	       current->nsproxy->time_ns == init_nsproxy.time_ns &&
	       current->nsproxy->time_ns_for_children == init_nsproxy.time_ns &&
	       current->nsproxy->cgroup_ns == init_nsproxy.cgroup_ns &&
	       current->nsproxy->ipc_ns == init_nsproxy.ipc_ns &&
	       current->nsproxy->mnt_ns == init_nsproxy.mnt_ns &&
	       current->nsproxy->net_ns == init_nsproxy.net_ns &&
	       current->nsproxy->uts_ns == &init_uts_ns;
}

ksu_id_t ksu_user_ns_save(struct ksu_save *s, struct user_namespace *ns)
{
	return IS_ENABLED(CONFIG_USER_NS) && ns != &init_user_ns ? __ksu_user_ns_save(s, ns) : 0;
}

struct user_namespace *ksu_user_ns_get(struct ksu_restore *r, ksu_id_t id)
{
	if (!id)
		return &init_user_ns;
	return ksu_restore_get(r, id) ?: ERR_PTR(-EOPNOTSUPP);
}

void ksu_user_ns_save_for(struct ksu_save *s, struct user_namespace *ns, ksu_id_t id)
{
	struct ksu_in_user_ns_rec rec = { .ns = ksu_user_ns_save(s, ns) };

	if (rec.ns)
		ksu_emit(s, in_user_ns, 0, id, &rec);
}

struct user_namespace *ksu_user_ns_of(struct ksu_restore *r, struct ksu_object *obj)
{
	struct ksu_object *in = ksu_first_child(obj, in_user_ns);

	return ksu_user_ns_get(r, in ? ksu_rec(in, in_user_ns)->ns : 0);
}

const struct cred *ksu_act_as(u32 uid, u32 gid)
{
	struct cred *cred = prepare_creds();
	const struct cred *own;

	if (!cred)
		return NULL;
	cred->euid = make_kuid(&init_user_ns, uid);
	cred->fsuid = cred->euid;
	cred->fsgid = make_kgid(&init_user_ns, gid);
	own = override_creds(cred);
	put_cred(cred);
	return own;
}

static void namespaces_save(struct ksu_save *s, struct task_struct *task, ksu_id_t id)
{
	struct ksu_namespaces_rec rec;

	if (IS_ENABLED(CONFIG_UTS_NS) && task->nsproxy->uts_ns != &init_uts_ns) {
		rec.uts = ksu_uts_ns_save(s, task->nsproxy->uts_ns);
		ksu_emit(s, namespaces, 0, id, &rec);
	}
}

int ksu_namespaces_install(struct ksu_restore *r, struct ksu_object *obj)
{
	struct ksu_object *own = ksu_first_child(obj, namespaces);
	struct uts_namespace *uts;
	int err;

	if (!own || !ksu_rec(own, namespaces)->uts)
		return 0;

	uts = ksu_restore_get(r, ksu_rec(own, namespaces)->uts) ?: ERR_PTR(-EOPNOTSUPP);
	err = PTR_ERR_OR_ZERO(uts) ?: ksu_unshare_nsproxy();
	if (err)
		return err;

	get_uts_ns(uts);
	task_lock(current);
	swap(current->nsproxy->uts_ns, uts);
	task_unlock(current);
	put_uts_ns(uts);
	return 0;
}

static const struct ksu_kind namespaces_kind = {
	.stage		= KSU_STAGE_TASKS,
	.save_task	= namespaces_save,
};

ksu_register_kind(namespaces, namespaces_kind);
