// SPDX-License-Identifier: GPL-2.0
/*
 * Drains the TCP connections before the pause, and wakes them after it.
 *
 * A peer whose data goes unanswered backs off, and nothing that this machine could
 * send later would make it retry sooner. So before the gate closes, each connection
 * advertises a window of zero. The peer then keeps its data until it gets a window
 * update, to which it responds at once. The real window stays open for the data that
 * is already on its way.
 *
 * That works only if the peer has no unacknowledged data. So the drain also waits
 * until the peer has resent what the path has lost.
 */
#define pr_fmt(fmt) "ksu: " fmt

#include <linux/delay.h>
#include <linux/list_sort.h>
#include <net/ksu.h>
#include <net/neighbour.h>
#include <ksu/kinds/inet.h>

/* The drain ends after two round trips of silence, within these bounds. */
#define MIN_SILENCE_MS		10
#define MAX_SILENCE_MS		200
#define MAX_DRAIN_MS		500

/* A connection is busy if its peer has been heard this recently. */
#define BUSY_MS			2000

/*
 * Nothing acknowledges a change of the window, so each is repeated. The window of zero
 * is sent NR_ZERO_WINDOWS times. After the pause, window updates follow at intervals
 * that start at WINDOW_UPDATE_MS and double, until NR_WINDOW_UPDATES of them have
 * offered room for a segment, or MAX_WINDOW_UPDATES have been sent.
 */
#define NR_ZERO_WINDOWS		2
#define NR_WINDOW_UPDATES	3
#define MAX_WINDOW_UPDATES	8
#define WINDOW_UPDATE_MS	100

#define TCPF_RECEIVING (TCPF_ESTABLISHED | TCPF_FIN_WAIT1 | TCPF_FIN_WAIT2)

struct sock_list {
	struct sock **socks;
	size_t count, capacity;
};

static void collect_bucket(struct sock_list *list, struct inet_hashinfo *hashinfo,
			   unsigned int bucket)
{
	struct hlist_nulls_node *node;
	struct sock *sk;

	if (hlist_nulls_empty(&hashinfo->ehash[bucket].chain))
		return;
	spin_lock_bh(inet_ehash_lockp(hashinfo, bucket));
	sk_nulls_for_each(sk, node, &hashinfo->ehash[bucket].chain)
		if (list->count < list->capacity && check_net(sock_net(sk)) &&
		    refcount_inc_not_zero(&sk->sk_refcnt))
			list->socks[list->count++] = sk;
	spin_unlock_bh(inet_ehash_lockp(hashinfo, bucket));
}

/* Returns false if the list has filled up, and so may be incomplete. */
static bool collect_table(struct sock_list *list, struct inet_hashinfo *hashinfo)
{
	for (unsigned int bucket = 0; bucket <= hashinfo->ehash_mask; bucket++) {
		collect_bucket(list, hashinfo, bucket);
		if (list->count == list->capacity)
			return false;
		if (!(bucket % 1024))
			cond_resched();
	}
	return true;
}

/* A namespace shares the table of the initial one, unless tcp_child_ehash_entries is set. */
static bool collect(struct sock_list *list)
{
	struct net *net;

	guard(rwsem_read)(&net_rwsem);
	for_each_net(net)
		if ((net_eq(net, &init_net) || ksu_tcp_hashinfo(net)->pernet) &&
		    !collect_table(list, ksu_tcp_hashinfo(net)))
			return false;
	return true;
}

/*
 * Calls @fn, which may sleep, for every connection, request and sock in TIME_WAIT. The last
 * of these does not keep its network namespace alive.
 */
int ksu_tcp_for_each(void (*fn)(struct sock *sk, void *data), void *data)
{
	struct sock_list list = { .capacity = 1024 };
	bool complete;

	do {
		list.count = 0;
		list.capacity *= 4;
		list.socks = kvmalloc_array(list.capacity, sizeof(*list.socks), GFP_KERNEL);
		if (!list.socks)
			return -ENOMEM;
		complete = collect(&list);
		for (size_t i = 0; i < list.count; i++) {
			if (complete)
				fn(list.socks[i], data);
			sock_gen_put(list.socks[i]);
			cond_resched();
		}
		kvfree(list.socks);
	} while (!complete);
	return 0;
}

