// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps a new network namespace from getting the SO_NETNS_COOKIE of a kept one. It needs the
 * static variable net_cookie of net_namespace.c.
 */

#include <ksu/kinds/net_ns.h>

/* This runs before the first initcall. The initial namespace has begun a batch by then. */
void ksu_net_cookie_reserve(u64 cookie)
{
	u64 last = ALIGN(cookie, COOKIE_LOCAL_BATCH);
	int cpu;

	last = max_t(u64, last, atomic64_read(&net_cookie.forward_last));
	atomic64_set(&net_cookie.forward_last, last);
	for_each_possible_cpu(cpu)
		per_cpu_ptr(net_cookie.local, cpu)->last = last;
}
