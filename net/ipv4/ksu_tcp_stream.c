// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the state of a TCP connection: its sequence numbers, its windows,
 * what the handshake agreed on, and what is known about the path.
 *
 * The SACK scoreboard and the private state of congestion control are not carried.
 * They describe packets in flight, and after the pause there are none. The connection
 * restarts as it would after any idle time.
 */
#include <ksu/kinds/inet.h>

/* Blocks the update if the next kernel lacks one of @features, a mask of KSU_TCP_FEATURES. */
void ksu_tcp_need_features(struct ksu_save *s, u32 features)
{
	if (features & KSU_TCP_USEC_TIMESTAMPS)
		ksu_need(s, "tcp_usec_timestamps");
}

static void save_features(struct ksu_tcp_stream_rec *rec, const struct tcp_sock *tp)
{
	rec->features = (tp->rx_opt.tstamp_ok ? KSU_TCP_TIMESTAMPS : 0) |
			(ksu_tcp_usec_ts(tp) ? KSU_TCP_USEC_TIMESTAMPS : 0) |
			(tp->rx_opt.sack_ok ? KSU_TCP_SACK : 0) |
			(tp->rx_opt.wscale_ok ? KSU_TCP_WINDOW_SCALING : 0) |
			(tp->ecn_flags & TCP_ECN_OK ? KSU_TCP_ECN : 0);
	rec->snd_wscale = tp->rx_opt.snd_wscale;
	rec->rcv_wscale = tp->rx_opt.rcv_wscale;
	rec->ts_offset = tp->tsoffset;
	rec->ts_recent = tp->rx_opt.ts_recent;
	rec->ts_recent_seconds = tp->rx_opt.ts_recent_stamp;
	rec->owes_ece = tp->ecn_flags & TCP_ECN_DEMAND_CWR;
	rec->owes_cwr = tp->ecn_flags & TCP_ECN_QUEUE_CWR;
}

static void restore_features(struct tcp_sock *tp, const struct ksu_tcp_stream_rec *rec)
{
	tp->rx_opt.tstamp_ok = !!(rec->features & KSU_TCP_TIMESTAMPS);
	ksu_tcp_set_usec_ts(tp, rec->features & KSU_TCP_USEC_TIMESTAMPS);
	tp->rx_opt.sack_ok = rec->features & KSU_TCP_SACK ? TCP_SACK_SEEN : 0;
	tp->rx_opt.wscale_ok = !!(rec->features & KSU_TCP_WINDOW_SCALING);
	tp->rx_opt.snd_wscale = rec->snd_wscale;
	tp->rx_opt.rcv_wscale = rec->rcv_wscale;
	tp->tsoffset = rec->ts_offset;
	tp->rx_opt.ts_recent = rec->ts_recent;
	tp->rx_opt.ts_recent_stamp = rec->ts_recent_seconds;
	tp->ecn_flags = (rec->features & KSU_TCP_ECN ? TCP_ECN_OK : 0) |
			(rec->owes_ece ? TCP_ECN_DEMAND_CWR : 0) |
			(rec->owes_cwr ? TCP_ECN_QUEUE_CWR : 0);
	tp->tcp_header_len = sizeof(struct tcphdr) +
			     (tp->rx_opt.tstamp_ok ? TCPOLEN_TSTAMP_ALIGNED : 0);
}

static void save_sender(struct ksu_tcp_stream_rec *rec, const struct tcp_sock *tp)
{
	rec->snd_una = tp->snd_una;
	rec->snd_nxt = tp->snd_nxt;
	rec->write_seq = tp->write_seq;
	rec->snd_up = tp->snd_up;
	rec->snd_wl1 = tp->snd_wl1;
	rec->snd_wnd = tp->snd_wnd;
	rec->max_snd_wnd = tp->max_window;
	rec->bytes_acked = tp->bytes_acked;
	rec->bytes_sent = tp->bytes_sent;
	rec->retransmits = tp->total_retrans;
}

static void restore_sender(struct tcp_sock *tp, const struct ksu_tcp_stream_rec *rec)
{
	tp->snd_una = rec->snd_una;
	tp->snd_sml = rec->snd_una;
	tp->snd_nxt = rec->snd_nxt;
	tp->write_seq = rec->write_seq;
	tp->pushed_seq = rec->write_seq;
	tp->snd_up = rec->snd_up;
	tp->snd_wl1 = rec->snd_wl1;
	tp->snd_wnd = rec->snd_wnd;
	tp->max_window = rec->max_snd_wnd;
	tp->bytes_acked = rec->bytes_acked;
	tp->bytes_sent = rec->bytes_sent;
	tp->total_retrans = rec->retransmits;

	/* TCP compares these with other sequence numbers, so they must be near those, and not 0. */
	tp->high_seq = rec->snd_una;
	tp->rtt_seq = rec->snd_nxt;
	tp->cwnd_usage_seq = rec->snd_una;
}

static enum ksu_tcp_urgent save_urgent(u16 urg_data)
{
	if (urg_data & TCP_URG_VALID)
		return KSU_TCP_URGENT_UNREAD;
	if (urg_data == TCP_URG_NOTYET)
		return KSU_TCP_URGENT_EXPECTED;
	return urg_data ? KSU_TCP_URGENT_READ : KSU_TCP_URGENT_NONE;
}

