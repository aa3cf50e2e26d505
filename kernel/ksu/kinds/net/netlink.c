// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores netlink sockets. netlink_protocol.c says which of them.
 *
 * Listeners miss what happens during the update. If the network or the devices have
 * changed, a listener is sent the difference or, where that is not known, gets ENOBUFS.
 * Audit records describe no state that could be compared. The listeners of the other
 * protocols are carried only with the whole system, and join their groups once the loader
 * has put back what they watch.
 */

#include <linux/cred.h>
#include <linux/device.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/xarray.h>
#include <ksu/compat/net.h>
#include <ksu/kinds/disconnect.h>
#include <ksu/kinds/netlink.h>
#include <ksu/kinds/socket.h>
#include <ksu/schema/netlink.h>

#include "../../../../net/core/dev.h"
#include "../../../../net/netlink/af_netlink.h"
#include "../../../../net/netlink/ksu_netlink.h"

static const struct ksu_option_type netlink_option_types[] = {
	{ NETLINK_BROADCAST_ERROR },
	{ NETLINK_CAP_ACK },
	{ NETLINK_EXT_ACK },
	{ NETLINK_GET_STRICT_CHK },
	{ NETLINK_LISTEN_ALL_NSID },
	{ NETLINK_NO_ENOBUFS },
	{ NETLINK_PKTINFO },
};

/* This cannot use netlink_getsockopt(), which writes the value to user memory. */
static int get_netlink_option(struct sock *sk, int name, int *value)
{
	static const u8 flags[] = {
		[NETLINK_BROADCAST_ERROR]	= NETLINK_F_BROADCAST_SEND_ERROR,
		[NETLINK_CAP_ACK]		= NETLINK_F_CAP_ACK,
		[NETLINK_EXT_ACK]		= NETLINK_F_EXT_ACK,
		[NETLINK_GET_STRICT_CHK]	= NETLINK_F_STRICT_CHK,
		[NETLINK_LISTEN_ALL_NSID]	= NETLINK_F_LISTEN_ALL_NSID,
		[NETLINK_NO_ENOBUFS]		= NETLINK_F_RECV_NO_ENOBUFS,
		[NETLINK_PKTINFO]		= NETLINK_F_RECV_PKTINFO,
	};

	*value = test_bit(flags[name], &nlk_sk(sk)->flags);
	return 0;
}

static const struct ksu_option_set netlink_options =
	KSU_OPTION_SET(SOL_NETLINK, netlink_option_types, get_netlink_option);

/* Generic netlink has more groups than the mask has bits, and ksu_genl_save() saves those. */
static u64 read_groups(struct ksu_save *s, const struct netlink_sock *nlk)
{
	unsigned int bit;
	u64 groups = 0;

	if (nlk->sk.sk_protocol == NETLINK_GENERIC)
		return 0;
	ksu_netlink_lock_table();
	for_each_set_bit(bit, nlk->groups, nlk->ngroups) {
		if (bit < BITS_PER_TYPE(groups))
			groups |= BIT_ULL(bit);
		else
			ksu_refuse(s, "a netlink socket in group %u cannot be carried", bit + 1);
	}
	ksu_netlink_unlock_table();
	return groups;
}

static void save_message(struct ksu_save *s, const struct sk_buff *skb, ksu_id_t id)
{
	const struct netlink_skb_parms *parms = &NETLINK_CB(skb);
	struct ksu_netlink_message_rec rec = {
		.port = parms->portid,
		.group = parms->dst_group,
		.pid = parms->creds.pid,
		.uid = from_kuid(&init_user_ns, parms->creds.uid),
		.gid = from_kgid(&init_user_ns, parms->creds.gid),
		.has_nsid = parms->nsid_is_set,
		.nsid = parms->nsid_is_set ? parms->nsid : 0,
	};

	ksu_skb_save(s, &rec.data, skb, 0);
	ksu_emit(s, netlink_message, 0, id, &rec);
}

