// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores TCP sockets: listeners, connections in every state, and closed
 * sockets.
 *
 * Sockets are rebuilt field by field and put straight into the hash tables, because
 * bind() and connect() require an address and a route, which may come up only later.
 */
#define pr_fmt(fmt) "ksu: " fmt

#include <ksu/kinds/disconnect.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/inet.h>
#include <ksu/kinds/net_ns.h>

/* This is NULL until IPv6 has initialized, and never changes afterwards. */
const struct ksu_tcp6_ops *ksu_tcp6;
EXPORT_SYMBOL_GPL(ksu_tcp6);

static const struct ksu_option_type tcp_option_types[] = {
	{ TCP_CORK },
	{ TCP_DEFER_ACCEPT },
	{ TCP_FASTOPEN },
	{ TCP_FASTOPEN_CONNECT },
	{ TCP_FASTOPEN_NO_COOKIE },
	{ TCP_INQ },
	{ TCP_KEEPCNT },
	{ TCP_KEEPIDLE },
	{ TCP_KEEPINTVL },
	{ TCP_LINGER2 },
	{ TCP_MAXSEG },
	{ TCP_NODELAY },
	{ TCP_NOTSENT_LOWAT },
	{ TCP_SAVE_SYN },
	{ TCP_SYNCNT },
	{ TCP_THIN_LINEAR_TIMEOUTS },
	{ TCP_TX_DELAY },
	{ TCP_USER_TIMEOUT },
};

/* Some options are read directly, because getsockopt() returns a default if they are not set. */
static int get_tcp_option(struct sock *sk, int name, int *value)
{
	const struct tcp_sock *tp = tcp_sk(sk);
	int len = sizeof(*value);

	switch (name) {
	case TCP_KEEPCNT:
		*value = READ_ONCE(tp->keepalive_probes);
		return 0;
	case TCP_KEEPIDLE:
		*value = READ_ONCE(tp->keepalive_time) / HZ;
		return 0;
	case TCP_KEEPINTVL:
		*value = READ_ONCE(tp->keepalive_intvl) / HZ;
		return 0;
	case TCP_LINGER2:
		*value = READ_ONCE(tp->linger2) < 0 ? -1 : READ_ONCE(tp->linger2) / HZ;
		return 0;
	case TCP_MAXSEG:
		*value = READ_ONCE(tp->rx_opt.user_mss);
		return 0;
	case TCP_SYNCNT:
		*value = READ_ONCE(inet_csk(sk)->icsk_syn_retries);
		return 0;
	}
	return do_tcp_getsockopt(sk, SOL_TCP, name, KERNEL_SOCKPTR(value), KERNEL_SOCKPTR(&len));
}

static const struct ksu_option_set tcp_options =
	KSU_OPTION_SET(SOL_TCP, tcp_option_types, get_tcp_option);

static const struct ksu_option_set *const tcp_option_sets[] = {
	&ksu_ip_options, &ksu_ipv6_options, &tcp_options, NULL
};

static bool is_connection(int state)
{
	return state != TCP_CLOSE && state != TCP_LISTEN;
}

static const char *find_blocker(struct sock *sk)
{
	const struct inet_connection_sock *icsk = inet_csk(sk);
	const struct tcp_sock *tp = tcp_sk(sk);

	if (icsk->icsk_ulp_ops)
		return "with kernel TLS or another upper layer protocol";
	if (ksu_tcp_is_signed(sk))
		return "with MD5 or TCP-AO keys";
	if (tp->repair)
		return "in repair mode";
	if (tp->saved_syn)
		return "with an unread TCP_SAVED_SYN";
	if (rcu_access_pointer(icsk->icsk_accept_queue.fastopenq.ctx))
		return "with TCP_FASTOPEN_KEY";
	if (rcu_access_pointer(tp->fastopen_rsk) || inet_test_bit(DEFER_CONNECT, sk) ||
	    (sk->sk_state == TCP_SYN_SENT && tp->write_seq != tp->snd_una + 1))
		return "in the middle of a Fast Open handshake";
	if (sk->sk_state == TCP_SYN_RECV)
		return "in the middle of a simultaneous open";
	if (ksu_tcp_has_device_memory(sk))
		return "that holds device memory";
	return NULL;
}

