// SPDX-License-Identifier: GPL-2.0
/*
 * Gives KSU the parts of TCP over IPv6 that it uses. It needs the static operations
 * ipv6_mapped and tcp_sock_ipv6_mapped_specific of tcp_ipv6.c, which may be in a
 * module.
 */
#include <ksu/kinds/inet.h>

/* Makes an IPv6 sock speak IPv4, as tcp_v6_connect() does for a mapped address. */
static void ksu_tcp6_use_ipv4(struct sock *sk)
{
	WRITE_ONCE(inet_csk(sk)->icsk_af_ops, &ipv6_mapped);
	sk->sk_backlog_rcv = tcp_v4_do_rcv;
	ksu_tcp_set_signing_ops(sk, &tcp_sock_ipv6_mapped_specific);
}

static const struct ksu_tcp6_ops ksu_tcp6_ops = {
	.request_ops = &tcp_request_sock_ipv6_ops,
	.use_ipv4 = ksu_tcp6_use_ipv4,
	.cookie_secrets = PTR_IF(IS_ENABLED(CONFIG_SYN_COOKIES), ksu_tcp6_cookie_secrets),
};

void __init __ksu_tcp6_init(void)
{
	ksu_tcp6 = &ksu_tcp6_ops;
}