static u16 restore_urgent(const struct ksu_tcp_stream_rec *rec)
{
	if (rec->urgent == KSU_TCP_URGENT_UNREAD)
		return TCP_URG_VALID | rec->urgent_byte;
	if (rec->urgent == KSU_TCP_URGENT_EXPECTED)
		return TCP_URG_NOTYET;
	return rec->urgent ? TCP_URG_READ : 0;
}

/* Returns how many of 256 bytes of receive buffer count as window. */
static u32 payload_ratio(const struct sock *sk)
{
	return clamp(tcp_win_from_space(sk, 256), 1, 255);
}

/*
 * A kernel that has no ratio for each socket may count less of the buffer as window.
 * If the buffer is tuned automatically, enlarge it to keep the window, because the
 * tuning itself would do so only when the data rate rises.
 */
static void restore_payload_ratio(struct sock *sk, u32 ratio)
{
	int limit = READ_ONCE(sock_net(sk)->ipv4.sysctl_tcp_rmem[2]);
	u64 wanted;

	ksu_tcp_set_payload_ratio(sk, ratio);
	wanted = div_u64((u64)sk->sk_rcvbuf * ratio, payload_ratio(sk));
	if (!(sk->sk_userlocks & SOCK_RCVBUF_LOCK))
		sk->sk_rcvbuf = max_t(int, sk->sk_rcvbuf, min_t(u64, wanted, limit));
}

static void save_receiver(struct ksu_tcp_stream_rec *rec, struct sock *sk)
{
	const struct tcp_sock *tp = tcp_sk(sk);

	rec->read_seq = tp->copied_seq;
	rec->rcv_nxt = tp->rcv_nxt;
	rec->fin_received = sock_flag(sk, SOCK_DONE);
	rec->urgent = save_urgent(tp->urg_data);
	rec->urgent_byte = tp->urg_data & 0xff;
	rec->rcv_up = tp->urg_seq;
	rec->rcv_wnd_seq = tp->rcv_wup;
	rec->rcv_wnd = tp->rcv_wnd;
	rec->rcv_ssthresh = tp->rcv_ssthresh;
	rec->rcv_space = tp->rcvq_space.space;
	rec->rcv_payload_ratio = payload_ratio(sk);
	rec->rcv_mss = inet_csk(sk)->icsk_ack.rcv_mss;
	rec->advertised_mss = tp->advmss;
	rec->delays_acks = inet_csk_in_pingpong_mode(sk);
	rec->bytes_received = tp->bytes_received;
}

/* Four of these values are given a minimum, because TCP divides by them. */
static void restore_receiver(struct sock *sk, const struct ksu_tcp_stream_rec *rec)
{
	struct tcp_sock *tp = tcp_sk(sk);

	tp->copied_seq = rec->read_seq;
	tp->rcv_nxt = rec->rcv_nxt;
	sock_valbool_flag(sk, SOCK_DONE, rec->fin_received);
	tp->urg_data = restore_urgent(rec);
	tp->urg_seq = rec->rcv_up;
	tp->rcv_wup = rec->rcv_wnd_seq;
	tp->rcv_wnd = rec->rcv_wnd;
	tp->rcv_ssthresh = rec->rcv_ssthresh;
	tp->rcvq_space.space = max(rec->rcv_space, 1);
	tp->rcvq_space.seq = rec->read_seq;
	tp->rcvq_space.time = tp->tcp_mstamp;
	restore_payload_ratio(sk, max(rec->rcv_payload_ratio, 1));
	inet_csk(sk)->icsk_ack.rcv_mss = max(rec->rcv_mss, TCP_MIN_MSS);
	tp->advmss = max(rec->advertised_mss, 1);
	if (rec->delays_acks)
		inet_csk_enter_pingpong_mode(sk);
	tp->bytes_received = rec->bytes_received;
}

static void save_path(struct ksu_tcp_stream_rec *rec, const struct sock *sk)
{
	const struct tcp_sock *tp = tcp_sk(sk);

	rec->peer_mss = tp->rx_opt.mss_clamp;
	rec->path_mtu = inet_csk(sk)->icsk_pmtu_cookie;
	rec->srtt_eighths = tp->srtt_us;
	rec->mdev_quarters = tp->mdev_us;
	rec->rttvar_quarters = tp->rttvar_us;
	rec->min_rtt = tcp_min_rtt(tp);
	rec->ssthresh = min(tcp_current_ssthresh(sk), TCP_INFINITE_SSTHRESH);
	rec->reordering = tp->reordering;
	if (sk->sk_state != TCP_SYN_SENT) {
		rec->idle_ms = jiffies_to_msecs(keepalive_time_elapsed(tp));
		return;
	}
	/*
	 * The answer to any SYN that has been sent must still pass the check of its
	 * echoed timestamp.
	 */
	rec->syn_ts = tp->retrans_stamp;
	rec->syn_retries = inet_csk(sk)->icsk_retransmits;
}