/* Returns a reference to the connection, request or sock in TIME_WAIT with these ends, or NULL. */
struct sock *ksu_tcp_lookup(struct net *net, const struct in6_addr *local, u16 local_port,
			    const struct in6_addr *remote, u16 remote_port, int ifindex)
{
	guard(rcu)();
	if (ipv6_addr_v4mapped(remote))
		return __inet_lookup_established(net, ksu_tcp_hashinfo(net),
						 remote->s6_addr32[3], htons(remote_port),
						 local->s6_addr32[3], local_port, ifindex, 0);
	return ksu_inet6_lookup_established(net, ksu_tcp_hashinfo(net), remote,
					    htons(remote_port), local, local_port, ifindex, 0);
}

/*
 * Returns whether @sk is left over from a socket that its program has closed. Nothing
 * tells which program that was, so all such socks are carried, unless their interface
 * is gone.
 */
bool ksu_tcp_is_leftover(const struct sock *sk)
{
	int ifindex = READ_ONCE(sk->sk_bound_dev_if);

	if (sk->sk_state == TCP_NEW_SYN_RECV ||
	    (ifindex && !ksu_interface_exists(sock_net(sk), ifindex)))
		return false;
	return sk->sk_state == TCP_TIME_WAIT || (sock_flag(sk, SOCK_DEAD) && !sk->sk_kern_sock);
}

struct drain {
	struct ksu_save *save;
	struct list_head receivers;
	u32 max_rtt_us;
};

/*
 * A connection whose peer may still send data. @nr_zero_windows counts how often the
 * window of zero has been sent since @rcv_nxt last advanced.
 */
struct receiver {
	struct list_head node;
	struct sock *sk;
	u32 rcv_nxt;
	unsigned int nr_zero_windows;
};

static bool is_busy(const struct sock *sk)
{
	return keepalive_time_elapsed(tcp_sk(sk)) < msecs_to_jiffies(BUSY_MS);
}

/*
 * Starts to drain @sk. A busy peer is first sent a probe. The answer tells how far the
 * peer has sent, and so whether the path has lost the end of its data. The probe must
 * come first, because a peer that has seen a window of zero no longer reveals that.
 */
static void shut_window(struct drain *drain, struct sock *sk)
{
	struct receiver *receiver = ksu_save_alloc(drain->save, sizeof(*receiver));
	struct tcp_sock *tp = tcp_sk(sk);

	sock_owned_by_me(sk);

	if (!receiver)
		return;
	sock_hold(sk);
	receiver->sk = sk;
	receiver->rcv_nxt = tp->rcv_nxt;
	receiver->nr_zero_windows = is_busy(sk) ? 1 : NR_ZERO_WINDOWS;
	list_add_tail(&receiver->node, &drain->receivers);
	drain->max_rtt_us = max3(drain->max_rtt_us, tp->srtt_us >> 3, 1U);

	tcp_mstamp_refresh(tp);
	/*
	 * Do not probe a peer that has never sent data. It may be a server that has
	 * only sent a SYN cookie, and would answer with a reset.
	 */
	if (is_busy(sk) && tp->bytes_received)
		tcp_send_window_probe(sk);
	ksu_gate_shut_window(sk);
	tcp_send_ack(sk);
}

static void start_draining(struct sock *sk, void *data)
{
	struct drain *drain = data;

	if (net_eq(sock_net(sk), &init_net) && ksu_tcp_is_leftover(sk) && sk->sk_num)
		ksu_gate_add_ports(drain->save, IPPROTO_TCP, sk->sk_num, ntohs(sk->sk_dport));
	if (!ksu_gate_is_empty())
		ksu_gate_set(KSU_GATE_SHUTTING);
	if (!sk_fullsock(sk) || !ksu_gate_covers(sk))
		return;
	lock_sock(sk);
	if (BIT(sk->sk_state) & TCPF_RECEIVING)
		shut_window(drain, sk);
	release_sock(sk);
}

/*
 * Returns whether the peer has sent data that has not arrived. snd_wl1 is the sequence
 * number of the peer's latest segment, with or without data.
 */
