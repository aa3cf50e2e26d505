// SPDX-License-Identifier: GPL-2.0
/* Saves and restores the state that the socket layer keeps for every family. */
#include <linux/cred.h>
#include <linux/file.h>
#include <linux/filter.h>
#include <linux/net.h>
#include <net/sock.h>
#include <ksu/compat/net.h>
#include <ksu/kinds/bpf.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/filter.h>
#include <ksu/kinds/net_ns.h>
#include <ksu/kinds/socket.h>

/* The flags that are carried, or that the kernel sets up again by itself. */
#define CARRIED_FLAGS								\
	(BIT(SOCK_DEAD) | BIT(SOCK_DONE) | BIT(SOCK_URGINLINE) |		\
	 BIT(SOCK_KEEPOPEN) | BIT(SOCK_LINGER) | BIT(SOCK_BROADCAST) |		\
	 BIT(SOCK_TIMESTAMP) | BIT(SOCK_ZAPPED) | BIT(SOCK_USE_WRITE_QUEUE) |	\
	 BIT(SOCK_DBG) | BIT(SOCK_RCVTSTAMP) | BIT(SOCK_RCVTSTAMPNS) |		\
	 BIT(SOCK_LOCALROUTE) | BIT(SOCK_FASYNC) | BIT(SOCK_RXQ_OVFL) |		\
	 BIT(SOCK_WIFI_STATUS) | BIT(SOCK_NOFCS) | BIT(SOCK_FILTER_LOCKED) |	\
	 BIT(SOCK_SELECT_ERR_QUEUE) | BIT(SOCK_RCU_FREE) |			\
	 BIT(SOCK_TSTAMP_NEW) | BIT(SOCK_RCVMARK) |				\
	 BIT(SOCK_TIMESTAMPING_RX_SOFTWARE))

static const struct ksu_option_type socket_option_types[] = {
	{ SO_BROADCAST },
	{ SO_BUSY_POLL, .feature = "SO_BUSY_POLL" },
	{ SO_BUSY_POLL_BUDGET, .feature = "SO_BUSY_POLL" },
	{ SO_DEBUG },
	{ SO_DONTROUTE },
	{ SO_INCOMING_CPU, -1 },
	{ SO_KEEPALIVE },
	{ SO_LOCK_FILTER },
	{ SO_MARK },
	{ SO_NOFCS },
	{ SO_NO_CHECK },
	{ SO_OOBINLINE },
	{ SO_PASSCRED },
	{ SO_PASSPIDFD, .feature = "SO_PASSPIDFD" },
	{ SO_PASSSEC },
	{ SO_PEEK_OFF, -1 },
	{ SO_PREFER_BUSY_POLL, .feature = "SO_BUSY_POLL" },
	{ SO_RCVMARK },
	{ SO_REUSEPORT },
	{ SO_RXQ_OVFL },
	{ SO_SELECT_ERR_QUEUE },
	{ SO_TIMESTAMP_OLD },
	{ SO_TIMESTAMP_NEW },
	{ SO_TIMESTAMPNS_OLD },
	{ SO_TIMESTAMPNS_NEW },
	{ SO_TXREHASH, SOCK_TXREHASH_ENABLED },
	{ SO_WIFI_STATUS },
};

/* sk_callback_lock keeps sk_socket stable, which is NULL before accept() and after close(). */
static int get_socket_option(struct sock *sk, int name, int *value)
{
	int len = sizeof(*value);

	lockdep_assert_held(&sk->sk_callback_lock);

	switch (name) {
	case SO_BUSY_POLL_BUDGET:
		*value = ksu_sk_busy_poll_budget(sk);
		return 0;
	case SO_PEEK_OFF:
		*value = READ_ONCE(sk->sk_peek_off);
		return 0;
	case SO_PASSCRED:
	case SO_PASSPIDFD:
	case SO_PASSSEC:
		if (!sk->sk_socket)
			return -ENOTSOCK;
	}
	return sk_getsockopt(sk, SOL_SOCKET, name, KERNEL_SOCKPTR(value), KERNEL_SOCKPTR(&len));
}

const struct ksu_option_set ksu_socket_options =
	KSU_OPTION_SET(SOL_SOCKET, socket_option_types, get_socket_option);

