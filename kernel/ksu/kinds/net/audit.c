// SPDX-License-Identifier: GPL-2.0
/*
 * Carries the registration of the audit daemon with the whole system, and the audit records
 * that have not reached its socket yet.
 *
 * kauditd goes on delivering records during the pause. So the daemon's queue is read a second
 * time at the seal, and the kernel's own queues after it.
 */

#include <linux/netlink.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/netlink.h>
#include <ksu/kinds/task.h>
#include <ksu/schema/netlink.h>

#include "../../../../net/netlink/af_netlink.h"

/**
 * struct daemon - the socket of the audit daemon, during a save
 * @sk: The sock.
 * @nr_saved: How many messages of its queue have been saved already.
 * @rcvbuf: The size of its receive buffer.
 */
struct daemon {
	struct sock *sk;
	unsigned int nr_saved;
	int rcvbuf;
};

/* Every buffer in these queues is linear. */
static void save_late_records(struct ksu_save *s, struct sk_buff_head *queue, unsigned int skip,
			      ksu_id_t id)
{
	unsigned int position = 0;
	struct sk_buff *skb;

	spin_lock(&queue->lock);
	skb_queue_walk(queue, skb) {
		struct ksu_netlink_message_rec rec = {
			.late_data = { skb->data, skb_headlen(skb) },
			.group = NETLINK_CB(skb).dst_group,
		};

		if (position++ >= skip)
			ksu_emit(s, netlink_message, 0, id, &rec);
	}
	spin_unlock(&queue->lock);
}

static void seal_daemon(struct ksu_save *s, void *live, ksu_id_t id)
{
	const struct daemon *daemon = live;
	struct sk_buff_head *queue;

	save_late_records(s, &daemon->sk->sk_receive_queue, daemon->nr_saved, id);
	for (unsigned int i = 0; (queue = ksu_audit_queue(i)); i++)
		save_late_records(s, queue, 0, id);
}

static void restore_limit(struct ksu_save *s, void *live, ksu_id_t id)
{
	const struct daemon *daemon = live;

	WRITE_ONCE(daemon->sk->sk_rcvbuf, daemon->rcvbuf);
}

/* While kauditd waits for room in the socket, it holds a record that is in no queue. */
static void lift_limit(struct ksu_save *s, struct daemon *daemon)
{
	struct netlink_sock *nlk = nlk_sk(daemon->sk);

	daemon->rcvbuf = READ_ONCE(daemon->sk->sk_rcvbuf);
	if (ksu_save_on_undo(s, restore_limit, daemon, 0))
		return;
	WRITE_ONCE(daemon->sk->sk_rcvbuf, INT_MAX);
	ksu_netlink_end_congestion(nlk);
}

static void save_daemon(struct ksu_save *s, struct sock *sk, struct pid *pid, ksu_id_t id,
			unsigned int nr_saved)
{
	struct ksu_audit_daemon_rec rec = { .pid = ksu_pid_save(s, pid) };
	struct daemon *daemon;

	ksu_emit(s, audit_daemon, 0, id, &rec);
	daemon = s->dry_run ? NULL : ksu_save_alloc(s, sizeof(*daemon));
	if (!daemon)
		return;
	daemon->sk = sk;
	daemon->nr_saved = nr_saved;
	lift_limit(s, daemon);
	ksu_save_on_seal(s, seal_daemon, daemon, id);
}

void ksu_audit_save(struct ksu_save *s, struct sock *sk, ksu_id_t id, unsigned int nr_saved)
{
	struct pid *pid = ksu_audit_get_daemon(sock_net(sk), READ_ONCE(nlk_sk(sk)->portid));

	if (pid && s->whole_system)
		save_daemon(s, sk, pid, id, nr_saved);
	else if (pid)
		ksu_refuse(s, "the socket of the audit daemon needs the whole system");
	put_pid(pid);
}

static int register_daemon(struct ksu_restore *r, struct ksu_object *obj)
{
	struct pid *pid = ksu_restore_get(r, ksu_rec(obj, audit_daemon)->pid);
	u32 port = ksu_rec(obj->parent, netlink)->port;
	struct socket *sock = obj->parent->live;

	if (!r->whole_system || !port || sock->sk->sk_protocol != NETLINK_AUDIT)
		return -EINVAL;
	return ksu_audit_set_daemon(pid, sock_net(sock->sk), port);
}

static const struct ksu_kind daemon_kind = {
	.link = register_daemon,
};

ksu_register_kind(audit_daemon, daemon_kind);
