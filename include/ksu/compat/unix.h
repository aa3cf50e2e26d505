/* SPDX-License-Identifier: GPL-2.0 */
/* Hides how Unix sockets differ between configurations. */
#ifndef _KSU_COMPAT_UNIX_H
#define _KSU_COMPAT_UNIX_H

#include <net/af_unix.h>

/* Returns the field that points to the skb with the urgent byte, or NULL without AF_UNIX_OOB. */
static inline struct sk_buff **ksu_unix_urgent(struct sock *sk)
{
#if IS_ENABLED(CONFIG_AF_UNIX_OOB)
	return &unix_sk(sk)->oob_skb;
#else
	return NULL;
#endif
}

/* Returns whether @skb has its sender's security label, and @sk passes it to the reader. */
static inline bool ksu_unix_wants_label(const struct sock *sk, const struct sk_buff *skb)
{
#ifdef CONFIG_SECURITY_NETWORK
	return UNIXCB(skb).secid && sk->sk_socket && test_bit(SOCK_PASSSEC, &sk->sk_socket->flags);
#else
	return false;
#endif
}

#endif /* _KSU_COMPAT_UNIX_H */
