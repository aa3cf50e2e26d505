// SPDX-License-Identifier: GPL-2.0
/*
 * Tells KSU whether a netlink socket has registered for the statistics of tasks that exit.
 * This needs the static listener_array.
 */

#include <ksu/kinds/netlink.h>

bool ksu_taskstats_has_port(u32 portid)
{
	const struct listener *listener;
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		struct listener_list *listeners = &per_cpu(listener_array, cpu);

		guard(rwsem_read)(&listeners->sem);
		list_for_each_entry(listener, &listeners->list, list)
			if (listener->valid && listener->pid == portid)
				return true;
	}
	return false;
}
