// SPDX-License-Identifier: GPL-2.0
/* Saves and restores TCP's minisocks: request socks, and socks in TIME_WAIT. */
#include <ksu/kinds/inet.h>
#include <ksu/kinds/net_ns.h>
#include <ksu/kinds/without_limit.h>

/*
 * Saves a handshake of a kept listener. The client may have received the SYN-ACK, and
 * then considers itself connected.
 */
void ksu_tcp_request_save(struct ksu_save *s, struct request_sock *req)
{
	ksu_id_t listener = ksu_save_find(s, tcp, req->rsk_listener);
	const struct inet_request_sock *ireq = inet_rsk(req);
	const struct tcp_request_sock *treq = tcp_rsk(req);
	struct ksu_tcp_request_rec rec = {
		.features = (ireq->tstamp_ok ? KSU_TCP_TIMESTAMPS : 0) |
			    (ksu_request_usec_ts(treq) ? KSU_TCP_USEC_TIMESTAMPS : 0) |
			    (ireq->sack_ok ? KSU_TCP_SACK : 0) |
			    (ireq->wscale_ok ? KSU_TCP_WINDOW_SCALING : 0) |
			    (ireq->ecn_ok ? KSU_TCP_ECN : 0),
		.iss = treq->snt_isn,
		.irs = treq->rcv_isn,
		.snd_wscale = ireq->snd_wscale,
		.rcv_wscale = ireq->rcv_wscale,
		.rcv_wnd = req->rsk_rcv_wnd,
		.window_clamp = req->rsk_window_clamp,
		.peer_mss = req->mss,
		.ts_offset = treq->ts_off,
		.ts_recent = READ_ONCE(req->ts_recent),
		.mark = ireq->ir_mark,
		.tos = treq->syn_tos,
		.acked = ireq->acked,
	};

	if (!listener || req->rsk_listener->sk_state != TCP_LISTEN)
		return;
	if (rcu_access_pointer(req->saved_syn) || rcu_access_pointer(ireq->ireq_opt))
		ksu_refuse(s, "a handshake on port %u has a saved SYN or IP options",
			   ireq->ir_num);
	if (ksu_tcp_check_peer(s, req_to_sk(req)))
		return;
	ksu_tcp_need_features(s, rec.features);
	rec.inet = ksu_inet_save(s, req_to_sk(req), true);
	ksu_emit(s, tcp_request, 0, listener, &rec);
}

static const char *request_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_inet_rec *inet = ksu_inet_rec(image, ksu_rec(obj, tcp_request)->inet);
	const struct ksu_tcp_rec *listener = ksu_rec(obj->parent, tcp);
	int family = ksu_socket_rec(image, listener->socket)->family;

	if (listener->state != TCP_LISTEN)
		return "its socket does not listen";
	return ksu_inet_validate(inet, family, IPPROTO_TCP) ?: ksu_inet_validate_connection(inet);
}

/* Returns a blank request sock, or NULL. With @attach, that holds a reference to @listener. */
struct request_sock *ksu_tcp_request_alloc(struct sock *listener, bool ipv6, bool attach)
{
	const struct request_sock_ops *ops = ipv6 ? listener->sk_prot->rsk_prot :
						    &tcp_request_sock_ops;
	struct request_sock *req = inet_reqsk_alloc(ops, listener, attach);

	if (!req)
		return NULL;
	memset_after(tcp_rsk(req), 0, req);
	tcp_rsk(req)->af_specific = ipv6 ? ksu_tcp6->request_ops : &tcp_request_sock_ipv4_ops;
	tcp_rsk(req)->txhash = net_tx_rndhash();
	inet_rsk(req)->smc_ok = false;
	inet_rsk(req)->no_srccheck = inet_test_bit(TRANSPARENT, listener);
	req->syncookie = false;
	req->secid = 0;
	req->peer_secid = 0;
	sk_rx_queue_clear(req_to_sk(req));
	return req;
}

static void request_restore(struct request_sock *req, const struct ksu_tcp_request_rec *rec)
{
	struct inet_request_sock *ireq = inet_rsk(req);
	struct tcp_request_sock *treq = tcp_rsk(req);

	ireq->tstamp_ok = !!(rec->features & KSU_TCP_TIMESTAMPS);
	ksu_request_set_usec_ts(treq, rec->features & KSU_TCP_USEC_TIMESTAMPS);
	ireq->sack_ok = !!(rec->features & KSU_TCP_SACK);
	ireq->wscale_ok = !!(rec->features & KSU_TCP_WINDOW_SCALING);
	ireq->ecn_ok = !!(rec->features & KSU_TCP_ECN);
	treq->snt_isn = rec->iss;
	treq->rcv_isn = rec->irs;
	treq->rcv_nxt = rec->irs + 1;
	ireq->snd_wscale = rec->snd_wscale;
	ireq->rcv_wscale = rec->rcv_wscale;
	req->rsk_rcv_wnd = rec->rcv_wnd;
	req->rsk_window_clamp = rec->window_clamp;
	req->mss = rec->peer_mss;
	treq->ts_off = rec->ts_offset;
	req->ts_recent = rec->ts_recent;
	ireq->ir_mark = rec->mark;
	treq->syn_tos = rec->tos;
	ireq->acked = rec->acked;
}

