// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores System V message queues.
 *
 * From msg.c this needs struct msg_queue throughout, and newque(), freeque() and
 * msg_rcu_free().
 */

#include <ksu/kinds/ipc.h>
#include <ksu/kinds/task.h>
#include <ksu/kinds/without_limit.h>

/*
 * The waiting image, if it has queues. This is static because ksu_msg_make_all() is an
 * initcall, and gets no struct ksu_restore. It has no lock, as only the initcall reads it,
 * and no other task can write it before user space runs.
 */
static const struct ksu_image *ksu_msg_image;

static void ksu_msg_save_messages(struct ksu_save *s, struct msg_queue *msq, ksu_id_t id)
{
	unsigned long bytes = READ_ONCE(msq->q_cbytes), count = READ_ONCE(msq->q_qnum);
	struct msg_msg *msg;

	if (ksu_messages_reserve(s, bytes, count))
		return;
	spin_lock(&msq->q_perm.lock);
	/* The queue can have grown only in a dry run, where other processes are not frozen. */
	if (msq->q_cbytes <= bytes && msq->q_qnum <= count)
		list_for_each_entry(msg, &msq->q_messages, m_list)
			ksu_message_save(s, msg, id);
	spin_unlock(&msq->q_perm.lock);
}

static ksu_id_t ksu_msg_save(struct ksu_save *s, struct kern_ipc_perm *perm)
{
	struct msg_queue *msq = container_of(perm, struct msg_queue, q_perm);
	struct ksu_msg_queue_rec rec = {
		.max_bytes = msq->q_qbytes,
		.stime = msq->q_stime,
		.rtime = msq->q_rtime,
		.ctime = msq->q_ctime,
	};
	struct pid *sender, *receiver;
	ksu_id_t id;

	ipc_lock_object(perm);
	sender = get_pid(msq->q_lspid);
	receiver = get_pid(msq->q_lrpid);
	ipc_unlock_object(perm);
	rec.sender = ksu_pid_save(s, sender);
	rec.receiver = ksu_pid_save(s, receiver);
	put_pid(receiver);
	put_pid(sender);

	id = ksu_emit(s, msg_queue, 0, 0, &rec);
	ksu_msg_save_messages(s, msq, id);
	return id;
}

void ksu_msg_save_ns(struct ksu_save *s, struct ipc_namespace *ns)
{
	ksu_ipc_save_all(s, ns, &msg_ids(ns), ksu_msg_save);
}

static void ksu_msg_save_all(struct ksu_save *s)
{
	ksu_msg_save_ns(s, &init_ipc_ns);
}

static const char *ksu_msg_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	struct ksu_object *child;

	ksu_for_each_child(child, obj, ipc_message)
		if (ksu_rec(child, ipc_message)->type < 1 ||
		    ksu_rec(child, ipc_message)->data.len > INT_MAX)
			return "a System V message has an impossible type or size";
	return ksu_ipc_perm(obj) ? NULL : "a System V message queue has no id";
}

static int ksu_msg_reserve(struct ksu_restore *r, struct ksu_object *obj)
{
	ksu_msg_image = &r->image;
	return 0;
}

/* Ignores kernel.msgmni, which the new boot's user space has not raised yet. */
static int ksu_msg_new(struct ipc_namespace *ns, key_t key, const struct ksu_object *obj)
{
	struct ipc_params params = { .key = key };

	lockdep_assert_held_write(&msg_ids(ns).rwsem);

	return ksu_without_limit(ns->msg_ctlmni, INT_MAX, newque(ns, &params));
}

