// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps SYN cookies valid across an update.
 *
 * A client that has received a cookie considers itself connected, although the server
 * has no sock that could be carried. The next kernel must recognize the cookie when
 * the client sends it back, so it takes over the secrets and the clock that made the
 * cookie. The options of the handshake are encoded in the TCP timestamp, whose offset
 * depends on one more secret.
 *
 * The secrets are carried only if a kept listener has recently sent cookies.
 */
#include <net/ksu.h>
#include <ksu/kinds/inet.h>

/*
 * The difference between the cookies' clock and jiffies. It is static because it
 * applies for as long as this kernel runs. Only the commit writes it, and readers take
 * no lock.
 */
static u64 clock_offset;

static u64 cookie_clock(void)
{
	return get_jiffies_64() + READ_ONCE(clock_offset);
}

u32 __ksu_cookie_time(void)
{
	return div_u64(cookie_clock(), TCP_SYNCOOKIE_PERIOD);
}
EXPORT_SYMBOL_GPL(__ksu_cookie_time);

static bool has_sent_cookies(const struct sock *listener)
{
	guard(rcu)();
	return !tcp_synq_no_recent_overflow(listener);
}

void ksu_tcp_cookies_save(struct ksu_save *s, struct sock *listener, ksu_id_t tcp)
{
	struct ksu_tcp_cookies_rec rec = { .clock_ms = jiffies64_to_msecs(cookie_clock()) };

	if (!has_sent_cookies(listener) || !ksu_need(s, "tcp_syn_cookies"))
		return;
	/* The image of a dry run can be written to a file, so it must not have the secrets. */
	if (s->dry_run)
		return;
	rec.ipv4_secrets.data = ksu_tcp4_cookie_secrets();
	rec.ipv4_secrets.len = KSU_COOKIE_SECRETS_SIZE;
	rec.timestamp_secret = KSU_BYTES_OF(*ksu_net_secret());
	if (ksu_sk_is_ipv6(listener)) {
		rec.ipv6_secrets.data = ksu_tcp6->cookie_secrets();
		rec.ipv6_secrets.len = KSU_COOKIE_SECRETS_SIZE;
	}
	ksu_emit(s, tcp_cookies, 0, tcp, &rec);
}

static const char *cookies_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_tcp_cookies_rec *rec = ksu_rec(obj, tcp_cookies);
	const struct ksu_tcp_rec *listener = ksu_rec(obj->parent, tcp);
	bool ipv6 = ksu_socket_rec(image, listener->socket)->family == AF_INET6;

	if (listener->state != TCP_LISTEN)
		return "its socket does not listen";
	if (rec->ipv4_secrets.len != KSU_COOKIE_SECRETS_SIZE ||
	    rec->ipv6_secrets.len != (ipv6 ? KSU_COOKIE_SECRETS_SIZE : 0) ||
	    rec->timestamp_secret.len != sizeof(siphash_key_t))
		return "a secret has the wrong length";
	return NULL;
}

/*
 * The clock continues from its saved value, so no cookie expires during the pause. A
 * listener accepts cookies only after a recent overflow, so this records one.
 */
static void cookies_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_tcp_cookies_rec *rec = ksu_rec(obj, tcp_cookies);
	struct socket *listener = obj->parent->live;
	u64 clock = mul_u64_u32_div(rec->clock_ms, HZ, MSEC_PER_SEC);

	WRITE_ONCE(clock_offset, clock - get_jiffies_64());
	memcpy(ksu_tcp4_cookie_secrets(), rec->ipv4_secrets.data, KSU_COOKIE_SECRETS_SIZE);
	memcpy(ksu_net_secret(), rec->timestamp_secret.data, sizeof(siphash_key_t));
	if (ksu_sk_is_ipv6(listener->sk))
		memcpy(ksu_tcp6->cookie_secrets(), rec->ipv6_secrets.data, KSU_COOKIE_SECRETS_SIZE);

	guard(rcu)();
	tcp_synq_overflow(listener->sk);
}

static const struct ksu_kind cookies_kind = {
	.validate = cookies_validate,
	.commit = cookies_commit,
};

ksu_register_kind(tcp_cookies, cookies_kind);
