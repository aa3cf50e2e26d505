// SPDX-License-Identifier: GPL-2.0
/* Gives KSU the static secrets of IPv6 SYN cookies. It also needs cookie_hash(). */
#include <ksu/kinds/inet.h>

static_assert(sizeof(syncookie6_secret) == KSU_COOKIE_SECRETS_SIZE);

/*
 * Returns the two keys. cookie_hash() fills them with random bytes on its first
 * call. Calling it here keeps it from overwriting restored keys later.
 */
siphash_key_t *ksu_tcp6_cookie_secrets(void)
{
	cookie_hash(&in6addr_any, &in6addr_any, 0, 0, 0, 0);
	return syncookie6_secret;
}