static bool ksu_msg_fill(struct ipc_namespace *ns, struct msg_queue *msq,
			 const struct ksu_object *obj)
{
	const struct ksu_msg_queue_rec *rec = ksu_rec(obj, msg_queue);
	struct ksu_object *child;

	msq->q_qbytes = rec->max_bytes;
	msq->q_stime = rec->stime;
	msq->q_rtime = rec->rtime;
	msq->q_ctime = rec->ctime;
	ksu_for_each_child(child, obj, ipc_message) {
		struct msg_msg *msg = ksu_message_restore(child);

		if (!msg)
			return false;
		list_add_tail(&msg->m_list, &msq->q_messages);
		msq->q_cbytes += msg->m_ts;
		msq->q_qnum++;
		percpu_counter_add_local(&ns->percpu_msg_bytes, msg->m_ts);
		percpu_counter_add_local(&ns->percpu_msg_hdrs, 1);
	}
	return true;
}

/*
 * Drops the restore's reference, and removes the queue if @remove is set. A process of the
 * new boot may have removed it already.
 */
static void ksu_msg_release(struct ipc_namespace *ns, struct msg_queue *msq, bool remove)
{
	guard(rwsem_write)(&msg_ids(ns).rwsem);
	if (remove && ipc_valid_object(&msq->q_perm)) {
		rcu_read_lock();
		ipc_lock_object(&msq->q_perm);
		freeque(ns, &msq->q_perm);
	}
	ipc_rcu_putref(&msq->q_perm, msg_rcu_free);
}

/* ksu_msg_link() reports a failure. */
static void ksu_msg_make(struct ipc_namespace *ns, struct ksu_object *obj)
{
	struct kern_ipc_perm *perm = ksu_ipc_make(ns, &msg_ids(ns), obj, ksu_msg_new);
	struct msg_queue *msq = container_of(perm, struct msg_queue, q_perm);

	if (perm && ksu_msg_fill(ns, msq, obj))
		obj->live = msq;
	else if (perm)
		ksu_msg_release(ns, msq, true);
}

/* Creates the queues of the initial namespace before user space can take their ids. */
static int __init ksu_msg_make_all(void)
{
	struct ksu_object *obj;

	if (!ksu_msg_image)
		return 0;
	ksu_for_each_object(obj, ksu_msg_image, msg_queue)
		if (ksu_in_init_ipc_ns(obj))
			ksu_msg_make(&init_ipc_ns, obj);
	return 0;
}
late_initcall(ksu_msg_make_all);

static int ksu_msg_link(struct ksu_restore *r, struct ksu_object *obj)
{
	struct pid *sender = ksu_restore_get(r, ksu_rec(obj, msg_queue)->sender);
	struct pid *receiver = ksu_restore_get(r, ksu_rec(obj, msg_queue)->receiver);
	struct ipc_namespace *ns = ksu_ipc_ns_of(r, obj);
	struct msg_queue *msq;

	if (IS_ERR(ns))
		return PTR_ERR(ns);
	if (!ksu_in_init_ipc_ns(obj))
		ksu_msg_make(ns, obj);
	msq = obj->live;
	if (!msq)
		return ksu_restore_fail(r, -ENOSPC, "cannot make message queue %u again",
					ksu_ipc_perm(obj)->id);

	ipc_lock_object(&msq->q_perm);
	if (ipc_valid_object(&msq->q_perm)) {
		ipc_update_pid(&msq->q_lspid, msq->q_lspid ?: sender);
		ipc_update_pid(&msq->q_lrpid, msq->q_lrpid ?: receiver);
	}
	ipc_unlock_object(&msq->q_perm);
	return 0;
}

static void ksu_msg_put(struct ksu_restore *r, struct ksu_object *obj)
{
	ksu_msg_image = NULL;
	if (obj->live)
		ksu_msg_release(ksu_ipc_ns_of(r, obj), obj->live, !r->committed);
}

static const struct ksu_kind ksu_msg_kind = {
	.stage		= KSU_STAGE_FILES,
	.save_all	= ksu_msg_save_all,
	.validate	= ksu_msg_validate,
	.reserve	= ksu_msg_reserve,
	.link		= ksu_msg_link,
	.put		= ksu_msg_put,
};

ksu_register_kind(msg_queue, ksu_msg_kind);
