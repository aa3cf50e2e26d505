// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the queues of a TCP connection, as plain bytes. The previous
 * kernel had accepted this data, so its memory is charged even beyond the limits.
 */
#include <ksu/kinds/inet.h>

/* The most data in one buffer. This much fits into its fragments even if each is a single page. */
#define CHUNK_SIZE SZ_32K

/* Appends the data of @skb, from the sequence number @seq on, to @blob, and advances @seq. */
static void save_skb(struct ksu_save *s, struct ksu_blob *blob, const struct sk_buff *skb, u32 *seq)
{
	u32 start = TCP_SKB_CB(skb)->seq + !!(TCP_SKB_CB(skb)->tcp_flags & TCPHDR_SYN);

	if (*seq - start >= skb->len)
		return;
	ksu_skb_save(s, blob, skb, *seq - start);
	*seq = start + skb->len;
}

void ksu_tcp_queues_save(struct ksu_save *s, struct sock *sk, struct ksu_tcp_stream_rec *rec)
{
	struct sk_buff *skb;
	u32 seq = rec->read_seq;

	sock_owned_by_me(sk);

	skb_queue_walk(&sk->sk_receive_queue, skb)
		save_skb(s, &rec->receive_queue, skb, &seq);
	if (sk->sk_state == TCP_CLOSE)
		return;

	seq = rec->snd_una;
	skb_rbtree_walk(skb, &sk->tcp_rtx_queue)
		save_skb(s, &rec->send_queue, skb, &seq);
	skb_queue_walk(&sk->sk_write_queue, skb)
		save_skb(s, &rec->send_queue, skb, &seq);
}

/* Saves the out-of-order queue. SACK may have told the peer that it need not resend this data. */
void ksu_tcp_segments_save(struct ksu_save *s, struct sock *sk, ksu_id_t stream)
{
	struct sk_buff *skb;

	sock_owned_by_me(sk);

	if (sk->sk_state == TCP_CLOSE)
		return;
	skb_rbtree_walk(skb, &tcp_sk(sk)->out_of_order_queue) {
		struct ksu_tcp_segment_rec rec = {
			.seq = TCP_SKB_CB(skb)->seq,
			.fin = TCP_SKB_CB(skb)->tcp_flags & TCPHDR_FIN,
		};

		ksu_skb_save(s, &rec.data, skb, 0);
		ksu_emit(s, tcp_segment, 0, stream, &rec);
	}
}

/* Returns whether @start to @end covers @data, and at most @nr_flags more for a SYN or FIN. */
static bool spans(u32 start, u32 end, const struct ksu_blob *data, unsigned int nr_flags)
{
	return data->len < INT_MAX && end - start >= data->len &&
	       end - start <= data->len + nr_flags;
}

static bool send_queue_is_valid(const struct ksu_tcp_stream_rec *rec, int state)
{
	bool closing = BIT(state) & (TCPF_FIN_WAIT1 | TCPF_CLOSING | TCPF_LAST_ACK);

	if (state == TCP_CLOSE)
		return !rec->send_queue.len;
	if (state == TCP_SYN_SENT)
		return !rec->send_queue.len && rec->write_seq == rec->snd_una + 1 &&
		       rec->snd_nxt == rec->write_seq;
	return spans(rec->snd_una, rec->write_seq, &rec->send_queue, closing) &&
	       between(rec->snd_nxt, rec->snd_una, rec->write_seq);
}

static bool segments_are_valid(const struct ksu_object *stream)
{
	u32 rcv_nxt = ksu_rec(stream, tcp_stream)->rcv_nxt, last = 0;
	const struct ksu_object *obj;

	ksu_for_each_child(obj, stream, tcp_segment) {
		const struct ksu_tcp_segment_rec *rec = ksu_rec(obj, tcp_segment);
		u64 start = rec->seq - rcv_nxt, end = start + rec->data.len + rec->fin;

		if (!start || start < last || end == start || end > INT_MAX)
			return false;
		last = start;
	}
	return true;
}

