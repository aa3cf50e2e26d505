/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What sockets of every family share.
 *
 * A family has a kind of its own, which owns the file, refers to a socket
 * record, and has the struct socket as its live object.
 */
#ifndef _KSU_KINDS_SOCKET_H
#define _KSU_KINDS_SOCKET_H

#include <linux/array_size.h>
#include <linux/list.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/schema/net.h>

struct ksu_outsider;
struct net_device;
struct sk_buff;
struct sk_buff_head;
struct sock;
struct socket;

/* An option, the value that it has in a new socket, and the feature that any other needs. */
struct ksu_option_type {
	int name;
	int initial;
	const char *feature;
};

/**
 * struct ksu_option_set - the options of one level that are ints and are carried
 * @level: The level, for setsockopt().
 * @types: The options, in the order in which they are to be set.
 * @nr_types: How many.
 * @get: Reads one the way setsockopt() takes it. An errno leaves it out.
 */
struct ksu_option_set {
	int level;
	const struct ksu_option_type *types;
	unsigned int nr_types;
	int (*get)(struct sock *sk, int name, int *value);
};

#define KSU_OPTION_SET(_level, _types, _get) \
	{ .level = _level, .types = _types, .nr_types = ARRAY_SIZE(_types), .get = _get }

/* The options of one socket that differ from a new one's. Start with it zeroed. */
struct ksu_options {
	struct ksu_option list[KSU_MAX_OPTIONS];
	unsigned int count;
};

extern const struct ksu_option_set ksu_socket_options;

/* Adds what @sk has of @set. Some getters take the socket lock. */
void ksu_options_save(struct ksu_save *s, struct ksu_options *options, struct sock *sk,
		      const struct ksu_option_set *set);
/* Sets @options, each of SOL_SOCKET or in one of @sets, an array that ends with NULL. */
int ksu_options_restore(struct ksu_restore *r, struct socket *sock, struct ksu_bytes options,
			const struct ksu_option_set *const *sets);

static inline const struct ksu_socket_rec *ksu_socket_rec(const struct ksu_image *image,
							  ksu_id_t id)
{
	return ksu_rec(ksu_image_object(image, id), socket);
}

/* The sock behind @file, or NULL if it is no socket. */
struct sock *ksu_file_sock(struct file *file);
/* A process that is not kept and has a descriptor of the full sock @sk, or NULL. May sleep. */
const struct ksu_outsider *ksu_socket_outsider(struct ksu_save *s, struct sock *sk);

/*
 * Writes the socket record: @options, those of SOL_SOCKET, the owner, buffers,
 * filter, errors and shutdown state. Refuses whatever else the socket layer
 * has. The caller may hold the socket lock.
 */
ksu_id_t ksu_socket_save(struct ksu_save *s, struct sock *sk, struct ksu_options *options);
/* A new socket with all that the socket record @id holds. @sets is as above, or NULL. */
struct socket *ksu_socket_create(struct ksu_restore *r, ksu_id_t id,
				 const struct ksu_option_set *const *sets);
/* The &ksu_kind.open_file and &ksu_kind.put of a family. */
struct file *ksu_socket_open_file(struct ksu_restore *r, struct ksu_object *obj,
				  unsigned int flags, const struct cred *cred);
void ksu_socket_put(struct ksu_restore *r, struct ksu_object *obj);

/* The buffer after @skb, or the first if NULL, with a reference that lasts for the walk. */
struct sk_buff *ksu_skb_next(struct ksu_save *s, struct sk_buff_head *queue, struct sk_buff *skb);
/* Appends the data of @skb from @offset on. May sleep. */
void ksu_skb_save(struct ksu_save *s, struct ksu_blob *blob, const struct sk_buff *skb,
		  unsigned int offset);
/* A buffer that holds @data after @headroom free bytes, or an ERR_PTR(). */
struct sk_buff *ksu_skb_create(unsigned int headroom, const void *data, size_t len);

/* When the network is overdue, in jiffies after the restore. */
#define KSU_NETWORK_TIMEOUT (60 * HZ)

/**
 * struct ksu_waiter - work that needs the network, which may come up after the restore
 * @node: Private.
 * @poll: Tries the work, and says whether it is done. Called again and again
 *	from a workqueue. @late is true once the network is overdue.
 * @free: Frees the waiter, done or not.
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
/* Whether what is sent on @dev reaches the wire. */
bool ksu_device_is_up(const struct net_device *dev);
/* Tells the neighbours about each address of this machine as it comes up. */
void ksu_announce_addresses(struct ksu_restore *r);

#endif /* _KSU_KINDS_SOCKET_H */