static bool awaits_retransmission(const struct sock *sk)
{
	const struct tcp_sock *tp = tcp_sk(sk);

	return is_busy(sk) && tcp_receive_window(tp) &&
	       (after(tp->snd_wl1, tp->rcv_nxt) || !RB_EMPTY_ROOT(&tp->out_of_order_queue));
}

/* Acknowledges new data at once. Returns true if the peer has nothing more in flight. */
static bool is_drained_locked(struct receiver *receiver)
{
	struct sock *sk = receiver->sk;
	struct tcp_sock *tp = tcp_sk(sk);

	sock_owned_by_me(sk);

	if (!(BIT(sk->sk_state) & TCPF_RECEIVING))
		return true;
	if (receiver->rcv_nxt != tp->rcv_nxt)
		receiver->nr_zero_windows = 0;
	receiver->rcv_nxt = tp->rcv_nxt;
	if (receiver->nr_zero_windows < NR_ZERO_WINDOWS) {
		receiver->nr_zero_windows++;
		tcp_mstamp_refresh(tp);
		tcp_send_ack(sk);
	}
	return receiver->nr_zero_windows == NR_ZERO_WINDOWS && !awaits_retransmission(sk);
}

static bool all_drained(struct drain *drain)
{
	struct receiver *receiver;
	bool drained = true;

	list_for_each_entry(receiver, &drain->receivers, node) {
		lock_sock(receiver->sk);
		drained &= is_drained_locked(receiver);
		release_sock(receiver->sk);
		cond_resched();
	}
	return drained;
}

static void await_silence(struct drain *drain)
{
	unsigned long silence = msecs_to_jiffies(clamp(2 * drain->max_rtt_us / USEC_PER_MSEC,
						       MIN_SILENCE_MS, MAX_SILENCE_MS));
	unsigned long deadline = jiffies + msecs_to_jiffies(MAX_DRAIN_MS);

	do {
		msleep(MIN_SILENCE_MS);
	} while ((!all_drained(drain) ||
		  time_is_after_jiffies(ksu_gate_last_arrival() + silence)) &&
		 time_is_after_jiffies(deadline));
}

void ksu_tcp_drain(struct ksu_save *s)
{
	struct drain drain = { .save = s, .receivers = LIST_HEAD_INIT(drain.receivers) };
	struct receiver *receiver;

	ksu_refuse_error(s, ksu_tcp_for_each(start_draining, &drain), "list the TCP connections");
	if (list_empty(&drain.receivers))
		return;
	ksu_gate_set(KSU_GATE_DRAINING);
	await_silence(&drain);
	list_for_each_entry(receiver, &drain.receivers, node)
		sock_put(receiver->sk);
}

/**
 * struct sleeper - a connection or request that is to be woken once its path is up
 * @waiter: Its place among the waiters.
 * @sk: The sock.
 * @snd_nxt: The value of snd_nxt at the end of the pause.
 * @rcv_nxt: The value of rcv_nxt at the end of the pause.
 * @idle: How long the peer had been silent by then, in jiffies.
 * @nr_updates: The number of window updates that have been sent.
 * @nr_open: The number of those updates that offered room for a segment.
 * @next_update: When the next update is due, in jiffies.
 */
struct sleeper {
	struct ksu_waiter waiter;
	struct sock *sk;
	u32 snd_nxt, rcv_nxt, idle;
	unsigned int nr_updates, nr_open;
	unsigned long next_update;
};

/*
 * Returns whether the local IPv6 address of @sk is usable. A route to the peer is
 * found even while that address is missing or tentative, but the replies would be
 * dropped.
 */
static bool ipv6_address_is_up(const struct sock *sk)
{
	struct flowi6 flow = { .daddr = *ksu_sk_local6(sk), .flowi6_oif = sk->sk_bound_dev_if };
	struct dst_entry *dst = ipv6_stub->ipv6_dst_lookup_flow(sock_net(sk), NULL, &flow, NULL);
	bool up;

	if (IS_ERR(dst))
		return false;
	up = dst_rt6_info(dst)->rt6i_flags & RTF_LOCAL;
	dst_release(dst);
	return up;
}

/*
 * Returns whether the next hop is resolved, and starts to resolve it if not. A burst
 * of segments would overflow the queue of an unresolved neighbour.
 */