static void restore_path(struct sock *sk, const struct ksu_tcp_stream_rec *rec)
{
	struct inet_connection_sock *icsk = inet_csk(sk);
	struct tcp_sock *tp = tcp_sk(sk);

	tp->rx_opt.mss_clamp = rec->peer_mss;
	tcp_mtup_init(sk);
	tcp_sync_mss(sk, rec->path_mtu);
	tp->srtt_us = rec->srtt_eighths;
	tp->mdev_us = rec->mdev_quarters;
	tp->rttvar_us = rec->rttvar_quarters;
	tp->mdev_max_us = rec->rttvar_quarters;
	minmax_reset(&tp->rtt_min, tcp_jiffies32, rec->min_rtt);
	ksu_tcp_reset_rto(sk);
	tp->snd_ssthresh = max(rec->ssthresh, 2);
	tp->reordering = max(rec->reordering, 1);

	tp->snd_cwnd_stamp = tcp_jiffies32;
	tp->lsndtime = tcp_jiffies32;
	tp->rcv_tstamp = tcp_jiffies32 - msecs_to_jiffies(rec->idle_ms);
	icsk->icsk_ack.lrcvtime = tp->rcv_tstamp;
	tp->retrans_stamp = rec->syn_ts;
	icsk->icsk_retransmits = rec->syn_retries;
}

/* Sets the retransmission timeout from the round-trip time, without any backoff. */
void ksu_tcp_reset_rto(struct sock *sk)
{
	struct inet_connection_sock *icsk = inet_csk(sk);
	const struct tcp_sock *tp = tcp_sk(sk);

	icsk->icsk_backoff = 0;
	icsk->icsk_rto = tp->srtt_us ? max(__tcp_set_rto(tp), tcp_rto_min(sk)) : TCP_TIMEOUT_INIT;
	tcp_bound_rto(sk);
}

/*
 * Writes the tcp_stream record of @sk, unless it has never been connected. A
 * connection that has closed still has its unread data and its counters.
 */
void ksu_tcp_stream_save(struct ksu_save *s, struct sock *sk, ksu_id_t tcp)
{
	const struct tcp_sock *tp = tcp_sk(sk);
	struct ksu_tcp_stream_rec rec = {};

	sock_owned_by_me(sk);

	if (sk->sk_state == TCP_CLOSE && !tp->write_seq && !tp->rcv_nxt)
		return;
	if (sk->sk_state != TCP_CLOSE) {
		save_features(&rec, tp);
		save_path(&rec, sk);
	}
	ksu_tcp_need_features(s, rec.features);
	save_sender(&rec, tp);
	save_receiver(&rec, sk);
	ksu_tcp_queues_save(s, sk, &rec);
	ksu_tcp_segments_save(s, sk, ksu_emit(s, tcp_stream, 0, tcp, &rec));
}

static const char *stream_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	int state = ksu_rec(obj->parent, tcp)->state;

	if (state == TCP_LISTEN || obj != ksu_first_child(obj->parent, tcp_stream))
		return "its socket listens, or has another stream";
	return ksu_tcp_queues_validate(obj, state);
}

/* @sk must be in its TCP state already. Its timers stay off until ksu_tcp_wake_all() wakes it. */
int ksu_tcp_stream_restore(struct sock *sk, const struct ksu_object *stream)
{
	const struct ksu_tcp_stream_rec *rec = ksu_rec(stream, tcp_stream);
	struct tcp_sock *tp = tcp_sk(sk);

	sock_owned_by_me(sk);

	tcp_mstamp_refresh(tp);
	restore_sender(tp, rec);
	restore_receiver(sk, rec);
	if (sk->sk_state == TCP_CLOSE)
		return ksu_tcp_receive_queues_restore(sk, stream);

	restore_features(tp, rec);
	restore_path(sk, rec);
	if (sk->sk_state != TCP_SYN_SENT)
		tcp_init_congestion_control(sk);
	return ksu_tcp_send_queue_restore(sk, rec) ?: ksu_tcp_receive_queues_restore(sk, stream);
}

/* Makes a restored connection look as if its peer had acknowledged all data, and then closed. */
void ksu_tcp_hang_up(struct sock *sk)
{
	struct tcp_sock *tp = tcp_sk(sk);

	sock_owned_by_me(sk);

	tcp_write_queue_purge(sk);
	tp->snd_nxt = tp->write_seq;
	tp->snd_una = tp->write_seq;
	tp->snd_up = tp->write_seq;

	skb_rbtree_purge(&tp->out_of_order_queue);
	tcp_sack_reset(&tp->rx_opt);
	tp->rcv_nxt += !sock_flag(sk, SOCK_DONE);
	sock_set_flag(sk, SOCK_DONE);
	sk->sk_shutdown |= RCV_SHUTDOWN;

	if (BIT(sk->sk_state) & (TCPF_ESTABLISHED | TCPF_CLOSE_WAIT))
		tcp_set_state(sk, TCP_CLOSE_WAIT);
	else
		tcp_done(sk);
}

static const struct ksu_kind stream_kind = {
	.validate = stream_validate,
};

ksu_register_kind(tcp_stream, stream_kind);
