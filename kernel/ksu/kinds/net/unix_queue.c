// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the receive queue of a Unix socket. That holds messages, with
 * their senders and the files that they pass, or a listener's connections that wait
 * for accept().
 */

#include <linux/file.h>
#include <linux/sched/user.h>
#include <net/scm.h>
#include <net/tcp_states.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/task.h>
#include <ksu/kinds/unix.h>

static void put_file(struct ksu_save *s, void *file, ksu_id_t id)
{
	fput(file);
}

static void save_passed_file(struct ksu_save *s, void *file, ksu_id_t message)
{
	struct ksu_unix_passed_file_rec rec = { .file = ksu_file_save(s, file) };

	ksu_emit(s, unix_passed_file, 0, message, &rec);
}

/*
 * The files are saved later, when the socket's iolock is no longer held. Their locks
 * must be taken before that one, as a pipe's is in splice().
 */
static void save_files(struct ksu_save *s, const struct scm_fp_list *files, ksu_id_t id)
{
	for (int i = 0; i < files->count; i++)
		if (!ksu_save_on_undo(s, put_file, get_file(files->fp[i]), 0))
			ksu_save_later(s, save_passed_file, files->fp[i], id);
}

static void save_message(struct ksu_save *s, struct sock *sk, struct sk_buff *skb,
			 ksu_id_t endpoint)
{
	const struct unix_skb_parms *parms = &UNIXCB(skb);
	struct sk_buff **urgent = ksu_unix_urgent(sk);
	struct ksu_unix_message_rec rec = {
		.sender = ksu_unix_save_sender(s, skb->sk, sk),
		.pid = ksu_pid_save(s, parms->pid),
		.uid = from_kuid(&init_user_ns, parms->uid),
		.gid = from_kgid(&init_user_ns, parms->gid),
		.stamp = ktime_to_ns(skb->tstamp),
		.urgent = urgent && *urgent == skb,
		.spent = skb->len && parms->consumed == skb->len,
		.passer = parms->fp ? from_kuid(&init_user_ns, parms->fp->user->uid) : 0,
	};
	ksu_id_t id;

	lockdep_assert_held(&unix_sk(sk)->iolock);

	if (ksu_unix_wants_label(sk, skb))
		ksu_refuse(s, "the security label of a queued message cannot be carried");
	ksu_skb_save(s, &rec.data, skb, rec.spent ? 0 : parms->consumed);
	id = ksu_emit(s, unix_message, 0, endpoint, &rec);
	if (parms->fp)
		save_files(s, parms->fp, id);
}

static void save_connection(struct ksu_save *s, struct sk_buff *skb, ksu_id_t listener)
{
	struct ksu_unix_message_rec rec = { .sender = ksu_unix_save(s, skb->sk) };

	ksu_emit(s, unix_message, 0, listener, &rec);
}

/* The save keeps a reference to each message. That also keeps the sender, even if it has closed. */
void ksu_unix_save_queue(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct sk_buff *skb = NULL;
	struct sock *sk = live;

	while ((skb = ksu_skb_next(s, &sk->sk_receive_queue, skb))) {
		if (READ_ONCE(sk->sk_state) == TCP_LISTEN) {
			save_connection(s, skb, id);
			continue;
		}
		mutex_lock(&unix_sk(sk)->iolock);
		/* In a dry run, a process that is not kept may have read the message by now. */
		if (READ_ONCE(skb->next))
			save_message(s, sk, skb, id);
		mutex_unlock(&unix_sk(sk)->iolock);
	}
}

static bool is_connection(const struct ksu_object *message)
{
	return ksu_rec(message->parent, unix_endpoint)->state == TCP_LISTEN;
}

static const char *message_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_unix_message_rec *rec = ksu_rec(obj, unix_message);
	const struct ksu_object *sender = ksu_image_object(image, rec->sender), *child;
	u32 type = ksu_rec(obj->parent->parent, unix_socket)->type;
	unsigned int nr_files = 0;

	ksu_for_each_child(child, obj, unix_passed_file)
		nr_files++;
	if (nr_files > SCM_MAX_FD || rec->data.len > KMALLOC_MAX_SIZE)
		return "it is too large";
	/*
	 * Objects are linked in the order of their ids. The endpoint must come first,
	 * because its socket becomes a listener only when it is linked.
	 */
	if (ksu_rec(sender, unix_socket)->type != type || obj->id < obj->parent->id)
		return "its sender has another type, or it precedes its endpoint";
	if ((rec->urgent || rec->spent) && (type != SOCK_STREAM || rec->data.len != 1))
		return "it is marked as urgent, but is not one byte of a stream";
	if (!is_connection(obj))
		return NULL;

	child = ksu_first_child(sender, unix_endpoint);
	if (nr_files || !child || ksu_rec(child, unix_endpoint)->state != TCP_ESTABLISHED ||
	    ksu_first_child(child, unix_redelivery))
		return "it is queued on a listener, but is not a plain connection";
	return NULL;
}

