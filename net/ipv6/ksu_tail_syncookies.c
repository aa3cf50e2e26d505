// SPDX-License-Identifier: GPL-2.0
/* Compiled as the tail of syncookies.c. See net/ipv4/ksu_syncookies.c. */
#include <ksu/kinds/inet.h>

/* Two keys. The first hash draws them, and must not do so later. */
siphash_key_t *ksu_tcp6_cookie_secrets(void)
{
	cookie_hash(&in6addr_any, &in6addr_any, 0, 0, 0, 0);
	return syncookie6_secret;
}
