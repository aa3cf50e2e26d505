// SPDX-License-Identifier: GPL-2.0
/* Saves and restores Unix sockets, with their names and their peers. */

#define pr_fmt(fmt) "ksu: " fmt

#include <linux/cred.h>
#include <linux/pid.h>
#include <net/tcp_states.h>
#include <ksu/kinds/disconnect.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/task.h>
#include <ksu/kinds/tmpfs.h>
#include <ksu/kinds/unix.h>
#include <ksu/schema/task.h>

/* Writes a unix_socket record for @sk, once for each @key, and returns its id. */
static ksu_id_t save_socket_as(struct ksu_save *s, struct sock *sk, const void *key)
{
	/* Pairs with __unix_set_addr_hash(). */
	const struct unix_address *addr = smp_load_acquire(&unix_sk(sk)->addr);
	struct ksu_unix_socket_rec rec = { .type = sk->sk_type };
	ksu_id_t id;

	if (!ksu_save_once(s, unix_socket, key, &id))
		return id;
	if (addr)
		rec.name = (struct ksu_bytes){ addr->name, addr->len };
	return ksu_emit(s, unix_socket, id, 0, &rec);
}

/* Saves the type and name of @sk. The caller must keep @sk from being freed until the save ends. */
static ksu_id_t save_socket(struct ksu_save *s, struct sock *sk)
{
	return save_socket_as(s, sk, sk);
}

/*
 * Saves the sender of a message that is queued on @to, and returns the id of its
 * record.
 *
 * If the message is a datagram that will be redelivered, the sender gets a second
 * record under another key, which is restored as a closed socket with the same name.
 * The message then does not depend on the real sender, so a fallback that loses one
 * client of a server need not lose the others.
 */
ksu_id_t ksu_unix_save_sender(struct ksu_save *s, struct sock *sender, struct sock *to)
{
	bool separate = to->sk_type == SOCK_DGRAM && ksu_save_find(s, unix_redelivery, to);

	return save_socket_as(s, sender, separate ? (void *)&unix_sk(sender)->addr : sender);
}

/*
 * Returns whether @sk is bound to a path or to an abstract name. An accepted socket
 * has its listener's name, but is not bound.
 */
bool ksu_unix_is_bound(struct sock *sk)
{
	return !hlist_unhashed_lockless(&sk->sk_bind_node) || sk->sk_hash > UNIX_HASH_MOD;
}

/*
 * Returns whether @peer is a datagram server such as /dev/log. The next boot is
 * expected to bind another socket to the same path.
 */
static bool is_replaceable(struct sock *peer)
{
	return peer->sk_type == SOCK_DGRAM && !unix_peer(peer) && ksu_unix_is_bound(peer) &&
	       unix_sk(peer)->addr->name->sun_path[0] == '/';
}

/*
 * Returns a process that is not kept and has @sk, or NULL. A connection that waits for
 * accept() belongs to the process that has its listener.
 */
static const struct ksu_outsider *find_outsider(struct ksu_save *s, struct sock *sk)
{
	const struct ksu_outsider *outsider;
	struct sock *owner = sk;

	unix_state_lock(sk);
	if (!sock_flag(sk, SOCK_DEAD) && unix_sk(sk)->listener)
		owner = unix_sk(sk)->listener;
	sock_hold(owner);
	unix_state_unlock(sk);

	outsider = ksu_socket_outsider(s, owner);
	sock_put(owner);
	return outsider;
}

static bool disconnect_or_refuse(struct ksu_save *s, struct sock *peer)
{
	const struct ksu_outsider *outsider = find_outsider(s, peer);

	if (!outsider)
		return ksu_disconnect_or_refuse(s, "the other end of the Unix socket is not kept");
	return ksu_disconnect_or_refuse(s,
			"the other end of the Unix socket belongs to pid %d (%s), which is not kept",
			outsider->pid, outsider->comm);
}

static void put_sock(struct ksu_save *s, void *sk, ksu_id_t id)
{
	sock_put(sk);
}

/*
 * Returns whether @sk itself is carried. Of a redelivered datagram socket, only the
 * messages are.
 */
static bool is_kept(struct ksu_save *s, struct sock *sk)
{
	return ksu_save_find(s, unix_endpoint, sk) &&
	       !(sk->sk_type == SOCK_DGRAM && ksu_save_find(s, unix_redelivery, sk));
}