static bool next_hop_is_up(struct dst_entry *dst, const void *remote)
{
	struct neighbour *neigh;
	bool up;

	guard(rcu)();
	if (!ksu_device_is_up(dst->dev))
		return false;
	neigh = dst_neigh_lookup(dst, remote);
	if (!neigh)
		return false;
	up = !neigh_event_send(neigh, NULL);
	neigh_release(neigh);
	return up;
}

static bool path_is_up(struct sock *sk)
{
	struct in6_addr remote = ksu_inet_remote(sk);
	bool ipv6 = ksu_sk_is_ipv6(sk) && !ipv6_addr_v4mapped(&remote);
	int soft_error = sk->sk_err_soft;

	if (inet_csk(sk)->icsk_af_ops->rebuild_header(sk)) {
		WRITE_ONCE(sk->sk_err_soft, soft_error);
		return false;
	}
	if (ipv6 && !inet_test_bit(TRANSPARENT, sk) && !ipv6_address_is_up(sk))
		return false;
	return next_hop_is_up(__sk_dst_get(sk), ipv6 ? (void *)&remote : &remote.s6_addr32[3]);
}

/*
 * Resends the unacknowledged data. It was lost to the pause and not to congestion, so
 * the slow start threshold stays as it was.
 */
static void resend(struct sock *sk)
{
	struct tcp_sock *tp = tcp_sk(sk);
	u32 ssthresh = tcp_current_ssthresh(sk);

	tp->retrans_stamp = 0;
	inet_csk(sk)->icsk_retransmits = 0;
	tcp_enter_loss(sk);
	tp->frto = false;
	tp->snd_ssthresh = ssthresh;
	tcp_snd_cwnd_set(tp, tcp_init_cwnd(tp, __sk_dst_get(sk)));
	tcp_xmit_retransmit_queue(sk);
}

static void restart_output(struct sock *sk, u32 old_snd_nxt)
{
	struct inet_connection_sock *icsk = inet_csk(sk);
	struct tcp_sock *tp = tcp_sk(sk);

	ksu_tcp_reset_rto(sk);
	icsk->icsk_probes_out = 0;
	icsk->icsk_probes_tstamp = 0;
	if (icsk->icsk_pending == ICSK_TIME_PROBE0)
		inet_csk_clear_xmit_timer(sk, ICSK_TIME_PROBE0);

	if (sk->sk_state == TCP_SYN_SENT && tp->packets_out)
		__tcp_retransmit_skb(sk, tcp_rtx_queue_head(sk), 1);
	else if (tp->packets_out && (before(tp->snd_una, old_snd_nxt) || icsk->icsk_retransmits))
		resend(sk);
	if (tp->packets_out)
		tcp_rearm_rto(sk);
	tcp_push_pending_frames(sk);

	/* The peer's window may have opened during the pause. */
	if (!tp->packets_out && !tp->snd_wnd && tcp_send_head(sk))
		tcp_write_wakeup(sk, LINUX_MIB_TCPWINPROBE);
}

static void restart_keepalive(struct sock *sk)
{
	const struct tcp_sock *tp = tcp_sk(sk);
	u32 when = keepalive_time_when(tp);

	if (sk->sk_state == TCP_FIN_WAIT2 && sock_flag(sk, SOCK_DEAD))
		inet_csk_reset_keepalive_timer(sk, min(tcp_fin_time(sk), TCP_TIMEWAIT_LEN));
	else if (sock_flag(sk, SOCK_KEEPOPEN) && sk->sk_state != TCP_SYN_SENT)
		inet_csk_reset_keepalive_timer(sk, when - min(when, keepalive_time_elapsed(tp)));
}