struct sock *ksu_file_sock(struct file *file)
{
	struct socket *sock = sock_from_file(file);

	return sock ? sock->sk : NULL;
}

const struct ksu_outsider *ksu_socket_outsider(struct ksu_save *s, struct sock *sk)
{
	struct file *file;

	read_lock_bh(&sk->sk_callback_lock);
	file = sk->sk_socket ? sk->sk_socket->file : NULL;
	read_unlock_bh(&sk->sk_callback_lock);
	return file ? ksu_outsider_of(s, file) : NULL;
}

/* The connector keeps a socket's request there, and saves that by itself. */
static bool has_foreign_data(const struct sock *sk)
{
	return READ_ONCE(sk->sk_user_data) &&
	       !(sk->sk_family == AF_NETLINK && sk->sk_protocol == NETLINK_CONNECTOR);
}

static const char *find_blocker(const struct ksu_save *s, const struct sock *sk)
{
	if (!net_eq(sock_net(sk), &init_net) && !s->whole_system)
		return "in another network namespace";
	if (sock_flag(sk, SOCK_ZEROCOPY))
		return "with SO_ZEROCOPY";
	if (sock_flag(sk, SOCK_TXTIME))
		return "with SO_TXTIME";
	if (READ_ONCE(sk->sk_reserved_mem))
		return "with SO_RESERVE_MEM";
	if (!skb_queue_empty_lockless(&sk->sk_error_queue) &&
	    !ksu_carries_reports(sk->sk_family, sk->sk_type))
		return "with messages in its error queue";
	if (ksu_sk_has_ipsec_policy(sk))
		return "with an IPsec policy";
	if (ksu_sk_has_bpf_storage(sk))
		return "with BPF storage";
	if (has_foreign_data(sk) || (sk->sk_flags & ~CARRIED_FLAGS))
		return "that the kernel or a BPF map uses";
	return NULL;
}

/* In the image, 0 means no timeout. This value stands for a timeout of 0 jiffies. */
#define TIMEOUT_AT_ONCE 1

static u64 timeout_save(long timeout)
{
	if (timeout == MAX_SCHEDULE_TIMEOUT)
		return 0;
	return jiffies64_to_nsecs(min_t(u64, timeout, U64_MAX / TICK_NSEC / 2)) ?: TIMEOUT_AT_ONCE;
}

/* Rounds up, as setsockopt() does, because the previous kernel may have had a shorter tick. */
static long timeout_restore(u64 ns)
{
	u64 timeout = nsecs_to_jiffies64(ns);

	if (ns <= TIMEOUT_AT_ONCE)
		return ns ? 0 : MAX_SCHEDULE_TIMEOUT;
	return min_t(u64, timeout + (jiffies64_to_nsecs(timeout) < ns), LONG_MAX);
}

static void save_owner(struct ksu_socket_rec *rec, const struct sock *sk)
{
	struct socket *sock = sk->sk_socket;

	lockdep_assert_held(&sk->sk_callback_lock);

	rec->uid = from_kuid(&init_user_ns, sk->sk_uid);
	if (!sock)
		return;
	rec->gid = from_kgid(&init_user_ns, SOCK_INODE(sock)->i_gid);
	rec->mode = SOCK_INODE(sock)->i_mode & S_IALLUGO;
	rec->state = sock->state;
	rec->awaits_space = test_bit(SOCK_NOSPACE, &sock->flags) ||
			    test_bit(SOCKWQ_ASYNC_NOSPACE, &sock->wq.flags);
}

static void restore_owner(struct socket *sock, const struct ksu_socket_rec *rec)
{
	struct inode *inode = SOCK_INODE(sock);

	inode->i_uid = make_kuid(&init_user_ns, rec->uid);
	inode->i_gid = make_kgid(&init_user_ns, rec->gid);
	inode->i_mode = S_IFSOCK | rec->mode;
	sock->sk->sk_uid = inode->i_uid;
	sock->state = rec->state;
	if (rec->awaits_space) {
		set_bit(SOCK_NOSPACE, &sock->flags);
		set_bit(SOCKWQ_ASYNC_NOSPACE, &sock->wq.flags);
	}
}

/*
 * These settings bypass setsockopt(), which would cap them, double them or derive
 * others from them.
 */
