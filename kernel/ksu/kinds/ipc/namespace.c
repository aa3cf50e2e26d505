// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores IPC namespaces with the whole system, and their sysctls. The objects in
 * a namespace are left to the kinds that carry those of the initial one.
 */

#include <linux/cred.h>
#include <linux/fs.h>
#include <linux/ipc.h>
#include <linux/ipc_namespace.h>
#include <linux/mount.h>
#include <linux/msg.h>
#include <linux/sched/task.h>
#include <ksu/kinds/ipc_ns.h>
#include <ksu/kinds/number.h>
#include <ksu/kinds/sandbox.h>
#include <ksu/kinds/without_limit.h>

#include "../../../../ipc/util.h"

static void refuse_next_id(struct ksu_save *s, struct ipc_namespace *ns, int ids, const char *type)
{
	if (READ_ONCE(ns->ids[ids].next_id) >= 0)
		ksu_refuse(s, "the IPC namespace %u has kernel.%s_next_id set", ns->ns.inum, type);
}

static void save_sysv(struct ksu_save *s, struct ipc_namespace *ns, ksu_id_t id)
{
	struct ksu_sysv_sysctls_rec rec = {
		.semmsl = ns->sem_ctls[0],
		.semmns = ns->sem_ctls[1],
		.semopm = ns->sem_ctls[2],
		.semmni = ns->sem_ctls[3],
		.msgmax = ns->msg_ctlmax,
		.msgmnb = ns->msg_ctlmnb,
		.msgmni = ns->msg_ctlmni,
		.shmmax = ns->shm_ctlmax,
		.shmall = ns->shm_ctlall,
		.shmmni = ns->shm_ctlmni,
		.shm_rmid_forced = ns->shm_rmid_forced,
	};

	refuse_next_id(s, ns, IPC_SEM_IDS, "sem");
	refuse_next_id(s, ns, IPC_MSG_IDS, "msg");
	refuse_next_id(s, ns, IPC_SHM_IDS, "shm");
	ksu_emit(s, sysv_sysctls, 0, id, &rec);
	ksu_sem_save_ns(s, ns);
	ksu_msg_save_ns(s, ns);
	ksu_shm_save_ns(s, ns);
}

static void restore_sysv_sysctls(struct ipc_namespace *ns, const struct ksu_sysv_sysctls_rec *rec)
{
	ns->sem_ctls[0] = rec->semmsl;
	ns->sem_ctls[1] = rec->semmns;
	ns->sem_ctls[2] = rec->semopm;
	ns->sem_ctls[3] = rec->semmni;
	ns->msg_ctlmax = rec->msgmax;
	ns->msg_ctlmnb = rec->msgmnb;
	ns->msg_ctlmni = rec->msgmni;
	ns->shm_ctlmax = rec->shmmax;
	ns->shm_ctlall = rec->shmall;
	ns->shm_ctlmni = rec->shmmni;
	ns->shm_rmid_forced = rec->shm_rmid_forced;
}

static void save_mqueue(struct ksu_save *s, struct ipc_namespace *ns, ksu_id_t id)
{
	struct ksu_mqueue_sysctls_rec rec = {
		.queues_max = ns->mq_queues_max,
		.msg_max = ns->mq_msg_max,
		.msgsize_max = ns->mq_msgsize_max,
		.msg_default = ns->mq_msg_default,
		.msgsize_default = ns->mq_msgsize_default,
	};

	ksu_emit(s, mqueue_sysctls, 0, id, &rec);
	ksu_mq_save_ns(s, ns);
}

static void restore_mqueue_sysctls(struct ipc_namespace *ns,
				   const struct ksu_mqueue_sysctls_rec *rec)
{
	ns->mq_queues_max = rec->queues_max;
	ns->mq_msg_max = rec->msg_max;
	ns->mq_msgsize_max = rec->msgsize_max;
	ns->mq_msg_default = rec->msg_default;
	ns->mq_msgsize_default = rec->msgsize_default;
}

/* The root belongs to whoever has created the namespace, and decides who may add a queue. */
static void describe_root(struct ksu_save *s, struct inode *root, struct ksu_ipc_ns_rec *rec)
{
	rec->number = ksu_private_fs_number_save(s, root->i_sb);
	rec->mode = root->i_mode & S_IALLUGO;
	rec->uid = from_kuid(&init_user_ns, root->i_uid);
	rec->gid = from_kgid(&init_user_ns, root->i_gid);
}

static bool restore_root(struct ksu_restore *r, struct inode *root,
			 const struct ksu_ipc_ns_rec *rec)
{
	root->i_mode = S_IFDIR | rec->mode;
	root->i_uid = make_kuid(&init_user_ns, rec->uid);
	root->i_gid = make_kgid(&init_user_ns, rec->gid);
	return ksu_fs_number_restore(r, rec->number, root->i_sb);
}

