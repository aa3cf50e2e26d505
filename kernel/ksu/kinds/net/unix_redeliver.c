// SPDX-License-Identifier: GPL-2.0
/*
 * Implements KSU_TIE_REDELIVER, which gives a server that starts afresh what its
 * predecessor had not read.
 *
 * The old server's socket is saved like a kept one, but is restored without a file and
 * is not bound. Its successor is the socket that has the same name in the new kernel.
 * A connection joins the successor's accept queue. Of a datagram socket, only the
 * messages move to the successor. Both happen at the commit, so that a fallback cannot
 * deliver anything a second time.
 */

#define pr_fmt(fmt) "ksu: " fmt

#include <linux/cred.h>
#include <linux/pid.h>
#include <net/tcp_states.h>
#include <ksu/kinds/tie.h>
#include <ksu/kinds/unix.h>

int ksu_unix_can_redeliver(struct file *file, bool greets)
{
	struct sock *sk = unix_get_socket(file) ? ksu_file_sock(file) : NULL;

	if (!sk || !READ_ONCE(unix_sk(sk)->addr))
		return -ENOTSOCK;
	if (sk->sk_type == SOCK_DGRAM || READ_ONCE(sk->sk_state) == TCP_LISTEN)
		return greets ? -EINVAL : 0;
	/* A connected socket that is itself bound is a client's end, and not an accepted one. */
	return READ_ONCE(sk->sk_state) == TCP_ESTABLISHED && !ksu_unix_is_bound(sk) ? 0 : -ENOTSOCK;
}

static bool has_kept_client(struct ksu_save *s, struct sock *sk)
{
	return ksu_save_find(s, unix_endpoint, READ_ONCE(unix_peer(sk)));
}

/* In a dry run the server is still reading, so its queue says nothing about an update. */
static bool has_unread(struct ksu_save *s, struct sock *sk)
{
	return !s->dry_run && !skb_queue_empty_lockless(&sk->sk_receive_queue);
}

static void save_redelivery(struct ksu_save *s, struct sock *sk, struct ksu_bytes greeting)
{
	struct ksu_unix_redelivery_rec rec = { .greeting = greeting };
	ksu_id_t id;

	if (!has_kept_client(s, sk) && !has_unread(s, sk))
		return;
	if (ksu_save_find(s, unix_endpoint, sk) || !ksu_save_once(s, unix_redelivery, sk, &id))
		return;
	ksu_unix_save(s, sk);
	ksu_emit(s, unix_redelivery, id, ksu_save_find(s, unix_endpoint, sk), &rec);
}

void ksu_unix_redeliver(struct ksu_save *s, struct file *file, struct ksu_bytes greeting)
{
	struct sock *sk = ksu_file_sock(file);
	struct sk_buff *skb = NULL;

	if (READ_ONCE(sk->sk_state) != TCP_LISTEN)
		save_redelivery(s, sk, greeting);
	else if (!ksu_save_find(s, unix_endpoint, sk))
		while ((skb = ksu_skb_next(s, &sk->sk_receive_queue, skb)))
			save_redelivery(s, skb->sk, greeting);
}

static const char *redelivery_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_unix_socket_rec *own = ksu_rec(obj->parent->parent, unix_socket);
	const struct ksu_unix_endpoint_rec *end = ksu_rec(obj->parent, unix_endpoint);

	if (obj != ksu_first_child(obj->parent, unix_redelivery) || end->bound || !own->name.len)
		return "its socket is bound, has no name, or is redelivered twice";
	if (own->type == SOCK_DGRAM ? ksu_rec(obj, unix_redelivery)->greeting.len : !end->peer)
		return "its socket is a datagram socket with a greeting, or lacks a client";
	return NULL;
}

struct redelivery {
	struct sock *successor;
	/* The buffer that will stand for a connection on the listener's queue, or NULL. */
	struct sk_buff *entry;
};

static void *redelivery_create(struct ksu_restore *r, struct ksu_object *obj)
{
	return kzalloc(sizeof(struct redelivery), GFP_KERNEL) ?: ERR_PTR(-ENOMEM);
}

static struct sock *find_successor(const struct ksu_unix_socket_rec *rec)
{
	size_t len = min(rec->name.len, sizeof(struct sockaddr_un));
	struct sockaddr_storage name = {};
	struct sock *sk;