static void save_settings(struct ksu_socket_rec *rec, struct sock *sk)
{
	rec->sndbuf = READ_ONCE(sk->sk_sndbuf);
	rec->rcvbuf = READ_ONCE(sk->sk_rcvbuf);
	rec->buffer_locks = sk->sk_userlocks & SOCK_BUF_LOCK_MASK;
	rec->rcvlowat = READ_ONCE(sk->sk_rcvlowat);
	rec->send_timeout = timeout_save(READ_ONCE(sk->sk_sndtimeo));
	rec->receive_timeout = timeout_save(READ_ONCE(sk->sk_rcvtimeo));
	rec->lingers = sock_flag(sk, SOCK_LINGER);
	rec->linger_timeout = timeout_save(READ_ONCE(sk->sk_lingertime));
	rec->reuse_address = sk->sk_reuse;
	rec->priority = READ_ONCE(sk->sk_priority);
	rec->paced = READ_ONCE(sk->sk_max_pacing_rate) != ULONG_MAX;
	rec->max_pacing_rate = rec->paced ? READ_ONCE(sk->sk_max_pacing_rate) : 0;
	rec->stamps = sock_flag(sk, SOCK_TIMESTAMP);
	rec->stamp = rec->stamps ? ktime_to_ns(sock_read_timestamp(sk)) : 0;
}

static void restore_settings(struct sock *sk, const struct ksu_socket_rec *rec)
{
	sk->sk_sndbuf = rec->sndbuf;
	sk->sk_rcvbuf = rec->rcvbuf;
	sk->sk_userlocks |= rec->buffer_locks;
	sk->sk_rcvlowat = max(rec->rcvlowat, 1);
	sk->sk_sndtimeo = timeout_restore(rec->send_timeout);
	sk->sk_rcvtimeo = timeout_restore(rec->receive_timeout);
	sock_valbool_flag(sk, SOCK_LINGER, rec->lingers);
	sk->sk_lingertime = timeout_restore(rec->linger_timeout);
	sk->sk_reuse = rec->reuse_address ? SK_CAN_REUSE : SK_NO_REUSE;
	sk->sk_priority = rec->priority;
	if (rec->paced) {
		sk->sk_pacing_status = SK_PACING_NEEDED;
		sk->sk_max_pacing_rate = rec->max_pacing_rate;
		sk->sk_pacing_rate = rec->max_pacing_rate;
	}
	if (rec->stamps) {
		sock_enable_timestamp(sk, SOCK_TIMESTAMP);
		sock_write_timestamp(sk, ns_to_ktime(rec->stamp));
	}
}

void ksu_socket_filter_save(struct ksu_save *s, struct ksu_blob *blob, struct sock *sk)
{
	const struct sock_fprog_kern *source;
	const struct sk_filter *filter;

	if (!rcu_access_pointer(sk->sk_filter) ||
	    ksu_blob_reserve(s, BPF_MAXINSNS * sizeof(struct sock_filter)))
		return;
	guard(rcu)();
	filter = rcu_dereference(sk->sk_filter);
	source = filter ? filter->prog->orig_prog : NULL;
	if (source)
		ksu_blob_append(s, blob, source->filter, bpf_classic_proglen(source));
	else if (filter)
		ksu_refuse(s, "a socket with an eBPF filter cannot be carried");
}

const char *ksu_socket_filter_validate(const struct ksu_blob *blob)
{
	if (blob->len % sizeof(struct sock_filter) ||
	    blob->len > BPF_MAXINSNS * sizeof(struct sock_filter))
		return "the filter has an impossible length";
	return NULL;
}

/* This cannot use sk_attach_filter(), which reads the program from user memory. */
int ksu_socket_filter_restore(struct sock *sk, const struct ksu_blob *blob)
{
	struct sk_filter *filter;
	struct bpf_prog *prog;

	if (!blob->len)
		return 0;
	prog = ksu_filter_create(blob->data, blob->len / sizeof(struct sock_filter), NULL);
	if (IS_ERR(prog))
		return PTR_ERR(prog);
	filter = kzalloc(sizeof(*filter), GFP_KERNEL);
	if (!filter) {
		bpf_prog_destroy(prog);
		return -ENOMEM;
	}
	filter->prog = prog;
	refcount_set(&filter->refcnt, 1);
	atomic_add(bpf_prog_size(filter->prog->len), &sk->sk_omem_alloc);
	rcu_assign_pointer(sk->sk_filter, filter);
	return 0;
}