static int request_link(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_tcp_request_rec *rec = ksu_rec(obj, tcp_request);
	const struct ksu_inet_rec *inet = ksu_inet_rec(&r->image, rec->inet);
	struct in6_addr remote = ksu_address(inet->remote);
	struct socket *listener = obj->parent->live;
	struct request_sock *req;

	req = ksu_tcp_request_alloc(listener->sk, !ipv6_addr_v4mapped(&remote), true);
	if (!req)
		return -ENOMEM;
	request_restore(req, rec);
	ksu_inet_restore_ends(req_to_sk(req), inet);
	inet_rsk(req)->ir_num = inet->local_port;
	inet_rsk(req)->ir_iif = ksu_interface_index(r, sock_net(listener->sk), inet->device);
	obj->live = req;
	return 0;
}

/*
 * The timer of a request drops it if the SYN-ACK cannot be sent. So it starts with a
 * long timeout, which wake_request() shortens once the network is up.
 */
static void request_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_inet_rec *inet = ksu_inet_rec(&r->image, ksu_rec(obj, tcp_request)->inet);
	struct request_sock *req = obj->live;
	bool hashed;

	local_bh_disable();
	hashed = inet_csk_reqsk_queue_hash_add(req->rsk_listener, req, KSU_TCP_REQUEST_TIMEOUT);
	local_bh_enable();
	if (!hashed)
		return;
	obj->live = NULL;
	ksu_interface_restore(r, inet->device, req_to_sk(req), &inet_rsk(req)->ir_iif);
	reqsk_put(req);
}

static void request_put(struct ksu_restore *r, struct ksu_object *obj)
{
	if (obj->live)
		reqsk_free(obj->live);
}

static const struct ksu_kind request_kind = {
	.validate = request_validate,
	.link = request_link,
	.commit = request_commit,
	.put = request_put,
};

ksu_register_kind(tcp_request, request_kind);

/* The timer of @tw frees the bind bucket, and does so under the lock that this takes. */
static bool port_is_shared(const struct inet_timewait_sock *tw)
{
	struct inet_hashinfo *hashinfo = ksu_tcp_hashinfo(twsk_net(tw));
	u32 hash = inet_bhashfn(twsk_net(tw), tw->tw_num, hashinfo->bhash_size);
	bool shared;

	spin_lock_bh(&hashinfo->bhash[hash].lock);
	shared = tw->tw_tb && tw->tw_tb->fastreuse < 0;
	spin_unlock_bh(&hashinfo->bhash[hash].lock);
	return shared;
}

void ksu_tcp_time_wait_save(struct ksu_save *s, struct inet_timewait_sock *tw)
{
	const struct tcp_timewait_sock *tcptw = tcp_twsk((struct sock *)tw);
	long remaining = READ_ONCE(tw->tw_timer.expires) - jiffies;
	struct ksu_tcp_time_wait_rec rec = {
		.ipv6 = tw->tw_family == AF_INET6,
		.awaits_fin = READ_ONCE(tw->tw_substate) == TCP_FIN_WAIT2,
		.remaining_ms = jiffies_to_msecs(clamp(remaining, 0, 3600 * HZ)),
		.snd_nxt = tcptw->tw_snd_nxt,
		.rcv_nxt = READ_ONCE(tcptw->tw_rcv_nxt),
		.rcv_wnd = tcptw->tw_rcv_wnd,
		.rcv_wscale = tw->tw_rcv_wscale,
		.features = ksu_time_wait_usec_ts(tw) ? KSU_TCP_USEC_TIMESTAMPS : 0,
		.ts_offset = tcptw->tw_ts_offset,
		.ts_recent = READ_ONCE(tcptw->tw_ts_recent),
		.ts_recent_seconds = READ_ONCE(tcptw->tw_ts_recent_stamp),
		.mark = tw->tw_mark,
		.reuse_address = tw->tw_reuse,
		.reuse_port = tw->tw_reuseport,
		.port_shared = port_is_shared(tw),
		.transparent = tw->tw_transparent,
	};

	/*
	 * Leave a signed connection behind. It could not answer without its keys, and
	 * its peer ignores the unsigned reset that it gets instead.
	 */
	if (ksu_tcp_time_wait_is_signed(tcptw))
		return;
	/* No process owns @tw, so leave it behind rather than block the update. */
	if ((rec.ipv6 && !ksu_target_has(s, "ipv6")) ||
	    (rec.features && !ksu_target_has(s, "tcp_usec_timestamps")))
		return;
	rec.inet = ksu_inet_save(s, (struct sock *)tw, true);
	ksu_emit(s, tcp_time_wait, 0, 0, &rec);
}