static void save_peer(struct ksu_save *s, struct sock *sk, struct ksu_unix_endpoint_rec *rec)
{
	struct sock *peer = unix_peer_get(sk);

	if (!peer || ksu_save_on_undo(s, put_sock, peer, 0))
		return;

	rec->peer = save_socket(s, peer);
	if (sock_flag(peer, SOCK_DEAD) || is_kept(s, peer))
		return;
	rec->reconnect = is_replaceable(peer);
	if (!rec->reconnect)
		rec->disconnected = ksu_save_find(s, unix_redelivery, sk) ||
				    disconnect_or_refuse(s, peer);
}

static void save_peer_creds(struct ksu_save *s, struct sock *sk, struct ksu_unix_endpoint_rec *rec)
{
	const struct cred *cred;
	struct pid *pid;

	spin_lock(&sk->sk_peer_lock);
	pid = get_pid(sk->sk_peer_pid);
	cred = get_cred(sk->sk_peer_cred);
	spin_unlock(&sk->sk_peer_lock);

	rec->peer_pid = ksu_pid_save(s, pid);
	rec->peer_cred = ksu_cred_save(s, cred);
	put_pid(pid);
	put_cred(cred);
}

/*
 * Clients find a socket by its inode, so on tmpfs all of its hard links are saved. If the name
 * that it was bound to has been removed, one of those stands in for that name.
 */
static ksu_id_t save_bound_path(struct ksu_save *s, const struct path *path)
{
	struct path link = { .mnt = path->mnt };
	ksu_id_t id;

	if (ksu_storage_of(path->dentry->d_sb) != KSU_STORAGE_MEMORY)
		return ksu_path_save(s, path);
	if (d_unlinked(path->dentry))
		link.dentry = d_find_alias(d_inode(path->dentry));
	id = ksu_path_save(s, link.dentry ? &link : path);
	dput(link.dentry);
	ksu_tmpfs_links_save(s, path);
	return id;
}

/* An endpoint whose record is complete except for its peer. */
struct endpoint {
	struct sock *sk;
	struct ksu_unix_endpoint_rec rec;
};

/*
 * This runs last. The peer may be a file in a queued message, so whether it is kept is
 * known only once all queues have been saved.
 */
static void emit_endpoint(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct endpoint *end = live;

	save_peer(s, end->sk, &end->rec);
	ksu_emit(s, unix_endpoint, id, save_socket(s, end->sk), &end->rec);
}

static void save_endpoint(struct ksu_save *s, struct sock *sk, ksu_id_t id)
{
	struct endpoint *end = ksu_save_alloc(s, sizeof(*end));
	bool redelivered = ksu_save_find(s, unix_redelivery, sk);
	struct ksu_options options = {};

	if (!end)
		return;

	end->sk = sk;
	end->rec.socket = ksu_socket_save(s, sk, &options);
	end->rec.state = READ_ONCE(sk->sk_state);
	end->rec.backlog = READ_ONCE(sk->sk_max_ack_backlog);
	end->rec.bound = ksu_unix_is_bound(sk) && !redelivered;
	if (end->rec.bound && unix_sk(sk)->path.dentry)
		end->rec.path = save_bound_path(s, &unix_sk(sk)->path);
	save_peer_creds(s, sk, &end->rec);

	/* In a dry run the server is still reading, so its queue says nothing about an update. */
	if (!redelivered || !s->dry_run)
		ksu_save_later(s, ksu_unix_save_queue, sk, id);
	ksu_save_last(s, emit_endpoint, end, id);
}

/* Saves all of @sk, unless that has been done, and returns the id of its unix_socket record. */
ksu_id_t ksu_unix_save(struct ksu_save *s, struct sock *sk)
{
	ksu_id_t socket = save_socket(s, sk), id;

	if (ksu_save_once(s, unix_endpoint, sk, &id))
		save_endpoint(s, sk, id);
	return socket;
}

static bool unix_owns_file(struct file *file)
{
	return unix_get_socket(file);
}

static ksu_id_t unix_save_file(struct ksu_save *s, struct file *file)
{
	struct sock *sk = ksu_file_sock(file);

	/* A process that shares it and is not kept, often systemd, would bind the name again. */
	if (ksu_unix_is_bound(sk))
		ksu_refuse_shared(s, file, "the named Unix socket");
	if (ksu_save_find(s, unix_redelivery, sk))
		ksu_refuse(s, "a Unix socket that a queued message passes cannot be redelivered");
	return ksu_unix_save(s, sk);
}

