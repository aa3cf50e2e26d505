/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_COMPAT_UNIX_H
#define _KSU_COMPAT_UNIX_H

#include <net/af_unix.h>

/* Where a socket notes its urgent byte, or NULL if this kernel has none. */
static inline struct sk_buff **ksu_unix_urgent(struct sock *sk)
{
#if IS_ENABLED(CONFIG_AF_UNIX_OOB)
	return &unix_sk(sk)->oob_skb;
#else
	return NULL;
#endif
}

/* Whether @skb has its sender's security label, and the reader of @sk would get that. */
static inline bool ksu_unix_wants_label(const struct sock *sk, const struct sk_buff *skb)
{
#ifdef CONFIG_SECURITY_NETWORK
	return UNIXCB(skb).secid && sk->sk_socket && test_bit(SOCK_PASSSEC, &sk->sk_socket->flags);
#else
	return false;
#endif
}

#endif /* _KSU_COMPAT_UNIX_H */