/*
 * Blocks the update if the peer is not kept, unless the socket may be disconnected.
 * The record need not say so, because a netlink socket does not notice that its peer
 * has closed.
 */
static void check_peer(struct ksu_save *s, struct sock *sk)
{
	u32 port = READ_ONCE(nlk_sk(sk)->dst_portid);
	struct sock *peer = ksu_netlink_lookup(sock_net(sk), sk->sk_protocol, port);

	if (!peer)
		return;
	if (!nlk_test_bit(KERNEL_SOCKET, peer) && !ksu_save_find(s, netlink, peer))
		ksu_disconnect_or_refuse(s, "its netlink peer, port %u, is not kept", port);
	sock_put(peer);
}

/* Returns the port id of the socket, or 0 if it is not bound. */
static u32 port_of(const struct netlink_sock *nlk)
{
	return READ_ONCE(nlk->bound) ? READ_ONCE(nlk->portid) : 0;
}

/* This runs behind the gate, so that no packet can cause an event that a listener would miss. */
static void save_sock(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct sock *sk = live;
	const struct netlink_sock *nlk = nlk_sk(sk);
	struct ksu_netlink_rec rec = {
		.port = port_of(nlk),
		.groups = read_groups(s, nlk),
		.connected = READ_ONCE(sk->sk_state) == NETLINK_CONNECTED,
		.peer_port = READ_ONCE(nlk->dst_portid),
		.peer_group = READ_ONCE(nlk->dst_group),
	};
	struct ksu_options options = {};
	unsigned int nr_messages = 0;
	struct sk_buff *skb = NULL;

	/*
	 * Save the state before the queue. A change between the two is then reported
	 * twice, rather than not at all.
	 */
	if (sk->sk_protocol == NETLINK_ROUTE)
		ksu_rtnl_save(s, sock_net(sk), rec.groups);
	else if (sk->sk_protocol == NETLINK_GENERIC)
		ksu_genl_save(s, sk, id);
	else if (sk->sk_protocol == NETLINK_KOBJECT_UEVENT && rec.groups)
		rec.devices = ksu_devices_digest();
	ksu_netlink_save_client(s, sk, rec.port, id);

	ksu_options_save(s, &options, sk, &netlink_options);
	rec.socket = ksu_socket_save(s, sk, &options);
	ksu_emit(s, netlink, id, 0, &rec);
	for (; (skb = ksu_skb_next(s, &sk->sk_receive_queue, skb)); nr_messages++)
		save_message(s, skb, id);
	if (IS_ENABLED(CONFIG_AUDIT) && sk->sk_protocol == NETLINK_AUDIT)
		ksu_audit_save(s, sk, id, nr_messages);
	check_peer(s, sk);
}

static bool netlink_owns_file(struct file *file)
{
	struct sock *sk = ksu_file_sock(file);

	return sk && sk->sk_family == AF_NETLINK;
}

/*
 * A position in a dump means nothing to the next kernel, so this queues the rest of the dump.
 * It fills the buffer no further than a read would, and shows only what the reader may see.
 * Returns whether the dump has ended.
 */
static bool finish_dump(struct sock *sk, struct task_struct *reader)
{
	const struct netlink_sock *nlk = nlk_sk(sk);
	const struct cred *cred, *own;

	if (!READ_ONCE(nlk->cb_running) || !reader)
		return !READ_ONCE(nlk->cb_running);
	cred = get_task_cred(reader);
	own = override_creds(cred);
	while (READ_ONCE(nlk->cb_running) &&
	       sk_rmem_alloc_get(sk) <= READ_ONCE(sk->sk_rcvbuf) / 2 && !ksu_netlink_dump(sk))
		cond_resched();
	revert_creds(own);
	put_cred(cred);
	return !READ_ONCE(nlk->cb_running);
}

