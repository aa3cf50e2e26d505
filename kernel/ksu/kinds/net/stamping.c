// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores SO_TIMESTAMPING.
 *
 * The flags are carried for every socket. Of the stamps themselves, those that software has
 * given to datagrams and frames are carried with them. Any other stamp, whether it has been
 * taken or is still owed, puts the update off until its data is gone.
 */
#include <linux/net_tstamp.h>
#include <ksu/kinds/inet.h>

/* Every series has the flags up to this one. Each newer flag has had the next free bit. */
#define LAST_COMMON_FLAG SOF_TIMESTAMPING_BIND_PHC

static bool has_hardware_stamp(struct sk_buff_head *queue)
{
	struct sk_buff *skb;
	bool found = false;

	spin_lock_irq(&queue->lock);
	skb_queue_walk(queue, skb)
		found |= !!skb_hwtstamps(skb)->hwtstamp;
	spin_unlock_irq(&queue->lock);
	return found;
}

static bool has_stamped_stream(struct sock *sk, u32 flags)
{
	const struct tcp_sock *tp = tcp_sk(sk);

	sock_owned_by_me(sk);

	if (BIT(sk->sk_state) & (TCPF_LISTEN | TCPF_SYN_SENT) || sock_flag(sk, SOCK_DEAD))
		return false;
	if (flags & SOF_TIMESTAMPING_TX_RECORD_MASK && !tcp_rtx_and_write_queues_empty(sk))
		return true;
	return flags & (SOF_TIMESTAMPING_SOFTWARE | SOF_TIMESTAMPING_RAW_HARDWARE) &&
	       (!skb_queue_empty(&sk->sk_receive_queue) || !RB_EMPTY_ROOT(&tp->out_of_order_queue));
}

static bool would_lose_stamps(struct sock *sk, u32 flags)
{
	if (sk_is_tcp(sk))
		return has_stamped_stream(sk, flags);
	if (!(flags & SOF_TIMESTAMPING_RAW_HARDWARE) ||
	    !ksu_carries_reports(sk->sk_family, sk->sk_type))
		return false;
	return has_hardware_stamp(&sk->sk_receive_queue) ||
	       has_hardware_stamp(&sk->sk_error_queue) ||
	       (sk_is_udp(sk) && has_hardware_stamp(&udp_sk(sk)->reader_queue));
}

void ksu_stamping_save(struct ksu_save *s, struct sock *sk, struct ksu_socket_rec *rec)
{
	u32 flags = READ_ONCE(sk->sk_tsflags);

	if (!flags)
		return;
	if (flags & ~KSU_TIMESTAMPING_FLAGS) {
		ksu_refuse(s, "a socket with the SO_TIMESTAMPING flags %#x cannot be carried",
			   flags & ~KSU_TIMESTAMPING_FLAGS);
		return;
	}
	if (would_lose_stamps(sk, flags)) {
		ksu_refuse_as_passing(s);
		ksu_refuse(s, "the time stamps of the data in a socket's queues cannot be carried");
	}
	if (flags > LAST_COMMON_FLAG)
		ksu_need_amount(s, "SO_TIMESTAMPING_flags", flags);
	rec->stamping = flags;
	rec->new_stamping = sock_flag(sk, SOCK_TSTAMP_NEW);
	rec->stamp_key = flags & SOF_TIMESTAMPING_OPT_ID ? atomic_read(&sk->sk_tskey) : 0;
}

int ksu_stamping_restore(struct sock *sk, const struct ksu_socket_rec *rec)
{
	int name = rec->new_stamping ? SO_TIMESTAMPING_NEW : SO_TIMESTAMPING_OLD;

	if (!rec->stamping)
		return 0;
	/* If OPT_ID is set already, the key is left alone, and TCP need not be connected. */
	sk->sk_tsflags = rec->stamping & SOF_TIMESTAMPING_OPT_ID;
	atomic_set(&sk->sk_tskey, rec->stamp_key);
	return sock_set_timestamping(sk, name, (struct so_timestamping){ .flags = rec->stamping });
}