ksu_id_t ksu_socket_save(struct ksu_save *s, struct sock *sk, struct ksu_options *options)
{
	const char *blocker = find_blocker(s, sk);
	struct ksu_socket_rec rec = {
		.family = sk->sk_family,
		.type = sk->sk_type,
		.protocol = sk->sk_protocol,
		.error = READ_ONCE(sk->sk_err),
		.soft_error = READ_ONCE(sk->sk_err_soft),
		.read_shut = READ_ONCE(sk->sk_shutdown) & RCV_SHUTDOWN,
		.write_shut = READ_ONCE(sk->sk_shutdown) & SEND_SHUTDOWN,
		.drops = atomic_read(&sk->sk_drops),
		.cookie = atomic64_read(&sk->sk_cookie),
	};
	ksu_id_t id;

	if (blocker)
		ksu_refuse(s, "a socket %s cannot be carried", blocker);
	save_settings(&rec, sk);
	ksu_stamping_save(s, sk, &rec);
	ksu_socket_filter_save(s, &rec.filter, sk);

	read_lock_bh(&sk->sk_callback_lock);
	save_owner(&rec, sk);
	ksu_options_save(s, options, sk, &ksu_socket_options);
	read_unlock_bh(&sk->sk_callback_lock);

	rec.options.data = options->list;
	rec.options.len = options->count * sizeof(*options->list);
	id = ksu_emit(s, socket, 0, 0, &rec);
	if (!blocker) {
		ksu_error_queue_save(s, sk, id);
		ksu_net_ns_save_for(s, sock_net(sk), id);
	}
	if (IS_ENABLED(CONFIG_CGROUP_BPF))
		ksu_socket_cgroup_save(s, sk, id);
	return id;
}

static const char *socket_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_socket_rec *rec = ksu_rec(obj, socket);

	if (rec->options.len % sizeof(struct ksu_option))
		return "an option is cut short";
	if (!uid_valid(make_kuid(&init_user_ns, rec->uid)) ||
	    !gid_valid(make_kgid(&init_user_ns, rec->gid)))
		return "the owner is invalid";
	return ksu_socket_filter_validate(&rec->filter);
}

struct socket *ksu_socket_create(struct ksu_restore *r, ksu_id_t id,
				 const struct ksu_option_set *const *sets)
{
	const struct ksu_socket_rec *rec = ksu_socket_rec(&r->image, id);
	struct net *net = ksu_net_ns_of(r, ksu_image_object(&r->image, id));
	struct socket *sock;
	struct sock *sk;
	int err;

	if (IS_ERR(net))
		return ERR_CAST(net);
	err = __sock_create(net, rec->family, rec->type, rec->protocol, &sock, false);
	if (err)
		return ERR_PTR(ksu_restore_fail(r, err, "cannot create a socket of family %u",
						rec->family));
	sk = sock->sk;
	err = ksu_options_restore(r, sock, rec->options, sets) ?:
	      ksu_stamping_restore(sk, rec) ?:
	      ksu_socket_filter_restore(sk, &rec->filter) ?:
	      ksu_error_queue_restore(sk, ksu_image_object(&r->image, id));
	if (!err && IS_ENABLED(CONFIG_CGROUP_BPF))
		err = ksu_socket_cgroup_restore(r, sk, id);
	if (err) {
		sock_release(sock);
		return ERR_PTR(err);
	}

	restore_owner(sock, rec);
	restore_settings(sk, rec);
	sk->sk_err = rec->error;
	sk->sk_err_soft = rec->soft_error;
	sk->sk_shutdown = (rec->read_shut ? RCV_SHUTDOWN : 0) |
			  (rec->write_shut ? SEND_SHUTDOWN : 0);
	atomic_set(&sk->sk_drops, rec->drops);
	atomic64_set(&sk->sk_cookie, rec->cookie);
	return sock;
}