/* Returns whether @sk, the local peer of a kept connection, will be in the image too. */
static bool is_carried(struct ksu_save *s, struct sock *sk)
{
	if (sk->sk_state == TCP_TIME_WAIT)
		return true;
	if (sk->sk_state == TCP_NEW_SYN_RECV)
		return ksu_save_find(s, tcp, inet_reqsk(sk)->rsk_listener);
	if (sock_flag(sk, SOCK_DEAD) || ksu_save_find(s, tcp, sk))
		return true;
	/*
	 * In a dry run the gate stays open, so a connection may join the accept queue
	 * of a kept listener after that queue has been saved.
	 */
	return s->dry_run && !READ_ONCE(sk->sk_socket) &&
	       (ksu_gate_has_port(IPPROTO_TCP, sk->sk_num) || !net_eq(sock_net(sk), &init_net));
}

static bool disconnect(struct ksu_save *s, struct sock *sk, struct sock *peer)
{
	char name[KSU_INET_NAME_LEN], owner[48] = "";
	const struct ksu_outsider *outsider;

	outsider = sk_fullsock(peer) ? ksu_socket_outsider(s, peer) : NULL;
	if (outsider)
		snprintf(owner, sizeof(owner), ", pid %d (%s),", outsider->pid, outsider->comm);
	return ksu_disconnect_or_refuse(s, "its TCP peer%s is on this machine and is not kept (%s)",
					owner, ksu_inet_name(name, sk));
}

/*
 * Blocks the update if the other end of @sk is on this machine and is not carried,
 * unless @sk may be disconnected. Returns true if it is to be disconnected.
 */
bool ksu_tcp_check_peer(struct ksu_save *s, struct sock *sk)
{
	struct in6_addr local = ksu_inet_local(sk), remote = ksu_inet_remote(sk);
	bool disconnected;
	struct sock *peer;

	peer = ksu_tcp_lookup(sock_net(sk), &remote, ntohs(sk->sk_dport), &local, sk->sk_num,
			      READ_ONCE(sk->sk_bound_dev_if) ?: LOOPBACK_IFINDEX);
	if (!peer)
		return false;
	disconnected = !is_carried(s, peer) && disconnect(s, sk, peer);
	sock_gen_put(peer);
	return disconnected;
}

static void save_locked(struct ksu_save *s, struct sock *sk, ksu_id_t id, enum ksu_tcp_role role,
			struct ksu_options *options)
{
	const struct inet_connection_sock *icsk = inet_csk(sk);
	const char *blocker = find_blocker(sk);
	struct ksu_tcp_rec rec = {
		.socket = ksu_socket_save(s, sk, options),
		.inet = ksu_inet_save(s, sk, role != KSU_TCP_OPEN),
		.state = sk->sk_state,
		.role = role,
		.backlog = sk->sk_state == TCP_LISTEN ? sk->sk_max_ack_backlog : 0,
		.congestion = icsk->icsk_ca_ops->name,
		.congestion_chosen = icsk->icsk_ca_setsockopt,
		.port_shared = icsk->icsk_bind_hash && icsk->icsk_bind_hash->fastreuse < 0,
		.window_clamp = tcp_sk(sk)->window_clamp,
	};

	sock_owned_by_me(sk);

	if (blocker)
		ksu_refuse(s, "a TCP socket %s cannot be carried", blocker);
	if (role != KSU_TCP_ORPHAN)
		ksu_need_member(s, "tcp-cc", rec.congestion);
	if (READ_ONCE(sk->sk_peek_off) != -1)
		ksu_need(s, "tcp_peek_off");
	if (is_connection(sk->sk_state) && role != KSU_TCP_ORPHAN)
		rec.disconnected = ksu_tcp_check_peer(s, sk) && sk->sk_state != TCP_SYN_SENT;
	id = ksu_emit(s, tcp, id, 0, &rec);
	if (sk->sk_state != TCP_LISTEN)
		ksu_tcp_stream_save(s, sk, id);
	else if (IS_ENABLED(CONFIG_SYN_COOKIES))
		ksu_tcp_cookies_save(s, sk, id);
}

