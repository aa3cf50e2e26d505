// SPDX-License-Identifier: GPL-2.0
/* Compiled as the tail of secure_seq.c. */
#include <ksu/kinds/inet.h>

/* The key of TCP's timestamp offsets. It has been drawn, and so will not be again. */
siphash_key_t *ksu_net_secret(void)
{
	net_secret_init();
	return &net_secret;
}