static ksu_id_t netlink_save_file(struct ksu_save *s, struct file *file)
{
	struct sock *sk = ksu_file_sock(file);
	const struct netlink_sock *nlk = nlk_sk(sk);
	ksu_id_t id = 0;

	if (!ksu_netlink_check(s, sk, port_of(nlk), READ_ONCE(nlk->subscriptions)))
		return 0;
	if (!finish_dump(sk, s->where.task)) {
		ksu_refuse_as_passing(s);
		ksu_refuse(s, "a netlink socket in the middle of a long dump cannot be carried");
	} else if (ksu_save_once(s, netlink, sk, &id)) {
		ksu_save_last(s, save_sock, sk, id);
	}
	return id;
}

static const char *netlink_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_netlink_rec *rec = ksu_rec(obj, netlink);
	const struct ksu_socket_rec *socket = ksu_socket_rec(image, rec->socket);
	const struct ksu_object *message;

	if (socket->family != AF_NETLINK || !ksu_netlink_is_carried(socket->protocol))
		return "it is not a netlink socket of a protocol that is carried";
	if (rec->connected ? !rec->port : rec->peer_port || rec->peer_group)
		return "its peer does not match its state";
	ksu_for_each_child(message, obj, netlink_message)
		if (ksu_rec(message, netlink_message)->data.len > KMALLOC_MAX_SIZE)
			return "a message is too large";
	return NULL;
}

/*
 * The port ids of the sockets in the image, from early boot until the restore ends.
 * This is static because a hook consults it whenever any task binds a netlink socket.
 * It relies on the XArray's own locking.
 */
static DEFINE_XARRAY(reserved_ports);

static unsigned long port_key(int protocol, u32 port)
{
	return (unsigned long)protocol << 32 | port;
}

/* A socket without a file is exempt, because the restore binds its sockets before they have one. */
bool __ksu_netlink_denies(const struct sock *sk, u32 portid)
{
	return xa_load(&reserved_ports, port_key(sk->sk_protocol, portid)) &&
	       net_eq(sock_net(sk), &init_net) && sk->sk_socket->file;
}

static int reserve_port(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_netlink_rec *rec = ksu_rec(obj, netlink);
	int protocol = ksu_socket_rec(&r->image, rec->socket)->protocol;

	if (protocol == NETLINK_NETFILTER)
		ksu_conntrack_expect_listeners(rec->groups);
	if (!rec->port || ksu_first_child(ksu_image_object(&r->image, rec->socket), in_net_ns))
		return 0;
	return xa_insert(&reserved_ports, port_key(protocol, rec->port), xa_mk_value(0),
			 GFP_KERNEL);
}

/* The previous kernel had accepted the message, so it is charged even beyond the socket's limit. */
static int restore_message(struct sock *sk, const struct ksu_netlink_message_rec *rec)
{
	struct sk_buff *skb = rec->late_data.len ?
			      ksu_skb_create(0, rec->late_data.data, rec->late_data.len) :
			      ksu_skb_create(0, rec->data.data, rec->data.len);

	if (IS_ERR(skb))
		return PTR_ERR(skb);
	NETLINK_CB(skb) = (struct netlink_skb_parms){
		.creds.pid = rec->pid,
		.creds.uid = make_kuid(&init_user_ns, rec->uid),
		.creds.gid = make_kgid(&init_user_ns, rec->gid),
		.portid = rec->port,
		.dst_group = rec->group,
		.nsid_is_set = rec->has_nsid,
		.nsid = rec->nsid,
	};
	atomic_add(skb->truesize, &sk->sk_rmem_alloc);
	ksu_netlink_skb_set_owner_r(skb, sk);
	skb_queue_tail(&sk->sk_receive_queue, skb);
	return 0;
}