static const char *time_wait_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_tcp_time_wait_rec *rec = ksu_rec(obj, tcp_time_wait);
	const struct ksu_inet_rec *inet = ksu_inet_rec(image, rec->inet);

	return ksu_inet_validate(inet, rec->ipv6 ? AF_INET6 : AF_INET, IPPROTO_TCP) ?:
	       ksu_inet_validate_connection(inet);
}

/* Sets the fields of @sk that tcp_time_wait() copies into the sock in TIME_WAIT. */
static void time_wait_restore(struct sock *sk, const struct ksu_tcp_time_wait_rec *rec)
{
	struct tcp_sock *tp = tcp_sk(sk);

	tp->snd_nxt = rec->snd_nxt;
	tp->rcv_nxt = rec->rcv_nxt;
	tp->rcv_wup = rec->rcv_nxt;
	tp->rcv_wnd = rec->rcv_wnd;
	tp->rx_opt.rcv_wscale = rec->rcv_wscale;
	ksu_tcp_set_usec_ts(tp, rec->features);
	tp->tsoffset = rec->ts_offset;
	tp->rx_opt.ts_recent = rec->ts_recent;
	tp->rx_opt.ts_recent_stamp = rec->ts_recent_seconds;
	sk->sk_mark = rec->mark;
	sk->sk_reuse = rec->reuse_address ? SK_CAN_REUSE : SK_NO_REUSE;
	sk->sk_reuseport = rec->reuse_port;
	inet_assign_bit(TRANSPARENT, sk, rec->transparent);
}

/*
 * Restores the remaining time and the interface of the new sock in TIME_WAIT.
 * tcp_time_wait() has started the full time again, and does not return that sock, so
 * this looks it up.
 */
static void time_wait_adjust(struct ksu_restore *r, const struct ksu_tcp_time_wait_rec *rec,
			     struct net *net, int ifindex)
{
	const struct ksu_inet_rec *inet = ksu_inet_rec(&r->image, rec->inet);
	struct in6_addr local = ksu_address(inet->local), remote = ksu_address(inet->remote);
	struct sock *sk;

	sk = ksu_tcp_lookup(net, &local, inet->local_port, &remote, inet->remote_port, ifindex);
	if (!sk)
		return;
	if (sk->sk_state == TCP_TIME_WAIT) {
		inet_twsk_reschedule(inet_twsk(sk), msecs_to_jiffies(rec->remaining_ms));
		ksu_interface_restore(r, inet->device, sk, &sk->sk_bound_dev_if);
	}
	sock_gen_put(sk);
}

static int time_wait_enter(struct sock *sk, const struct ksu_tcp_time_wait_rec *rec,
			   const struct ksu_inet_rec *inet)
{
	int err = ksu_tcp_bind(sk, inet, rec->port_shared);

	if (!err)
		err = ksu_tcp_hash(sk, TCP_FIN_WAIT2);
	if (!err)
		tcp_time_wait(sk, rec->awaits_fin ? TCP_FIN_WAIT2 : TCP_TIME_WAIT, 0);
	return err;
}

/*
 * Builds a temporary full sock, and lets TCP turn it into one in TIME_WAIT. Errors are
 * ignored, because TCP itself skips TIME_WAIT when memory is short.
 */
static void time_wait_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_tcp_time_wait_rec *rec = ksu_rec(obj, tcp_time_wait);
	const struct ksu_inet_rec *inet = ksu_inet_rec(&r->image, rec->inet);
	struct net *net = ksu_net_ns_of(r, ksu_image_object(&r->image, rec->inet));
	struct socket *sock;
	struct sock *sk;
	int ifindex;

	if (IS_ERR_OR_NULL(net) ||
	    sock_create_kern(net, rec->ipv6 ? AF_INET6 : AF_INET, SOCK_STREAM, IPPROTO_TCP, &sock))
		return;
	ifindex = ksu_interface_index(r, net, inet->device);
	sk = sock->sk;
	lock_sock(sk);
	time_wait_restore(sk, rec);
	ksu_inet_restore_ends(sk, inet);
	inet_sk(sk)->inet_sport = htons(inet->local_port);
	sk->sk_bound_dev_if = ifindex;
	ksu_without_limit(net->ipv4.tcp_death_row.sysctl_max_tw_buckets, INT_MAX,
			  time_wait_enter(sk, rec, inet));
	release_sock(sk);
	sock_release(sock);
	time_wait_adjust(r, rec, net, ifindex);
}

static const struct ksu_kind time_wait_kind = {
	.validate = time_wait_validate,
	.commit = time_wait_commit,
};

ksu_register_kind(tcp_time_wait, time_wait_kind);