const char *ksu_tcp_queues_validate(const struct ksu_object *stream, int state)
{
	const struct ksu_tcp_stream_rec *rec = ksu_rec(stream, tcp_stream);

	if (!send_queue_is_valid(rec, state))
		return "the send queue does not match the sequence numbers";
	if (!spans(rec->read_seq, rec->rcv_nxt, &rec->receive_queue, rec->fin_received))
		return "the receive queue does not match the sequence numbers";
	if (state == TCP_SYN_SENT && (rec->receive_queue.len || stream->child))
		return "it has received data before the handshake";
	if (!segments_are_valid(stream))
		return "its segments are out of order";
	return NULL;
}

/* Copies @data into page fragments, because TCP allows no data in the head of a buffer it sends. */
static int fill_frags(struct sk_buff *skb, const void *data, size_t len)
{
	struct page_frag *frag = &current->task_frag;

	while (len) {
		size_t part;

		if (!skb_page_frag_refill(min(len, PAGE_SIZE), frag, GFP_KERNEL))
			return -ENOMEM;
		part = min(len, frag->size - frag->offset);
		memcpy(page_address(frag->page) + frag->offset, data, part);
		get_page(frag->page);
		skb_add_rx_frag(skb, skb_shinfo(skb)->nr_frags, frag->page, frag->offset, part,
				part);
		frag->offset += part;
		data += part;
		len -= part;
	}
	return 0;
}

static struct sk_buff *create_outgoing(struct sock *sk, u32 seq, const void *data, size_t len,
				       u8 flags)
{
	struct sk_buff *skb = ksu_tcp_alloc_skb(sk);
	u32 mss = tcp_sk(sk)->mss_cache;

	if (!skb)
		return NULL;
	if (fill_frags(skb, data, len)) {
		tcp_skb_tsorted_anchor_cleanup(skb);
		kfree_skb(skb);
		return NULL;
	}
	TCP_SKB_CB(skb)->seq = seq;
	TCP_SKB_CB(skb)->end_seq = seq + len + !!(flags & (TCPHDR_SYN | TCPHDR_FIN));
	TCP_SKB_CB(skb)->tcp_flags = flags;
	TCP_SKB_CB(skb)->tcp_gso_size = len > mss ? mss : 0;
	tcp_skb_pcount_set(skb, max(DIV_ROUND_UP(len, mss), 1));
	__skb_header_release(skb);
	sk_forced_mem_schedule(sk, skb->truesize);
	sk_wmem_queued_add(sk, skb->truesize);
	sk_mem_charge(sk, skb->truesize);
	return skb;
}

/* Puts @skb on the retransmit queue. The peer may have received it, and may acknowledge it. */
static void add_sent(struct sock *sk, struct sk_buff *skb)
{
	struct tcp_sock *tp = tcp_sk(sk);

	/*
	 * The time of sending is unknown. Mark it as resent, so that its ACK gives no
	 * RTT sample.
	 */
	TCP_SKB_CB(skb)->sacked = TCPCB_EVER_RETRANS;
	skb_set_delivery_time(skb, tp->tcp_clock_cache, SKB_CLOCK_MONOTONIC);
	list_add_tail(&skb->tcp_tsorted_anchor, &tp->tsorted_sent_queue);
	tcp_rbtree_insert(&sk->tcp_rtx_queue, skb);
	tp->highest_sack = tp->highest_sack ?: skb;
	tp->packets_out += tcp_skb_pcount(skb);
}

static int add_outgoing(struct sock *sk, u32 seq, const void *data, size_t len, u8 flags)
{
	struct sk_buff *skb = create_outgoing(sk, seq, data, len, flags);

	if (!skb)
		return -ENOMEM;
	if (before(seq, tcp_sk(sk)->snd_nxt))
		add_sent(sk, skb);
	else
		__skb_queue_tail(&sk->sk_write_queue, skb);
	return 0;
}

static u8 syn_or_fin(const struct sock *sk)
{
	if (sk->sk_state != TCP_SYN_SENT)
		return TCPHDR_ACK | TCPHDR_FIN;
	return tcp_sk(sk)->ecn_flags & TCP_ECN_OK ? TCPHDR_SYN_ECN : TCPHDR_SYN;
}