/* Restarts a connection once its path is up, and sends its window updates. Returns true if done. */
static bool wake_locked(struct sleeper *sleeper, bool late)
{
	struct sock *sk = sleeper->sk;
	struct tcp_sock *tp = tcp_sk(sk);
	bool heard = tp->rcv_nxt != sleeper->rcv_nxt;
	bool first = !sleeper->nr_updates;

	sock_owned_by_me(sk);

	if (BIT(sk->sk_state) & (TCPF_CLOSE | TCPF_LISTEN) || (heard && !first))
		return true;
	if (first && !heard && !path_is_up(sk)) {
		if (!late)
			return false;
		pr_warn_once("kept TCP connections still cannot reach their peers\n");
	}

	tcp_mstamp_refresh(tp);
	/*
	 * A peer that has sent its FIN has no use for a window update. It may also be
	 * gone, and then its machine would answer with a reset.
	 */
	if (BIT(sk->sk_state) & TCPF_RECEIVING)
		tcp_send_ack(sk);
	if (first) {
		restart_output(sk, sleeper->snd_nxt);
		restart_keepalive(sk);
	}
	sleeper->next_update = jiffies + msecs_to_jiffies(WINDOW_UPDATE_MS << sleeper->nr_updates);
	sleeper->nr_open += tcp_receive_window(tp) >= inet_csk(sk)->icsk_ack.rcv_mss;
	return ++sleeper->nr_updates == MAX_WINDOW_UPDATES ||
	       sleeper->nr_open == NR_WINDOW_UPDATES || !(BIT(sk->sk_state) & TCPF_RECEIVING);
}

/*
 * Resends the SYN-ACK, and returns true if done. A request whose timer is not pending
 * has become a connection, or has been dropped.
 */
static bool wake_request(struct request_sock *req, bool late)
{
	bool done;

	local_bh_disable();
	done = !timer_pending(&req->rsk_timer) || req->rsk_listener->sk_state != TCP_LISTEN ||
	       !inet_rtx_syn_ack(req->rsk_listener, req) || late;
	if (done)
		mod_timer_pending(&req->rsk_timer, jiffies + req->timeout);
	local_bh_enable();
	return done;
}

static bool sleeper_poll(struct ksu_waiter *waiter, bool late)
{
	struct sleeper *sleeper = container_of(waiter, struct sleeper, waiter);
	bool done;

	if (!sk_fullsock(sleeper->sk))
		return wake_request(inet_reqsk(sleeper->sk), late);
	if (time_is_after_jiffies(sleeper->next_update))
		return false;
	lock_sock(sleeper->sk);
	done = wake_locked(sleeper, late);
	release_sock(sleeper->sk);
	return done;
}

static void sleeper_free(struct ksu_waiter *waiter)
{
	struct sleeper *sleeper = container_of(waiter, struct sleeper, waiter);

	sock_gen_put(sleeper->sk);
	kfree(sleeper);
}

static void add_sleeper(struct sock *sk, void *sleepers)
{
	struct sleeper *sleeper;

	if (sk->sk_state == TCP_TIME_WAIT || !ksu_gate_covers(sk))
		return;
	sleeper = kzalloc(sizeof(*sleeper), GFP_KERNEL | __GFP_NOFAIL);
	sleeper->waiter.poll = sleeper_poll;
	sleeper->waiter.free = sleeper_free;
	sleeper->sk = sk;
	sock_hold(sk);
	sleeper->next_update = jiffies;
	if (sk_fullsock(sk)) {
		sleeper->snd_nxt = READ_ONCE(tcp_sk(sk)->snd_nxt);
		sleeper->rcv_nxt = READ_ONCE(tcp_sk(sk)->rcv_nxt);
		sleeper->idle = keepalive_time_elapsed(tcp_sk(sk));
	}
	list_add_tail(&sleeper->waiter.node, sleepers);
}

static int compare_idle(void *unused, const struct list_head *a, const struct list_head *b)
{
	return list_entry(a, struct sleeper, waiter.node)->idle >
	       list_entry(b, struct sleeper, waiter.node)->idle;
}

/*
 * Adds to @waiters one waiter for each connection and request that the gate covers. It
 * runs after a restore and after a roll-back.
 */
void ksu_tcp_wake_all(struct list_head *waiters)
{
	LIST_HEAD(sleepers);

	/* A restored connection has no timer yet, and would hang if it were missed. */
	while (ksu_tcp_for_each(add_sleeper, &sleepers))
		memalloc_retry_wait(GFP_KERNEL);
	/*
	 * Wake the busy connections first, so that they do not wait behind thousands
	 * of idle ones.
	 */
	list_sort(NULL, &sleepers, compare_idle);
	list_splice_tail(&sleepers, waiters);
}