/* The list of files belongs to @skb even if this fails, and is freed with it. */
static int restore_files(struct ksu_restore *r, struct ksu_object *obj, struct sk_buff *skb)
{
	struct scm_fp_list *files;
	struct ksu_object *child;

	if (!ksu_first_child(obj, unix_passed_file))
		return 0;

	files = kzalloc(sizeof(*files), GFP_KERNEL);
	if (!files)
		return -ENOMEM;
	INIT_LIST_HEAD(&files->vertices);
	files->max = SCM_MAX_FD;
	files->user = alloc_uid(make_kuid(&init_user_ns, ksu_rec(obj, unix_message)->passer));
	UNIXCB(skb).fp = files;

	ksu_for_each_child(child, obj, unix_passed_file) {
		struct file *file = ksu_restore_get(r, ksu_rec(child, unix_passed_file)->file);

		files->count_unix += !!unix_get_socket(file);
		files->fp[files->count++] = get_file(file);
	}
	return files->user ? unix_prepare_fpl(files) : -ENOMEM;
}

static int fill_message(struct ksu_restore *r, struct ksu_object *obj, struct sk_buff *skb)
{
	const struct ksu_unix_message_rec *rec = ksu_rec(obj, unix_message);

	ksu_unix_set_destructor(skb);
	skb->tstamp = ns_to_ktime(rec->stamp);
	UNIXCB(skb).pid = get_pid(ksu_restore_get(r, rec->pid));
	UNIXCB(skb).uid = make_kuid(&init_user_ns, rec->uid);
	UNIXCB(skb).gid = make_kgid(&init_user_ns, rec->gid);
	UNIXCB(skb).consumed = rec->spent;
	return restore_files(r, obj, skb);
}

/* Detaches the connection @sk from its struct socket, so that the queue of @listener can own it. */
void ksu_unix_make_unaccepted(struct sock *sk, struct sock *listener)
{
	sk->sk_socket->sk = NULL;
	sk_set_socket(sk, NULL);
	RCU_INIT_POINTER(sk->sk_wq, &unix_sk(sk)->peer_wq);
	unix_sk(sk)->listener = listener;
}

static int fill_connection(struct sock *sk, struct sock *listener)
{
	if (!sk->sk_socket || sk->sk_socket->file || !skb_queue_empty(&sk->sk_receive_queue))
		return -EINVAL;
	ksu_unix_make_unaccepted(sk, listener);
	return 0;
}

static int message_link(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_unix_message_rec *rec = ksu_rec(obj, unix_message);
	struct sock *sender = ksu_unix_sock(r, rec->sender), *sk = obj->parent->live;
	struct sk_buff *skb;
	int err;

	if (rec->urgent && !ksu_unix_urgent(sk))
		return -EOPNOTSUPP;
	skb = ksu_skb_create(0, rec->data.data, rec->data.len);
	if (IS_ERR(skb))
		return PTR_ERR(skb);

	skb_set_owner_w(skb, sender);
	err = is_connection(obj) ? fill_connection(sender, sk) : fill_message(r, obj, skb);
	if (err) {
		kfree_skb(skb);
		return err;
	}

	unix_state_lock(sk);
	if (!ksu_first_child(obj->parent, unix_redelivery))
		ksu_unix_scm_stat_add(sk, skb);
	if (rec->urgent)
		*ksu_unix_urgent(sk) = skb;
	skb_queue_tail(&sk->sk_receive_queue, skb);
	unix_state_unlock(sk);
	sk->sk_data_ready(sk);
	return 0;
}

static const struct ksu_kind message_kind = {
	.validate = message_validate,
	.link = message_link,
};

ksu_register_kind(unix_message, message_kind);