/* This runs once all tasks have been saved, since the semaphores refer to their undo lists. */
static void save_namespace(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct ipc_namespace *ns = live;
	struct ksu_ipc_ns_rec rec = {
		.owner = ksu_user_ns_save(s, ns->user_ns),
		.creator = from_kuid(&init_user_ns, ns->ucounts->uid),
	};

	ksu_ns_number_save(s, &ns->ns, id);
	if (IS_ENABLED(CONFIG_SYSVIPC))
		save_sysv(s, ns, id);
	if (IS_ENABLED(CONFIG_POSIX_MQUEUE)) {
		describe_root(s, d_inode(ns->mq_mnt->mnt_root), &rec);
		save_mqueue(s, ns, id);
	}
	ksu_emit(s, ipc_ns, id, 0, &rec);
}

static void put_namespace(struct ksu_save *s, void *ns, ksu_id_t id)
{
	put_ipc_ns(ns);
}

void __ksu_ipc_ns_save_for(struct ksu_save *s, struct ipc_namespace *ns, ksu_id_t id)
{
	struct ksu_in_ipc_ns_rec rec;

	if (!s->whole_system) {
		ksu_refuse(s, "an IPC namespace cannot be carried");
		return;
	}
	if (ksu_save_once(s, ipc_ns, ns, &rec.ns) &&
	    !ksu_save_on_undo(s, put_namespace, get_ipc_ns(ns), 0))
		ksu_save_later(s, save_namespace, ns, rec.ns);
	ksu_emit(s, in_ipc_ns, 0, id, &rec);
}

static void ipc_ns_save_task(struct ksu_save *s, struct task_struct *task, ksu_id_t id)
{
	ksu_ipc_ns_save_for(s, task->nsproxy->ipc_ns, id);
}

static void *ipc_ns_create(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_ipc_ns_rec *rec = ksu_rec(obj, ipc_ns);
	struct user_namespace *owner = ksu_user_ns_get(r, rec->owner);
	struct ipc_namespace *ns;

	if (IS_ERR(owner))
		return owner;
	if (!r->whole_system)
		return ERR_PTR(-EINVAL);
	ns = ksu_create_ns_as(rec->creator, UCOUNT_IPC_NAMESPACES,
			      copy_ipcs(CLONE_NEWIPC, owner, &init_ipc_ns));
	if (IS_ERR(ns))
		return ns;

	ksu_ns_number_restore(obj, &ns->ns);
	if (!IS_ENABLED(CONFIG_POSIX_MQUEUE) || restore_root(r, d_inode(ns->mq_mnt->mnt_root), rec))
		return ns;
	put_ipc_ns(ns);
	return ERR_PTR(-EXDEV);
}

int ksu_ipc_ns_install(struct ksu_restore *r, const struct ksu_object *obj)
{
	struct ipc_namespace *ns = ksu_ipc_ns_of(r, obj);
	int err;

	if (ns == current->nsproxy->ipc_ns)
		return 0;
	err = PTR_ERR_OR_ZERO(ns) ?: ksu_unshare_nsproxy();
	if (err)
		return err;

	get_ipc_ns(ns);
	task_lock(current);
	swap(current->nsproxy->ipc_ns, ns);
	task_unlock(current);
	put_ipc_ns(ns);
	return 0;
}

/* The sysctls are set last, because a namespace may already have more than they allow. */
static void ipc_ns_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_object *sysv = ksu_first_child(obj, sysv_sysctls);
	const struct ksu_object *mqueue = ksu_first_child(obj, mqueue_sysctls);

	if (sysv)
		restore_sysv_sysctls(obj->live, ksu_rec(sysv, sysv_sysctls));
	if (mqueue)
		restore_mqueue_sysctls(obj->live, ksu_rec(mqueue, mqueue_sysctls));
}

/* An object holds no reference to its namespace, which must therefore outlast every put. */
static void ipc_ns_cleanup(struct ksu_restore *r)
{
	struct ksu_object *obj;

	ksu_for_each_object(obj, &r->image, ipc_ns)
		if (obj->live)
			put_ipc_ns(obj->live);
}

static const struct ksu_kind ipc_ns_kind = {
	.stage		= KSU_STAGE_TASKS,
	.save_task	= ipc_ns_save_task,
	.create		= ipc_ns_create,
	.commit		= ipc_ns_commit,
	.cleanup	= ipc_ns_cleanup,
	.outlives_users	= true,
};

ksu_register_kind(ipc_ns, ipc_ns_kind);
