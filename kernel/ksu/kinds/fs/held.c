// SPDX-License-Identifier: GPL-2.0
/*
 * Carries the held files. The new kernel keeps each of them open on behalf of a process
 * that starts afresh, so that a listener goes on queueing connections and a FIFO keeps
 * its reader.
 */

#include <linux/file.h>
#include <linux/in.h>
#include <linux/ksu_held.h>
#include <linux/mutex.h>
#include <linux/slab.h>
#include <linux/un.h>
#include <net/ipv6.h>
#include <net/sock.h>
#include <ksu/engine/access.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/socket.h>
#include <ksu/schema/unix.h>

#include "held.h"

struct held {
	struct list_head node;
	struct file *file;
};

struct address {
	union {
		struct sockaddr_storage storage;
		struct sockaddr any;
		struct sockaddr_in in;
		struct sockaddr_in6 in6;
		struct sockaddr_un un;
	};
	int len;
};

/*
 * The held files outlive the restore, and bind() in any task looks at them. held_lock
 * protects the list.
 */
static LIST_HEAD(held_files);
static DEFINE_MUTEX(held_lock);

void ksu_held_save(struct ksu_save *s, struct file *file)
{
	struct ksu_held_file_rec rec = { .file = ksu_file_save(s, file) };
	ksu_id_t id;

	if (ksu_save_once(s, held_file, file, &id))
		ksu_emit(s, held_file, id, 0, &rec);
}

static void *held_create(struct ksu_restore *r, struct ksu_object *obj)
{
	struct file *file = ksu_restore_get(r, ksu_rec(obj, held_file)->file);
	struct held *held;

	if (IS_ERR(file))
		return file;
	held = kmalloc(sizeof(*held), GFP_KERNEL);
	if (!held)
		return ERR_PTR(-ENOMEM);
	INIT_LIST_HEAD(&held->node);
	held->file = get_file(file);
	return held;
}

static void release_held(struct held *held)
{
	lockdep_assert_held(&held_lock);

	list_del(&held->node);
	fput(held->file);
	kfree(held);
}

static void held_put(struct ksu_restore *r, struct ksu_object *obj)
{
	struct held *held = obj->live;

	guard(mutex)(&held_lock);
	if (held && r->committed)
		list_add(&held->node, &held_files);
	else if (held)
		release_held(held);
}

static const struct ksu_kind held_kind = {
	.create	= held_create,
	.put	= held_put,
};

ksu_register_kind(held_file, held_kind);

int ksu_held_release(void)
{
	struct held *held, *next;
	int nr_sockets = 0;

	guard(mutex)(&held_lock);
	list_for_each_entry_safe(held, next, &held_files, node) {
		nr_sockets += !!ksu_file_sock(held->file);
		release_held(held);
	}
	return nr_sockets;
}

/* Both addresses must be padded with zeroes. */
static bool is_same_address(const struct address *a, const struct address *b)
{
	if (a->any.sa_family != b->any.sa_family)
		return false;

	switch (a->any.sa_family) {
	case AF_INET:
		return a->in.sin_port && a->in.sin_port == b->in.sin_port &&
		       a->in.sin_addr.s_addr == b->in.sin_addr.s_addr;
	case AF_INET6:
		return a->in6.sin6_port && a->in6.sin6_port == b->in6.sin6_port &&
		       ipv6_addr_equal(&a->in6.sin6_addr, &b->in6.sin6_addr);
	case AF_UNIX:
		if (a->un.sun_path[0])
			return !strncmp(a->un.sun_path, b->un.sun_path, UNIX_PATH_MAX);
		return a->len > sizeof(sa_family_t) && a->len == b->len && !memcmp(a, b, a->len);
	default:
		return false;
	}
}

static int device_of(const struct sock *sk, const struct address *address)
{
	if (address->any.sa_family == AF_INET6 && address->in6.sin6_scope_id)
		return address->in6.sin6_scope_id;
	return READ_ONCE(sk->sk_bound_dev_if);
}

/* Returns whether @sk, if it were bound to @wanted, would serve the same clients as @held. */
static bool would_replace(const struct sock *sk, const struct address *wanted, struct sock *held)
{
	struct address present = {};

	if (!held || held->sk_family != sk->sk_family || held->sk_type != sk->sk_type ||
	    held->sk_protocol != sk->sk_protocol || !net_eq(sock_net(held), sock_net(sk)))
		return false;
	present.len = kernel_getsockname(held->sk_socket, &present.any);
	return is_same_address(wanted, &present) &&
	       device_of(sk, wanted) == device_of(held, &present);
}

static bool take_held(int fd, const struct sock *sk, const struct address *wanted)
{
	struct held *held;

	guard(mutex)(&held_lock);
	list_for_each_entry(held, &held_files, node) {
		if (!would_replace(sk, wanted, ksu_file_sock(held->file)))
			continue;
		if (!ksu_is_privileged() ||
		    replace_fd(fd, held->file, get_close_on_exec(fd) ? O_CLOEXEC : 0) < 0)
			return false;
		release_held(held);
		return true;
	}
	return false;
}

bool ksu_take_held_socket(int fd, struct sockaddr __user *name, int len)
{
	struct address wanted = { .len = len };
	struct socket *sock;
	bool taken;
	int err;

	if (likely(list_empty(&held_files)) || move_addr_to_kernel(name, len, &wanted.storage))
		return false;
	sock = sockfd_lookup(fd, &err);
	if (!sock)
		return false;
	taken = take_held(fd, sock->sk, &wanted);
	sockfd_put(sock);
	return taken;
}
