// SPDX-License-Identifier: GPL-2.0
/* Gives KSU the static net_secret of secure_seq.c. It also needs net_secret_init(). */
#include <ksu/kinds/inet.h>

/*
 * Returns the key behind TCP's initial sequence numbers and timestamp offsets. The
 * kernel fills it with random bytes on its first use. Doing that here keeps it from
 * overwriting a restored key later.
 */
siphash_key_t *ksu_net_secret(void)
{
	net_secret_init();
	return &net_secret;
}