void ksu_socket_restore_reuse(struct ksu_restore *r, struct socket *sock, ksu_id_t id)
{
	bool reuse = ksu_socket_rec(&r->image, id)->reuse_address;

	sock->sk->sk_reuse = reuse ? SK_CAN_REUSE : SK_NO_REUSE;
}

struct file *ksu_socket_open_file(struct ksu_restore *r, struct ksu_object *obj,
				  unsigned int flags, const struct cred *cred)
{
	struct socket *sock = ksu_restore_get(r, obj->id);
	const struct cred *own;
	struct file *file;

	if (IS_ERR(sock))
		return ERR_CAST(sock);
	if (!sock || !sock->sk || sock->file)
		return ERR_PTR(ksu_restore_fail(r, -EINVAL, "the image uses one socket twice"));

	own = override_creds(cred);
	file = sock_alloc_file(sock, flags, NULL);
	revert_creds(own);
	if (IS_ERR(file)) {
		/* sock_alloc_file() has released the socket, so that cannot outlive its file. */
		obj->live = NULL;
		ksu_restore_fail(r, PTR_ERR(file), "cannot open a socket: %pe", file);
		ksu_lose(r, obj);
		return file;
	}
	return get_file(file);
}

/* An exit does not linger. The loader must not either: no task runs until it is done. */
static void do_not_linger(struct sock *sk)
{
	lock_sock(sk);
	if (sk->sk_lingertime)
		sock_reset_flag(sk, SOCK_LINGER);
	release_sock(sk);
}

void ksu_socket_put(struct ksu_restore *r, struct ksu_object *obj)
{
	struct socket *sock = obj->live;

	/* The last reference is left only if all the users of the socket are lost. */
	if (r->committed && sock && sock->file && file_count(sock->file) == 1)
		do_not_linger(sock->sk);
	if (sock && sock->file)
		fput(sock->file);
	else if (sock)
		sock_release(sock);
}

static void put_skb(struct ksu_save *s, void *skb, ksu_id_t id)
{
	consume_skb(skb);
}

struct sk_buff *ksu_skb_next(struct ksu_save *s, struct sk_buff_head *queue, struct sk_buff *skb)
{
	spin_lock_irq(&queue->lock);
	skb = skb ? skb_peek_next(skb, queue) : skb_peek(queue);
	if (skb)
		skb_get(skb);
	spin_unlock_irq(&queue->lock);

	return skb && !ksu_save_on_undo(s, put_skb, skb, 0) ? skb : NULL;
}

void ksu_skb_save(struct ksu_save *s, struct ksu_blob *blob, const struct sk_buff *skb,
		  unsigned int offset)
{
	void *bounce = kmalloc(PAGE_SIZE, GFP_KERNEL);
	int err = bounce ? 0 : -ENOMEM;

	for (; !err && offset < skb->len; offset += PAGE_SIZE) {
		unsigned int len = min(skb->len - offset, PAGE_SIZE);

		err = skb_copy_bits(skb, offset, bounce, len);
		if (!err)
			ksu_blob_append(s, blob, bounce, len);
	}
	ksu_refuse_error(s, err, "read the queue of a socket");
	kfree(bounce);
}

struct sk_buff *ksu_skb_create(unsigned int headroom, const void *data, size_t len)
{
	size_t paged = min_t(size_t, round_down(len, PAGE_SIZE), MAX_SKB_FRAGS * PAGE_SIZE);
	struct sk_buff *skb;
	int err = -ENOMEM;

	skb = alloc_skb_with_frags(headroom + len - paged, paged, PAGE_ALLOC_COSTLY_ORDER, &err,
				   GFP_KERNEL);
	if (!skb)
		return ERR_PTR(err);
	skb_reserve(skb, headroom);
	skb_put(skb, len - paged);
	skb->data_len = paged;
	skb->len = len;
	skb_store_bits(skb, 0, data, len);
	return skb;
}

void ksu_skb_requeue(struct sock *sk, struct sk_buff *skb, u32 drops)
{
	SOCK_SKB_CB(skb)->dropcount = drops;
	skb_set_owner_r(skb, sk);
	skb_queue_tail(&sk->sk_receive_queue, skb);
}

static const struct ksu_kind socket_kind = {
	.validate = socket_validate,
};
ksu_register_kind(socket, socket_kind);