static void save_sock(struct ksu_save *s, struct sock *sk, ksu_id_t id, enum ksu_tcp_role role)
{
	struct ksu_options options = {};

	ksu_inet_save_options(s, &options, sk);
	ksu_options_save(s, &options, sk, &tcp_options);

	lock_sock(sk);
	/*
	 * A sock without an owner that has finished closing since it was found is
	 * destroyed already.
	 */
	if (!sock_flag(sk, SOCK_DEAD) || sk->sk_state != TCP_CLOSE)
		save_locked(s, sk, id, role, &options);
	else if (role != KSU_TCP_ORPHAN)
		ksu_refuse(s, "another process has closed a connection of this listener");
	release_sock(sk);
}

static void save_open(struct ksu_save *s, void *sk, ksu_id_t id)
{
	save_sock(s, sk, id, KSU_TCP_OPEN);
}

static void save_unaccepted(struct ksu_save *s, void *sk, ksu_id_t id)
{
	save_sock(s, sk, id, KSU_TCP_UNACCEPTED);
}

static void put_sock(struct ksu_save *s, void *sk, ksu_id_t id)
{
	sock_put(sk);
}

static void keep_unaccepted(struct ksu_save *s, struct sock *sk, ksu_id_t listener)
{
	struct ksu_tcp_unaccepted_rec rec;

	sock_hold(sk);
	if (ksu_save_on_undo(s, put_sock, sk, 0) || !ksu_save_once(s, tcp, sk, &rec.connection))
		return;
	ksu_save_last(s, save_unaccepted, sk, rec.connection);
	ksu_emit(s, tcp_unaccepted, 0, listener, &rec);
}

static struct request_sock *next_unaccepted(struct sock *sk, struct request_sock *req)
{
	struct request_sock_queue *queue = &inet_csk(sk)->icsk_accept_queue;

	sock_owned_by_me(sk);

	spin_lock_bh(&queue->rskq_lock);
	req = req ? req->dl_next : queue->rskq_accept_head;
	spin_unlock_bh(&queue->rskq_lock);
	return req;
}

/* While the listener is locked, nothing can be accepted, so its queue can only grow. */
static void save_accept_queue(struct ksu_save *s, struct sock *sk, ksu_id_t id)
{
	struct request_sock *req = NULL;

	lock_sock(sk);
	while (sk->sk_state == TCP_LISTEN && (req = next_unaccepted(sk, req)))
		keep_unaccepted(s, req->sk, id);
	release_sock(sk);
}

/* A kept listener. @where is what a blocker in its accept queue or its handshakes will name. */
struct listener {
	struct list_head node;
	struct sock *sk;
	struct ksu_where where;
	ksu_id_t id;
};

DEFINE_KSU_SAVE_LIST(listeners);

static void note_listener(struct ksu_save *s, struct sock *sk, ksu_id_t id)
{
	struct listener *listener = ksu_save_alloc(s, sizeof(*listener));

	if (!listener)
		return;
	listener->sk = sk;
	listener->where = s->where;
	listener->id = id;
	list_add_tail(&listener->node, listeners(s));
}

static bool tcp_owns_file(struct file *file)
{
	return ksu_file_is_inet(file, SOCK_STREAM, IPPROTO_TCP);
}

static ksu_id_t tcp_save_file(struct ksu_save *s, struct file *file)
{
	struct sock *sk = ksu_file_sock(file);
	ksu_id_t id;

	if (!ksu_save_once(s, tcp, sk, &id))
		return id;
	ksu_gate_add_socket(s, sk);
	if (sk->sk_state == TCP_LISTEN)
		note_listener(s, sk, id);
	ksu_save_last(s, save_open, sk, id);
	return id;
}

static void save_request(struct ksu_save *s, struct request_sock *req)
{
	struct ksu_where where = s->where;
	const struct listener *listener;

	list_for_each_entry(listener, listeners(s), node)
		if (listener->sk == req->rsk_listener)
			s->where = listener->where;
	ksu_tcp_request_save(s, req);
	s->where = where;
}