int ksu_tcp_send_queue_restore(struct sock *sk, const struct ksu_tcp_stream_rec *rec)
{
	const struct ksu_blob *queue = &rec->send_queue;
	size_t sent = rec->snd_nxt - rec->snd_una, len;

	sock_owned_by_me(sk);

	for (size_t done = 0; done < queue->len; done += len) {
		len = min3(queue->len - done, done < sent ? sent - done : SIZE_MAX,
			   (size_t)CHUNK_SIZE);
		if (add_outgoing(sk, rec->snd_una + done, queue->data + done, len,
				 TCPHDR_ACK | TCPHDR_PSH))
			return -ENOMEM;
	}
	if (rec->write_seq - rec->snd_una == queue->len)
		return 0;
	return add_outgoing(sk, rec->write_seq - 1, NULL, 0, syn_or_fin(sk));
}

/* Splits @data, which starts at the sequence number @seq, into buffers, and calls @add for each. */
static int add_incoming(struct sock *sk, u32 seq, const struct ksu_blob *data, bool fin,
			void (*add)(struct sock *sk, struct sk_buff *skb))
{
	size_t done = 0;

	do {
		size_t len = min(data->len - done, CHUNK_SIZE);
		struct sk_buff *skb = ksu_skb_create(0, data->data + done, len);
		bool ends = fin && done + len == data->len;

		if (IS_ERR(skb))
			return PTR_ERR(skb);
		TCP_SKB_CB(skb)->seq = seq + done;
		TCP_SKB_CB(skb)->end_seq = seq + done + len + ends;
		TCP_SKB_CB(skb)->tcp_flags = ends ? TCPHDR_FIN : 0;
		sk_forced_mem_schedule(sk, skb->truesize);
		skb_set_owner_r(skb, sk);
		add(sk, skb);
		done += len;
	} while (done < data->len);
	return 0;
}

static void add_in_order(struct sock *sk, struct sk_buff *skb)
{
	__skb_queue_tail(&sk->sk_receive_queue, skb);
}

static void add_sack(struct tcp_sock *tp, u32 seq, u32 end_seq)
{
	struct tcp_sack_block *next = &tp->selective_acks[tp->rx_opt.num_sacks];

	if (tp->rx_opt.num_sacks && !after(seq, next[-1].end_seq)) {
		if (after(end_seq, next[-1].end_seq))
			next[-1].end_seq = end_seq;
	} else if (tp->rx_opt.num_sacks < ARRAY_SIZE(tp->selective_acks)) {
		*next = (struct tcp_sack_block){ .start_seq = seq, .end_seq = end_seq };
		tp->rx_opt.num_sacks++;
	}
}

static void add_out_of_order(struct sock *sk, struct sk_buff *skb)
{
	struct tcp_sock *tp = tcp_sk(sk);

	tcp_rbtree_insert(&tp->out_of_order_queue, skb);
	tp->ooo_last_skb = skb_rb_last(&tp->out_of_order_queue);
	if (tcp_is_sack(tp))
		add_sack(tp, TCP_SKB_CB(skb)->seq, TCP_SKB_CB(skb)->end_seq);
}

int ksu_tcp_receive_queues_restore(struct sock *sk, const struct ksu_object *stream)
{
	const struct ksu_tcp_stream_rec *rec = ksu_rec(stream, tcp_stream);
	u32 unread = rec->rcv_nxt - rec->read_seq;
	const struct ksu_object *obj;
	int err = 0;

	sock_owned_by_me(sk);

	if (unread)
		err = add_incoming(sk, rec->read_seq, &rec->receive_queue,
				   unread > rec->receive_queue.len, add_in_order);
	ksu_for_each_child(obj, stream, tcp_segment) {
		const struct ksu_tcp_segment_rec *segment = ksu_rec(obj, tcp_segment);

		err = err ?: add_incoming(sk, segment->seq, &segment->data, segment->fin,
					  add_out_of_order);
	}
	return err;
}