/* The socket gets its port id last, so that no new message can get ahead of the saved ones. */
static int restore_sock(struct sock *sk, const struct ksu_object *obj)
{
	const struct ksu_netlink_rec *rec = ksu_rec(obj, netlink);
	const struct ksu_object *message;
	int err;

	sk->sk_state = rec->connected ? NETLINK_CONNECTED : NETLINK_UNCONNECTED;
	nlk_sk(sk)->dst_portid = rec->peer_port;
	nlk_sk(sk)->dst_group = rec->peer_group;
	ksu_for_each_child(message, obj, netlink_message) {
		err = restore_message(sk, ksu_rec(message, netlink_message));
		if (err)
			return err;
	}
	return rec->port ? ksu_netlink_insert(sk, rec->port) : 0;
}

static void *create_socket(struct ksu_restore *r, struct ksu_object *obj)
{
	static const struct ksu_option_set *const sets[] = { &netlink_options, NULL };
	struct socket *sock = ksu_socket_create(r, ksu_rec(obj, netlink)->socket, sets);
	int err;

	if (IS_ERR(sock))
		return sock;
	err = restore_sock(sock->sk, obj);
	if (!err)
		return sock;
	sock_release(sock);
	return ERR_PTR(err);
}

/*
 * Processes the pending link events, which the kernel delays by up to a second. A link
 * that the new boot has just brought up would otherwise be reported as down, and then
 * as up again.
 */
static void flush_link_events(void)
{
	rtnl_lock();
	linkwatch_run_queue();
	rtnl_unlock();
}

/*
 * Returns whether @sk joins its groups at the commit, and without setsockopt().
 *
 * Audit would check the loader's capabilities, although the previous kernel has admitted
 * the listener, and would tell all others that the loader has joined. A kept udevd must
 * not hear of the devices that the boot or the restore adds, since it knows them already.
 */
static bool joins_at_commit(const struct ksu_restore *r, const struct sock *sk)
{
	return sk->sk_protocol == NETLINK_AUDIT ||
	       (sk->sk_protocol == NETLINK_KOBJECT_UEVENT && r->whole_system);
}

static int prepare_join(struct ksu_restore *r, struct sock *sk, unsigned long groups)
{
	int err = ksu_netlink_prepare_join(sk, groups);

	if (err)
		return ksu_restore_fail(r, err, "cannot join the netlink groups %#lx: %pe", groups,
					ERR_PTR(err));
	/* No udevd has waited for the devices. One that is still being probed would seem gone. */
	if (sk->sk_protocol == NETLINK_KOBJECT_UEVENT)
		wait_for_device_probe();
	return 0;
}

int ksu_netlink_add_membership(struct socket *sock, int group)
{
	return sock->ops->setsockopt(sock, SOL_NETLINK, NETLINK_ADD_MEMBERSHIP,
				     KERNEL_SOCKPTR(&group), sizeof(group));
}

/*
 * This has to wait until the socket has a file, because a broadcast may check that
 * file's credentials.
 */
static int join_groups(struct ksu_restore *r, struct ksu_object *obj)
{
	unsigned long groups = ksu_rec(obj, netlink)->groups;
	struct socket *sock = obj->live;
	int bit, err = sock->file ? 0 : -EINVAL;

	if (groups && joins_at_commit(r, sock->sk))
		return err ?: prepare_join(r, sock->sk, groups);
	if (groups && sock->sk->sk_protocol == NETLINK_ROUTE)
		flush_link_events();
	for_each_set_bit(bit, &groups, BITS_PER_LONG)
		err = err ?: ksu_netlink_add_membership(sock, bit + 1);
	return err;
}

static struct sock *sock_of(const struct ksu_object *obj)
{
	return ((struct socket *)obj->live)->sk;
}

/*
 * Adds to @own those of @changes that a broadcast would deliver to @sk. They all
 * arrive before the listener can read any, so they are not charged to its buffer.
 * Returns false if one is missing for lack of memory.
 */