static void save_ownerless(struct sock *sk, void *data)
{
	struct ksu_save *s = data;

	if (!ksu_net_ns_is_saved(s, sock_net(sk)))
		return;
	if (sk->sk_state == TCP_NEW_SYN_RECV)
		save_request(s, inet_reqsk(sk));
	else if (ksu_tcp_is_leftover(sk) && sk->sk_state == TCP_TIME_WAIT)
		ksu_tcp_time_wait_save(s, inet_twsk(sk));
	else if (ksu_tcp_is_leftover(sk))
		save_sock(s, sk, 0, KSU_TCP_ORPHAN);
}

/*
 * Saves the TCP socks that no file leads to. The gate has closed by now, so handshakes
 * and accept queues no longer change.
 */
static void tcp_save_all(struct ksu_save *s)
{
	struct ksu_where where = s->where;
	struct listener *listener;

	list_for_each_entry(listener, listeners(s), node) {
		s->where = listener->where;
		save_accept_queue(s, listener->sk, listener->id);
	}
	s->where = where;
	ksu_refuse_error(s, ksu_tcp_for_each(save_ownerless, s), "list the TCP connections");
}

static const char *validate_state(const struct ksu_tcp_rec *rec, const struct ksu_inet_rec *inet)
{
	switch (rec->state) {
	case TCP_CLOSE:
		return NULL;
	case TCP_LISTEN:
		return inet->bound && rec->role == KSU_TCP_OPEN ? NULL :
		       "the listener lacks a port or an owner";
	case 0:
	case TCP_SYN_RECV:
	case TCP_TIME_WAIT:
		return "the state is impossible";
	default:
		return ksu_inet_validate_connection(inet);
	}
}

static const char *tcp_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_tcp_rec *rec = ksu_rec(obj, tcp);

	if (is_connection(rec->state) && !ksu_first_child(obj, tcp_stream))
		return "the connection has no stream";
	if (rec->disconnected && (!is_connection(rec->state) || rec->state == TCP_SYN_SENT))
		return "it is marked as disconnected, but has no peer";
	return ksu_inet_validate_socket(image, rec->socket, rec->inet, SOCK_STREAM, IPPROTO_TCP) ?:
	       validate_state(rec, ksu_inet_rec(image, rec->inet));
}

/*
 * Binds @sk to its port, and skips the checks for conflicts. Sockets that shared a
 * port before might not pass them in the order of the restore, and the gate has kept
 * all other sockets away from the port.
 */
int ksu_tcp_bind(struct sock *sk, const struct ksu_inet_rec *inet, bool port_shared)
{
	unsigned char reuse = sk->sk_reuse;
	struct inet_bind_bucket *bucket;
	int err;

	sock_owned_by_me(sk);

	if (!inet->bound)
		return 0;
	sk->sk_reuse = SK_FORCE_REUSE;
	err = sk->sk_prot->get_port(sk, inet->local_port);
	sk->sk_reuse = reuse;
	if (err)
		return err;

	/*
	 * SK_FORCE_REUSE has marked the bucket so that a later bind() could skip its
	 * checks. Undo that. The value -1 marks a port that connect() has picked.
	 */
	bucket = inet_csk(sk)->icsk_bind_hash;
	bucket->fastreuse = port_shared ? -1 : 0;
	bucket->fastreuseport = port_shared ? -1 : 0;
	return 0;
}

/* Puts the bound sock @sk into @state, and into the hash table of connections. */
int ksu_tcp_hash(struct sock *sk, int state)
{
	bool taken = false;

	sock_owned_by_me(sk);

	tcp_set_state(sk, TCP_ESTABLISHED);
	tcp_set_state(sk, state);
	local_bh_disable();
	if (inet_ehash_insert(sk, NULL, &taken))
		sock_prot_inuse_add(sock_net(sk), sk->sk_prot, 1);
	local_bh_enable();
	if (taken)
		tcp_set_state(sk, TCP_CLOSE);
	return taken ? -EADDRINUSE : 0;
}