static const char *unix_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_unix_socket_rec *rec = ksu_rec(obj, unix_socket);
	const struct ksu_object *end = ksu_first_child(obj, unix_endpoint);
	const struct sockaddr_un *name = rec->name.data;

	if (rec->type != SOCK_STREAM && rec->type != SOCK_DGRAM && rec->type != SOCK_SEQPACKET)
		return "its type is unknown";
	if (rec->name.len && (rec->name.len <= sizeof(sa_family_t) || name->sun_family != AF_UNIX))
		return "its name is invalid";
	return end && end->sibling ? "it has two endpoints" : NULL;
}

static const char *endpoint_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_unix_endpoint_rec *rec = ksu_rec(obj, unix_endpoint);
	const struct ksu_unix_socket_rec *own = ksu_rec(obj->parent, unix_socket);
	const struct ksu_socket_rec *socket = ksu_socket_rec(image, rec->socket);
	const struct ksu_object *peer = ksu_image_object(image, rec->peer);
	const struct sockaddr_un *name = own->name.data;
	bool established = rec->state == TCP_ESTABLISHED;
	bool connects = own->type != SOCK_DGRAM;

	if (socket->family != AF_UNIX || socket->type != own->type)
		return "it is not a Unix socket of its type";
	if (rec->state != TCP_CLOSE && !established &&
	    !(rec->state == TCP_LISTEN && connects && rec->bound))
		return "its state is impossible";
	if (rec->bound && (!own->name.len || !name->sun_path[0] != !rec->path))
		return "it is bound, but its name is missing or does not match its path";
	if ((connects && established != !!peer) ||
	    (peer && ksu_rec(peer, unix_socket)->type != own->type) ||
	    (rec->reconnect && (connects || !peer)) || (rec->disconnected && !peer))
		return "its peer does not match its type or state";
	return NULL;
}

static int bind_path(struct sock *sk, struct unix_address *addr, const struct path *path)
{
	if (IS_ERR(path))
		return PTR_ERR(path);
	if (!S_ISSOCK(d_backing_inode(path->dentry)->i_mode))
		return -ENOTSOCK;
	return ksu_unix_bind_path(sk, addr, path);
}

static int restore_name(struct ksu_restore *r, struct sock *sk, struct ksu_bytes name,
			const struct ksu_unix_endpoint_rec *end)
{
	struct sockaddr_un *sunaddr = (void *)name.data;
	struct unix_address *addr;
	int err = 0;

	if (!name.len)
		return 0;
	if (end && end->bound && !end->path)
		return ksu_unix_bind_abstract(sk, sunaddr, name.len);

	addr = ksu_unix_create_addr(sunaddr, name.len);
	if (!addr)
		return -ENOMEM;
	if (end && end->bound)
		err = bind_path(sk, addr, ksu_restore_get(r, end->path));
	else
		unix_sk(sk)->addr = addr;
	if (err)
		ksu_unix_release_addr(addr);
	return err;
}

static void *unix_socket_create(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_unix_socket_rec *rec = ksu_rec(obj, unix_socket);
	const struct ksu_object *child = ksu_first_child(obj, unix_endpoint);
	const struct ksu_unix_endpoint_rec *end = child ? ksu_rec(child, unix_endpoint) : NULL;
	struct socket *sock;
	int err;

	if (end) {
		sock = ksu_socket_create(r, end->socket, NULL);
		err = PTR_ERR_OR_ZERO(sock);
	} else {
		err = __sock_create(&init_net, AF_UNIX, rec->type, 0, &sock, false);
	}
	if (err)
		return ERR_PTR(err);

	err = restore_name(r, sock->sk, rec->name, end);
	if (!err)
		return sock;

	sock_release(sock);
	return ERR_PTR(ksu_restore_fail(r, err, "cannot bind the Unix socket %*pE: %pe",
					(int)(rec->name.len - sizeof(sa_family_t)),
					rec->name.data + sizeof(sa_family_t), ERR_PTR(err)));
}

/* Closes a socket that has no endpoint, before any task can see it open. */
static void unix_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	struct socket *sock = obj->live;

	if (!ksu_first_child(obj, unix_endpoint) && !sock->file) {
		sock_release(sock);
		obj->live = NULL;
	}
}

