/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Declares the code that sockets of every family share.
 *
 * Each family has a kind of its own. That kind owns the file, its record refers to a
 * socket record, and its live object is the struct socket.
 */
#ifndef _KSU_KINDS_SOCKET_H
#define _KSU_KINDS_SOCKET_H

#include <linux/array_size.h>
#include <linux/list.h>
#include <linux/net.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/schema/net.h>

struct ksu_outsider;
struct net_device;
struct sk_buff;
struct sk_buff_head;
struct sock;
struct socket;

/*
 * Describes one socket option. @initial is its value in a new socket, and is not
 * saved. Any other value needs @feature, if that is set, of the next kernel.
 */
struct ksu_option_type {
	int name;
	int initial;
	const char *feature;
};

/**
 * struct ksu_option_set - the integer options of one level that are carried
 * @level: The level, for setsockopt().
 * @types: The options, in the order in which they are to be set.
 * @nr_types: The length of @types.
 * @get: Reads an option, in the form that setsockopt() takes. If it returns an
 *	errno, the option is not saved.
 */
struct ksu_option_set {
	int level;
	const struct ksu_option_type *types;
	unsigned int nr_types;
	int (*get)(struct sock *sk, int name, int *value);
};

#define KSU_OPTION_SET(_level, _types, _get) \
	{ .level = _level, .types = _types, .nr_types = ARRAY_SIZE(_types), .get = _get }

/* Collects the options in which a socket differs from a new one. It must start out zeroed. */
struct ksu_options {
	struct ksu_option list[KSU_MAX_OPTIONS];
	unsigned int count;
};

extern const struct ksu_option_set ksu_socket_options;

/*
 * Adds to @options those options of @set that @sk has changed. The caller must not
 * hold the socket lock for an IP or TCP set, whose getters may take it.
 */
void ksu_options_save(struct ksu_save *s, struct ksu_options *options, struct sock *sk,
		      const struct ksu_option_set *set);
/*
 * Sets @options on @sock. Each must be in ksu_socket_options or in one of @sets, which
 * is NULL or an array that ends with NULL.
 */
int ksu_options_restore(struct ksu_restore *r, struct socket *sock, struct ksu_bytes options,
			const struct ksu_option_set *const *sets);

static inline const struct ksu_socket_rec *ksu_socket_rec(const struct ksu_image *image,
							  ksu_id_t id)
{
	return ksu_rec(ksu_image_object(image, id), socket);
}

/* Returns the sock behind @file, or NULL if @file is not a socket. */
struct sock *ksu_file_sock(struct file *file);
/*
 * Returns a process that is not kept and has a descriptor of the full sock @sk, or
 * NULL. It may sleep.
 */
const struct ksu_outsider *ksu_socket_outsider(struct ksu_save *s, struct sock *sk);

/* Returns whether the error queue of such a socket, and the stamps of its data, are carried. */
static inline bool ksu_carries_reports(int family, int type)
{
	return (family == AF_INET || family == AF_INET6 || family == AF_PACKET) &&
	       type != SOCK_STREAM;
}

/* These save the error queue of @sk as children of its socket record, and restore it. */
void ksu_error_queue_save(struct ksu_save *s, struct sock *sk, ksu_id_t socket);
int ksu_error_queue_restore(struct sock *sk, const struct ksu_object *socket);

/* These save and restore SO_TIMESTAMPING. If @sk is a TCP sock, the first needs it locked. */
void ksu_stamping_save(struct ksu_save *s, struct sock *sk, struct ksu_socket_rec *rec);
int ksu_stamping_restore(struct sock *sk, const struct ksu_socket_rec *rec);

/* These save, check and restore a classic filter. Any other filter blocks the update. */
void ksu_socket_filter_save(struct ksu_save *s, struct ksu_blob *blob, struct sock *sk);
const char *ksu_socket_filter_validate(const struct ksu_blob *blob);
int ksu_socket_filter_restore(struct sock *sk, const struct ksu_blob *blob);

/*
 * Writes the socket record of @sk, and returns its id. The record has @options, the
 * options of SOL_SOCKET, the owner, the buffer sizes, the filter, the errors and the
 * shutdown state. Any other state of the socket layer blocks the update. The caller
 * may hold the socket lock.
 */
ksu_id_t ksu_socket_save(struct ksu_save *s, struct sock *sk, struct ksu_options *options);
/*
 * Returns a new socket with the state of the socket record @id, or an ERR_PTR(). @sets
 * is passed to ksu_options_restore().
 */
struct socket *ksu_socket_create(struct ksu_restore *r, ksu_id_t id,
				 const struct ksu_option_set *const *sets);
/* Sets SO_REUSEADDR as the socket record @id has it, after a bind that had to override it. */
void ksu_socket_restore_reuse(struct ksu_restore *r, struct socket *sock, ksu_id_t id);
/* Every family uses these two as its &ksu_kind.open_file and &ksu_kind.put. */
struct file *ksu_socket_open_file(struct ksu_restore *r, struct ksu_object *obj,
				  unsigned int flags, const struct cred *cred);
void ksu_socket_put(struct ksu_restore *r, struct ksu_object *obj);

/*
 * Returns the buffer that follows @skb in @queue, the first one if @skb is NULL, or
 * NULL at the end. The save keeps a reference to the buffer until it ends.
 */
struct sk_buff *ksu_skb_next(struct ksu_save *s, struct sk_buff_head *queue, struct sk_buff *skb);
/* Appends the data of @skb, from @offset on, to @blob. It may sleep. */
void ksu_skb_save(struct ksu_save *s, struct ksu_blob *blob, const struct sk_buff *skb,
		  unsigned int offset);
/* Returns a new buffer with @headroom free bytes and a copy of @data, or an ERR_PTR(). */
struct sk_buff *ksu_skb_create(unsigned int headroom, const void *data, size_t len);
/* Appends @skb to the receive queue, even beyond its limit. @drops is for SO_RXQ_OVFL. */
void ksu_skb_requeue(struct sock *sk, struct sk_buff *skb, u32 drops);

/* How long after the restore the network is expected to be up, in jiffies. */
#define KSU_NETWORK_TIMEOUT (60 * HZ)

/**
 * struct ksu_waiter - work that must wait for the network to come up after a restore
 * @node: Its place on a list of waiters.
 * @poll: Tries the work, and returns whether it is done. A workqueue calls it
 *	until it is. @late is true once KSU_NETWORK_TIMEOUT has passed.
 * @free: Frees the waiter, when it is done or has been cancelled.
 */
struct ksu_waiter {
	struct list_head node;
	bool (*poll)(struct ksu_waiter *waiter, bool late);
	void (*free)(struct ksu_waiter *waiter);
};

/* Adds @waiter to the new waiters of @r, which are not polled before the gate opens. */
void ksu_await(struct ksu_restore *r, struct ksu_waiter *waiter);
/* Returns the list of those waiters. */
struct list_head *ksu_new_waiters(struct ksu_restore *r);
/* Starts to poll the waiters on @list, and empties it. KSU_NETWORK_TIMEOUT counts from now. */
void ksu_await_start(struct list_head *list);
/* Frees the waiters of @r that have not been started. */
void ksu_await_cancel(struct ksu_restore *r);
/* Returns whether packets that are sent on @dev reach the wire. */
bool ksu_device_is_up(const struct net_device *dev);
/* Adds a waiter that announces each address of this machine to its neighbours as it comes up. */
void ksu_announce_addresses(struct ksu_restore *r);

#endif /* _KSU_KINDS_SOCKET_H */