/*
 * The algorithm's module may fail to load. Another algorithm is then better than a
 * failed restore.
 */
static void restore_congestion(struct sock *sk, const struct ksu_tcp_rec *rec)
{
	if (tcp_set_congestion_control(sk, rec->congestion, true, true))
		ksu_not_carried("no congestion control \"%s\"; TCP sockets use %s instead",
				rec->congestion, inet_csk(sk)->icsk_ca_ops->name);
	inet_csk(sk)->icsk_ca_setsockopt = rec->congestion_chosen;
}

/* Sets enough for TCP to queue data and try to send it. A route later brings the real values. */
static void prepare_output(struct sock *sk)
{
	struct in6_addr remote = ksu_inet_remote(sk);
	bool ipv4 = ipv6_addr_v4mapped(&remote);

	if (ksu_sk_is_ipv6(sk) && ipv4)
		ksu_tcp6->use_ipv4(sk);
	sk->sk_gso_type = ipv4 ? SKB_GSO_TCPV4 : SKB_GSO_TCPV6;
	sk->sk_gso_max_size = GSO_LEGACY_MAX_SIZE - (MAX_TCP_HEADER + 1);
	sk->sk_gso_max_segs = 1;
}

static int restore_locked(struct ksu_restore *r, struct ksu_object *obj, struct sock *sk)
{
	const struct ksu_tcp_rec *rec = ksu_rec(obj, tcp);
	const struct ksu_inet_rec *inet = ksu_inet_rec(&r->image, rec->inet);
	const struct ksu_object *stream = ksu_first_child(obj, tcp_stream);
	int err;

	sock_owned_by_me(sk);

	/*
	 * Do not charge the current task's memory cgroup. accept() will charge the
	 * task that calls it, and an orphan belongs to no task.
	 */
	if (rec->role != KSU_TCP_OPEN)
		ksu_sk_leave_memcg(sk);
	restore_congestion(sk, rec);
	tcp_sk(sk)->window_clamp = rec->window_clamp;
	err = ksu_inet_restore(r, sk, inet);
	if (!err)
		err = ksu_tcp_bind(sk, inet, rec->port_shared);
	if (!err && is_connection(rec->state)) {
		prepare_output(sk);
		err = ksu_tcp_hash(sk, rec->state);
	}
	if (!err && stream)
		err = ksu_tcp_stream_restore(sk, stream);
	if (!err && rec->disconnected)
		ksu_tcp_hang_up(sk);
	return err;
}

static int start_listening(struct socket *sock, int backlog)
{
	unsigned char reuse = sock->sk->sk_reuse;
	int err;

	sock->sk->sk_reuse = SK_FORCE_REUSE;
	err = kernel_listen(sock, backlog);
	sock->sk->sk_reuse = reuse;
	return err;
}

/* Detaches the sock from @sock, and returns it. The reference of @sock passes to the caller. */
static struct sock *detach(struct socket *sock)
{
	struct sock *sk = sock->sk;

	sock_owned_by_me(sk);

	sock->sk = NULL;
	sock_orphan(sk);
	return sk;
}

static int enqueue(struct ksu_restore *r, struct sock *listener, ksu_id_t id)
{
	struct socket *sock = ksu_restore_get(r, id);
	struct request_sock *req;
	struct sock *sk;

	if (IS_ERR(sock))
		return PTR_ERR(sock);
	if (!sock || !sock->sk || sock->file)
		return ksu_restore_fail(r, -EINVAL, "the image uses one socket twice");
	req = ksu_tcp_request_alloc(listener, false, false);
	if (!req)
		return -ENOMEM;
	refcount_set(&req->rsk_refcnt, 1);

	lock_sock(sock->sk);
	sk = detach(sock);
	sock_reset_flag(sk, SOCK_DEAD);
	release_sock(sk);

	local_bh_disable();
	inet_csk_reqsk_queue_add(listener, req, sk);
	local_bh_enable();
	return 0;
}

/*
 * The task that creates the listener also creates the connections on its accept queue,
 * so that they are in the same cgroup.
 */
