/* SPDX-License-Identifier: GPL-2.0 */
/* Declares what TCP's kind needs to carry a listener that is the subflow of an MPTCP socket. */
#ifndef _KSU_KINDS_MPTCP_H
#define _KSU_KINDS_MPTCP_H

#include <ksu/kinds/inet.h>
#include <ksu/schema/mptcp.h>

static inline bool ksu_is_mptcp(const struct sock *sk)
{
	return IS_ENABLED(CONFIG_MPTCP) && sk->sk_protocol == IPPROTO_MPTCP;
}

/* The following functions exist only with CONFIG_MPTCP. */

struct sock *ksu_mptcp_subflow(const struct sock *sk);
/* Returns whether the MPTCP socket @sk can be carried, and blocks the update if not. */
bool ksu_mptcp_check(struct ksu_save *s, struct sock *sk);
/* Returns whether @req is the handshake of a multipath connection, and if so blocks the update. */
bool ksu_mptcp_refuse_request(struct ksu_save *s, struct request_sock *req);
/* Blocks the update if the subflow @sk has data to send for a socket that has been closed. */
void ksu_mptcp_check_closed(struct ksu_save *s, struct sock *sk);
/* Saves the MPTCP socket @sk as a child of the record of its subflow. */
void ksu_mptcp_save(struct ksu_save *s, struct sock *sk, ksu_id_t subflow);
/*
 * Returns the MPTCP socket for the mptcp_listener @obj, or an ERR_PTR(). Its subflow has the
 * state of its own socket record, for which @sets is needed, but is not bound yet.
 */
struct socket *ksu_mptcp_create(struct ksu_restore *r, const struct ksu_object *obj,
				const struct ksu_option_set *const *sets);

/* Returns the TCP sock of @sock, which is the live object of a tcp record. */
static inline struct sock *ksu_tcp_sock(const struct socket *sock)
{
	return ksu_is_mptcp(sock->sk) ? ksu_mptcp_subflow(sock->sk) : sock->sk;
}

#endif /* _KSU_KINDS_MPTCP_H */