static bool select_changes(struct sock *sk, u64 groups, struct sk_buff_head *changes,
			   struct sk_buff_head *own)
{
	struct sk_buff *message, *skb;

	skb_queue_walk(changes, message) {
		if (!(groups & BIT_ULL(NETLINK_CB(message).dst_group - 1)))
			continue;
		skb = skb_clone(message, GFP_KERNEL);
		if (!skb)
			return false;
		skb_reset_network_header(skb);
		skb_reset_mac_header(skb);
		if (sk_filter(sk, skb)) {
			consume_skb(skb);
			continue;
		}
		__skb_queue_tail(own, skb);
	}
	return true;
}

/*
 * Queues the socket's share of @changes. They go after the messages that were carried,
 * but before those that have arrived since the socket joined its groups, some of which
 * are more recent. Returns false if one is missing.
 */
static bool queue_changes(const struct ksu_object *obj, struct sk_buff_head *changes)
{
	struct sock *sk = sock_of(obj);
	struct sk_buff_head own, carried, *queue = &sk->sk_receive_queue;
	const struct ksu_object *message;
	bool complete;

	__skb_queue_head_init(&own);
	complete = select_changes(sk, ksu_rec(obj, netlink)->groups, changes, &own);
	if (skb_queue_empty(&own))
		return complete;

	__skb_queue_head_init(&carried);
	spin_lock_irq(&queue->lock);
	ksu_for_each_child(message, obj, netlink_message)
		if (!skb_queue_empty(queue))
			__skb_queue_tail(&carried, __skb_dequeue(queue));
	skb_queue_splice(&own, queue);
	skb_queue_splice(&carried, queue);
	spin_unlock_irq(&queue->lock);
	sk->sk_data_ready(sk);
	return complete;
}

/* Tells a listener on NETLINK_ROUTE of the changes. Returns false if it misses any. */
static bool report_network(struct ksu_restore *r, const struct ksu_object *obj)
{
	u64 unknown;
	struct sk_buff_head *changes = ksu_rtnl_compare(r, sock_net(sock_of(obj)), &unknown);

	if (changes && !queue_changes(obj, changes))
		return false;
	return !(ksu_rec(obj, netlink)->groups & unknown);
}

/*
 * Tells each listener what it has missed. This runs after the gate has opened, when
 * each socket has the owner that its SIGIO goes to.
 */
static void report_changes(struct ksu_restore *r)
{
	struct ksu_object *obj;

	ksu_for_each_object(obj, &r->image, netlink) {
		const struct ksu_netlink_rec *rec = ksu_rec(obj, netlink);
		struct sock *sk = sock_of(obj);
		bool missed = false;

		/* Join first, so that a device that comes now is either announced or compared. */
		if (rec->groups && joins_at_commit(r, sk))
			ksu_netlink_join(sk, rec->groups);
		if (sk->sk_protocol == NETLINK_ROUTE)
			missed = rec->groups && !report_network(r, obj);
		else if (sk->sk_protocol == NETLINK_KOBJECT_UEVENT)
			missed = rec->groups && rec->devices != ksu_devices_digest();
		if (missed && !nlk_test_bit(RECV_NO_ENOBUFS, sk)) {
			WRITE_ONCE(sk->sk_err, ENOBUFS);
			sk_error_report(sk);
		}
	}
}

static void release_ports(struct ksu_restore *r)
{
	xa_destroy(&reserved_ports);
}

static const struct ksu_kind netlink_kind = {
	.stage		= KSU_STAGE_CONNECTIONS,
	.owns_file	= netlink_owns_file,
	.save_file	= netlink_save_file,
	.validate	= netlink_validate,
	.reserve	= reserve_port,
	.create		= create_socket,
	.open_file	= ksu_socket_open_file,
	.link		= join_groups,
	.commit_all	= report_changes,
	.put		= ksu_socket_put,
	.cleanup	= release_ports,
};

ksu_register_kind(netlink, netlink_kind);