static int restore_listener(struct ksu_restore *r, struct ksu_object *obj, struct socket *sock)
{
	int err = start_listening(sock, ksu_rec(obj, tcp)->backlog);
	struct ksu_object *entry;

	if (err)
		return err;
	ksu_for_each_child(entry, obj, tcp_unaccepted) {
		err = enqueue(r, sock->sk, ksu_rec(entry, tcp_unaccepted)->connection);
		if (err)
			return err;
	}
	return 0;
}

/*
 * Disconnects @sock while the gate still drops the reset that this sends. The last
 * fput() of its file is deferred, and would close it only after the gate has opened.
 */
static void drop_silently(struct socket *sock)
{
	if (!sock || !sock->sk)
		return;
	lock_sock(sock->sk);
	tcp_disconnect(sock->sk, 0);
	/*
	 * Release the port now, so that a process that discards the image can bind to
	 * it at once.
	 */
	if (inet_csk(sock->sk)->icsk_bind_hash)
		inet_put_port(sock->sk);
	release_sock(sock->sk);
}

static void *tcp_create(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_tcp_rec *rec = ksu_rec(obj, tcp);
	struct socket *sock = ksu_socket_create(r, rec->socket, tcp_option_sets);
	int err;

	if (IS_ERR(sock))
		return sock;
	lock_sock(sock->sk);
	err = restore_locked(r, obj, sock->sk);
	release_sock(sock->sk);
	if (!err && rec->state == TCP_LISTEN)
		err = restore_listener(r, obj, sock);
	if (!err)
		return sock;

	drop_silently(sock);
	sock_release(sock);
	return ERR_PTR(ksu_restore_fail(r, err, "cannot restore the TCP socket on port %u",
					ksu_inet_rec(&r->image, rec->inet)->local_port));
}

/* Turns a connection that its program had closed into an orphan again. */
static void tcp_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	struct socket *sock = obj->live;
	struct sock *sk = sock->sk;

	if (ksu_rec(obj, tcp)->role != KSU_TCP_ORPHAN || sock->file || !sk)
		return;
	sock_hold(sk);
	lock_sock(sk);
	/* From here on, TCP frees the sock once it has closed, as it does after tcp_close(). */
	if (sk->sk_state != TCP_CLOSE) {
		detach(sock);
		tcp_orphan_count_inc();
	}
	release_sock(sk);
	sock_put(sk);
}

static void tcp_put(struct ksu_restore *r, struct ksu_object *obj)
{
	if (!r->committed)
		drop_silently(obj->live);
	ksu_socket_put(r, obj);
}

static const struct ksu_kind tcp_kind = {
	.stage		= KSU_STAGE_CONNECTIONS,
	.owns_file	= tcp_owns_file,
	.save_file	= tcp_save_file,
	.save_all	= tcp_save_all,
	.validate	= tcp_validate,
	.create		= tcp_create,
	.open_file	= ksu_socket_open_file,
	.commit		= tcp_commit,
	.put		= tcp_put,
	.abandon	= ksu_tcp_reset_peer,
};

ksu_register_kind(tcp, tcp_kind);

static const char *unaccepted_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	ksu_id_t id = ksu_rec(obj, tcp_unaccepted)->connection;
	const struct ksu_tcp_rec *connection = ksu_rec(ksu_image_object(image, id), tcp);
	const struct ksu_tcp_rec *listener = ksu_rec(obj->parent, tcp);

	if (listener->state != TCP_LISTEN || connection->role != KSU_TCP_UNACCEPTED ||
	    ksu_socket_rec(image, listener->socket)->family !=
	    ksu_socket_rec(image, connection->socket)->family)
		return "the connection does not match its listener";
	if (!(BIT(connection->state) & (TCPF_ESTABLISHED | TCPF_CLOSE_WAIT | TCPF_CLOSE)))
		return "the state is impossible";
	return NULL;
}

static const struct ksu_kind unaccepted_kind = {
	.validate = unaccepted_validate,
};

ksu_register_kind(tcp_unaccepted, unaccepted_kind);