/*
 * Returns true for a socket that was not kept, such as /dev/log. That includes a
 * datagram socket whose unread messages are redelivered.
 */
static bool is_not_kept(const struct ksu_object *socket)
{
	const struct ksu_object *end = ksu_first_child(socket, unix_endpoint);

	return !end ||
	       (ksu_first_child(end, unix_redelivery) && !ksu_rec(end, unix_endpoint)->peer);
}

static const struct ksu_kind unix_kind = {
	.owns_file	= unix_owns_file,
	.save_file	= unix_save_file,
	.validate	= unix_validate,
	.create		= unix_socket_create,
	.open_file	= ksu_socket_open_file,
	.commit		= unix_commit,
	.put		= ksu_socket_put,
	.is_common	= is_not_kept,
	.outlives_users	= true,
	.independent_of	= KSU_TYPE_cred,
};

ksu_register_kind(unix_socket, unix_kind);

/*
 * Returns the sock of the unix_socket record @id, for use in &ksu_kind.link. It asks
 * the endpoint if there is one, because a connection on a listener's queue no longer
 * has a struct socket.
 */
struct sock *ksu_unix_sock(struct ksu_restore *r, ksu_id_t id)
{
	struct ksu_object *obj = ksu_image_object(&r->image, id);
	struct ksu_object *end = ksu_first_child(obj, unix_endpoint);

	return end ? end->live : ((struct socket *)obj->live)->sk;
}

static void *endpoint_create(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_unix_endpoint_rec *rec = ksu_rec(obj, unix_endpoint);
	const struct cred *cred = ksu_restore_get_optional(r, rec->peer_cred);
	struct socket *sock = ksu_restore_get(r, obj->parent->id);
	struct sock *sk;

	if (IS_ERR(cred) || IS_ERR(sock))
		return IS_ERR(cred) ? ERR_CAST(cred) : sock;

	sk = sock->sk;
	sk->sk_peer_pid = get_pid(ksu_restore_get(r, rec->peer_pid));
	sk->sk_peer_cred = get_cred(cred);
	sk->sk_max_ack_backlog = rec->backlog;
	sock_hold(sk);
	return sk;
}

/*
 * Connects @sk to the socket that now has the name of @peer. If that fails, the caller
 * connects @sk to a closed socket, which is what a client sees when its server
 * restarts.
 */
static bool reconnect(struct ksu_restore *r, struct sock *sk, ksu_id_t peer)
{
	struct ksu_bytes name = ksu_rec(ksu_image_object(&r->image, peer), unix_socket)->name;
	struct sockaddr_un addr = {};
	int err;

	memcpy(&addr, name.data, min(name.len, sizeof(addr)));
	err = kernel_connect(sk->sk_socket, (void *)&addr, min(name.len, sizeof(addr)), 0);
	if (err)
		pr_notice("cannot connect a kept socket to %*pE again: %pe\n",
			  (int)strnlen(addr.sun_path, UNIX_PATH_MAX), addr.sun_path, ERR_PTR(err));
	return !err;
}

static int endpoint_link(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_unix_endpoint_rec *rec = ksu_rec(obj, unix_endpoint);
	struct sock *peer = rec->peer ? ksu_unix_sock(r, rec->peer) : NULL;
	struct sock *sk = obj->live;

	if (rec->reconnect && reconnect(r, sk, rec->peer))
		return 0;

	if (peer)
		sock_hold(peer);
	unix_state_lock(sk);
	unix_peer(sk) = peer;
	WRITE_ONCE(sk->sk_state, rec->state);
	if (rec->disconnected && sk->sk_type != SOCK_DGRAM)
		WRITE_ONCE(sk->sk_shutdown, SHUTDOWN_MASK);
	unix_state_unlock(sk);
	/* An epoll instance may have polled the socket before it had this state. */
	sk->sk_state_change(sk);
	return 0;
}

static void endpoint_put(struct ksu_restore *r, struct ksu_object *obj)
{
	if (obj->live)
		sock_put(obj->live);
}

static const struct ksu_kind endpoint_kind = {
	.validate = endpoint_validate,
	.create = endpoint_create,
	.link = endpoint_link,
	.put = endpoint_put,
};

ksu_register_kind(unix_endpoint, endpoint_kind);
