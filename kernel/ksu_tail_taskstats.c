// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores a netlink socket's registration for the statistics of tasks that exit.
 * This needs the static listener_array and add_del_listener().
 */

#include <ksu/kinds/netlink.h>
#include <ksu/kinds/socket.h>
#include <ksu/schema/netlink.h>
#include <ksu/schema/netlink_client.h>

static bool ksu_listens_on(u32 portid, unsigned int cpu)
{
	struct listener_list *listeners = &per_cpu(listener_array, cpu);
	const struct listener *listener;

	guard(rwsem_read)(&listeners->sem);
	list_for_each_entry(listener, &listeners->list, list)
		if (listener->valid && listener->pid == portid)
			return true;
	return false;
}

void ksu_taskstats_save(struct ksu_save *s, u32 portid, ksu_id_t socket)
{
	struct ksu_exit_statistics_rec rec;
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		if (!ksu_listens_on(portid, cpu))
			continue;
		if (!s->whole_system) {
			ksu_refuse(s, "a socket that has registered for taskstats needs the whole system");
			return;
		}
		rec.cpu = cpu;
		ksu_emit(s, exit_statistics, 0, socket, &rec);
	}
}

static const char *ksu_taskstats_validate(const struct ksu_image *image,
					  const struct ksu_object *obj)
{
	const struct ksu_netlink_rec *rec = ksu_rec(obj->parent, netlink);

	if (!rec->port || ksu_socket_rec(image, rec->socket)->protocol != NETLINK_GENERIC)
		return "its socket is not a bound one of generic netlink";
	return NULL;
}

/* This waits for the commit, because the restore makes each zombie exit once more. */
static void ksu_taskstats_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	u32 port = ksu_rec(obj->parent, netlink)->port, cpu = ksu_rec(obj, exit_statistics)->cpu;

	if (cpu < nr_cpu_ids && cpu_possible(cpu) &&
	    add_del_listener(port, cpumask_of(cpu), REGISTER))
		ksu_not_carried("netlink port %u gets no more taskstats from CPU %u", port, cpu);
}

static const struct ksu_kind ksu_taskstats_kind = {
	.validate	= ksu_taskstats_validate,
	.commit		= ksu_taskstats_commit,
};

ksu_register_kind(exit_statistics, ksu_taskstats_kind);