	memcpy(&name, rec->name.data, len);
	sk = ksu_unix_find_other((void *)&name, len, rec->type);
	return IS_ERR(sk) ? NULL : sk;
}

/* Puts @greeting at the head of the queue of @sk, with the credentials of the loader. */
static int queue_greeting(struct sock *sk, struct sock *client, struct ksu_bytes greeting)
{
	struct sk_buff *skb = ksu_skb_create(0, greeting.data, greeting.len);

	if (IS_ERR(skb))
		return PTR_ERR(skb);
	skb_set_owner_w(skb, client);
	ksu_unix_set_destructor(skb);
	UNIXCB(skb).pid = get_pid(task_tgid(current));
	current_uid_gid(&UNIXCB(skb).uid, &UNIXCB(skb).gid);
	skb_queue_head(&sk->sk_receive_queue, skb);
	return 0;
}

static int redelivery_link(struct ksu_restore *r, struct ksu_object *obj)
{
	struct ksu_bytes greeting = ksu_rec(obj, unix_redelivery)->greeting;
	ksu_id_t client = ksu_rec(obj->parent, unix_endpoint)->peer;
	struct redelivery *redelivery = obj->live;
	struct sock *sk = obj->parent->live;

	if (!sk->sk_socket || sk->sk_socket->file)
		return -EINVAL;
	redelivery->successor = find_successor(ksu_rec(obj->parent->parent, unix_socket));
	if (sk->sk_type == SOCK_DGRAM)
		return 0;

	redelivery->entry = sock_wmalloc(sk, 1, true, GFP_KERNEL);
	if (!redelivery->entry)
		return -ENOMEM;
	return greeting.len ? queue_greeting(sk, ksu_unix_sock(r, client), greeting) : 0;
}

/* The files in redelivered messages start to count as in flight here and in the next function. */
static void deliver_messages(struct sock *sk, struct sock *to)
{
	struct sk_buff *skb;

	lockdep_assert_held(&unix_sk(to)->lock);

	while ((skb = skb_dequeue(&sk->sk_receive_queue))) {
		ksu_unix_scm_stat_add(to, skb);
		skb_queue_tail(&to->sk_receive_queue, skb);
	}
}

static void deliver_connection(struct sock *sk, struct sock *to, struct sk_buff *entry)
{
	struct sk_buff *skb;

	lockdep_assert_held(&unix_sk(to)->lock);

	ksu_unix_make_unaccepted(sk, to);
	skb_queue_walk(&sk->sk_receive_queue, skb)
		ksu_unix_scm_stat_add(sk, skb);
	skb_queue_tail(&to->sk_receive_queue, entry);
}

/* Returns false if the successor has closed, is shut down, or does not listen. */
static bool deliver(struct sock *sk, struct redelivery *redelivery)
{
	struct sock *to = redelivery->successor;
	bool open;

	unix_state_lock(to);
	open = !sock_flag(to, SOCK_DEAD) && !(to->sk_shutdown & RCV_SHUTDOWN) &&
	       (!redelivery->entry || to->sk_state == TCP_LISTEN);
	if (open && redelivery->entry)
		deliver_connection(sk, to, xchg(&redelivery->entry, NULL));
	else if (open)
		deliver_messages(sk, to);
	unix_state_unlock(to);
	if (open)
		to->sk_data_ready(to);
	return open;
}

/* Without a successor, the restore closes the socket, as if its server had exited. */
static void redelivery_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	struct ksu_bytes name = ksu_rec(obj->parent->parent, unix_socket)->name;
	struct redelivery *redelivery = obj->live;

	if (!redelivery->successor || !deliver(obj->parent->live, redelivery))
		pr_warn("cannot redeliver to %*pE: no server listens there\n",
			(int)(name.len - sizeof(sa_family_t)), name.data + sizeof(sa_family_t));
}

static void redelivery_put(struct ksu_restore *r, struct ksu_object *obj)
{
	struct redelivery *redelivery = obj->live;

	if (!redelivery)
		return;
	kfree_skb(redelivery->entry);
	if (redelivery->successor)
		sock_put(redelivery->successor);
	kfree(redelivery);
}

static const struct ksu_kind redelivery_kind = {
	.validate = redelivery_validate,
	.create = redelivery_create,
	.link = redelivery_link,
	.commit = redelivery_commit,
	.put = redelivery_put,
};

ksu_register_kind(unix_redelivery, redelivery_kind);
