// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the requests for the events of processes. This needs the static
 * proc_event_num_listeners and local_event.
 *
 * No event is sent while the count of listeners is 0, so the restore itself causes none.
 */

#include <net/sock.h>
#include <ksu/compat/connector.h>
#include <ksu/engine/feature.h>
#include <ksu/kinds/netlink.h>
#include <ksu/kinds/socket.h>
#include <ksu/schema/netlink.h>
#include <ksu/schema/netlink_client.h>

void ksu_process_events_save(struct ksu_save *s, struct sock *sk, ksu_id_t socket)
{
	struct ksu_process_events_rec rec = {
		.nr_listeners = atomic_read(&proc_event_num_listeners),
	};
	const struct proc_input *input = READ_ONCE(sk->sk_user_data);

	if (input) {
		/* Any other request has had no effect on the count, and lets the events through. */
		rec.request = input->mcast_op == PROC_CN_MCAST_IGNORE ? PROC_CN_MCAST_IGNORE :
									PROC_CN_MCAST_LISTEN;
		rec.events = input->event_type;
		if (rec.events != PROC_EVENT_ALL)
			ksu_need(s, "process_event_filter");
	}
	for (unsigned int cpu = 0; cpu < nr_cpu_ids; cpu++) {
		__le32 next = cpu_to_le32(cpu_possible(cpu) ? per_cpu(local_event.count, cpu) : 0);

		ksu_blob_append(s, &rec.sequence, &next, sizeof(next));
	}
	ksu_emit(s, process_events, 0, socket, &rec);
}

static const char *ksu_process_events_validate(const struct ksu_image *image,
					       const struct ksu_object *obj)
{
	if (ksu_socket_rec(image, ksu_rec(obj->parent, netlink)->socket)->protocol !=
	    NETLINK_CONNECTOR || obj != ksu_first_child(obj->parent, process_events))
		return "its socket is not of the connector, or has another request";
	return NULL;
}

static int ksu_process_events_link(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_process_events_rec *rec = ksu_rec(obj, process_events);
	struct proc_input input = { .mcast_op = rec->request, .event_type = rec->events };
	struct socket *sock = obj->parent->live;

	if (!rec->request || !ksu_filters_process_events())
		return 0;
	sock->sk->sk_user_data = kmemdup(&input, sizeof(input), GFP_KERNEL);
	return sock->sk->sk_user_data ? 0 : -ENOMEM;
}

/* Without the whole system, the counts belong to the new boot's listeners. */
static void ksu_process_events_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_process_events_rec *rec = ksu_rec(obj, process_events);
	const __le32 *next = rec->sequence.data;
	unsigned int cpu;

	if (!r->whole_system || atomic_read(&proc_event_num_listeners))
		return;
	for_each_possible_cpu(cpu)
		if (cpu < rec->sequence.len / sizeof(*next))
			per_cpu(local_event.count, cpu) = le32_to_cpu(next[cpu]);
	atomic_set(&proc_event_num_listeners, rec->nr_listeners);
}

static const struct ksu_kind ksu_process_events_kind = {
	.validate	= ksu_process_events_validate,
	.link		= ksu_process_events_link,
	.commit		= ksu_process_events_commit,
};

ksu_register_kind(process_events, ksu_process_events_kind);
