// SPDX-License-Identifier: GPL-2.0
/*
 * Which records go when one cannot be restored.
 *
 * Whatever refers to a lost record is lost. So is whatever that refers to, since
 * its other users would miss their partner; unless it is merely common to them.
 * A record and its children go together.
 */

#define pr_fmt(fmt) "ksu: " fmt

#include <linux/nospec.h>
#include <linux/slab.h>
#include <linux/sort.h>
#include <ksu/kinds/inet.h>
#include <ksu/schema/all.h>

#include "loss.h"
#include "../image/schema.h"

/* @dependents starts a list of edges. @next is the record that was lost after it. */
struct vertex {
	u32 dependents;
	ksu_id_t next;
	bool lost;
};

struct edge {
	ksu_id_t dependent;
	u32 next;
};

/* Indexed by id and by the number of the edge, both from 1. Without @edges, they are counted. */
static struct graph {
	const struct ksu_image *image;
	struct vertex *vertices;
	struct edge *edges;
	u32 nr_edges;
} graph;

static struct {
	char reason[KSU_REASON_LEN];
	struct ksu_lost_process *processes;
	u32 nr_processes;
} report;

/* A Unix socket that was not kept, such as /dev/log. Its datagrams may have been. */
static bool is_outside(const struct ksu_object *socket)
{
	const struct ksu_object *end = ksu_first_child(socket, unix_endpoint);

	return !end || (ksu_first_child(end, unix_redelivery) && !ksu_rec(end, unix_endpoint)->peer);
}

/* Whether the users of @obj exchange nothing through it. */
static bool is_common(const struct ksu_object *obj)
{
	switch (obj->type) {
	case KSU_TYPE_apparmor_label:
	case KSU_TYPE_cgroup:
	case KSU_TYPE_consoles:
	case KSU_TYPE_cred:
	case KSU_TYPE_interface:
	case KSU_TYPE_key:
	case KSU_TYPE_mount:
	case KSU_TYPE_orphan:
	case KSU_TYPE_path:
	case KSU_TYPE_peer_group:
	case KSU_TYPE_pid:
	case KSU_TYPE_reaped_pid:
	case KSU_TYPE_seccomp_filter:
	case KSU_TYPE_tmpfs_name:
	case KSU_TYPE_tmpfs_node:
	case KSU_TYPE_vdso_image:
		return true;
	case KSU_TYPE_unix_socket:
		return is_outside(obj);
	default:
		return false;
	}
}

static void depend(ksu_id_t dependent, ksu_id_t on)
{
	graph.nr_edges++;
	if (!graph.edges)
		return;
	graph.edges[graph.nr_edges] = (struct edge){ dependent, graph.vertices[on].dependents };
	graph.vertices[on].dependents = graph.nr_edges;
}

static void tie(ksu_id_t a, ksu_id_t b)
{
	depend(a, b);
	depend(b, a);
}

static void follow_references(const struct ksu_object *obj)
{
	const struct ksu_field *field;

	if (obj->parent)
		tie(obj->id, obj->parent->id);

	ksu_for_each_field(field, ksu_schema_of(obj->type)) {
		const ksu_id_t *id = obj->rec + field->offset;

		if ((field->type != KSU_FIELD_REF && field->type != KSU_FIELD_OPT_REF) || !*id)
			continue;
		depend(obj->id, *id);
		if (!is_common(ksu_image_object(graph.image, *id)))
			depend(*id, obj->id);
	}
}

/* A pid is only a name, and outlives its process. But not the members of its session. */
static void tie_members(const struct ksu_object *process, ksu_id_t pid, ksu_id_t *members)
{
	/* The kernel's and init's are those of whoever has not asked for its own. */
	if (ksu_rec(ksu_image_object(graph.image, pid), pid)->nr <= 1)
		return;
	if (members[pid])
		tie(process->id, members[pid]);
	members[pid] = process->id;
}

static void tie_sessions(ksu_id_t *scratch)
{
	const struct ksu_object *obj;

	memset(scratch, 0, (graph.image->nr_objects + 1UL) * sizeof(*scratch));
	ksu_for_each_object(obj, graph.image, process) {
		tie_members(obj, ksu_rec(obj, process)->session, scratch);
		tie_members(obj, ksu_rec(obj, process)->group, scratch);
	}
}

/* The same for both ends of a connection. It has no padding. */
struct connection {
	struct end {
		struct in6_addr address;
		u32 port;
	} ends[2];
	u32 protocol;
};

static struct connection connection_of(ksu_id_t id)
{
	const struct ksu_inet_rec *rec = ksu_inet_rec(graph.image, id);
	struct connection c = {
		.ends = {
			{ ksu_address(rec->local), rec->local_port },
			{ ksu_address(rec->remote), rec->remote_port },
		},
		.protocol = rec->protocol,
	};

	if (memcmp(&c.ends[0], &c.ends[1], sizeof(c.ends[0])) > 0)
		swap(c.ends[0], c.ends[1]);
	return c;
}

static int compare_connections(const void *a, const void *b)
{
	struct connection first = connection_of(*(const ksu_id_t *)a);
	struct connection second = connection_of(*(const ksu_id_t *)b);

	return memcmp(&first, &second, sizeof(first));
}

/* The two ends of an IP connection know each other by their addresses alone. */
static void tie_connections(ksu_id_t *scratch)
{
	const struct ksu_object *obj;
	u32 i, nr = 0;

	ksu_for_each_object(obj, graph.image, inet)
		if (ksu_rec(obj, inet)->bound && ksu_rec(obj, inet)->remote_port)
			scratch[nr++] = obj->id;

	sort(scratch, nr, sizeof(*scratch), compare_connections, NULL);
	for (i = 1; i < nr; i++)
		if (!compare_connections(&scratch[i - 1], &scratch[i]))
			tie(scratch[i - 1], scratch[i]);
}

static void add_edges(ksu_id_t *scratch)
{
	const struct ksu_object *obj;

	graph.nr_edges = 0;
	ksu_for_each_object(obj, graph.image, any) {
		follow_references(obj);
		cond_resched();
	}
	tie_sessions(scratch);
	tie_connections(scratch);
}

static u32 count_processes(void)
{
	const struct ksu_object *obj;
	u32 nr = 0;

	ksu_for_each_object(obj, graph.image, process)
		nr++;
	return nr;
}

/* Takes all the memory now, since a lack of it may be what goes wrong later. */
void ksu_loss_begin(const struct ksu_image *image)
{
	const gfp_t gfp = GFP_KERNEL | __GFP_NOWARN;
	ksu_id_t *scratch = kvcalloc(image->nr_objects + 1UL, sizeof(*scratch), gfp);

	graph.image = image;
	graph.vertices = kvcalloc(image->nr_objects + 1UL, sizeof(*graph.vertices), gfp);
	report.processes = kvcalloc(count_processes(), sizeof(*report.processes), gfp);
	if (scratch && graph.vertices && report.processes) {
		add_edges(scratch);
		graph.edges = kvcalloc(graph.nr_edges + 1UL, sizeof(*graph.edges), gfp);
	}

	if (graph.edges)
		add_edges(scratch);
	else
		ksu_loss_end();
	kvfree(scratch);
}

void ksu_loss_end(void)
{
	kvfree(graph.edges);
	kvfree(graph.vertices);
	graph = (struct graph){};
	if (!report.nr_processes) {
		kvfree(report.processes);
		report.processes = NULL;
	}
}

bool ksu_is_lost(const struct ksu_object *obj)
{
	return graph.vertices && graph.vertices[obj->id].lost;
}

/* The nearest to the fault comes first, and the others are said to go with it. */
static void report_process(const struct ksu_object *process, u32 first, const char *reason)
{
	const struct ksu_task_rec *leader = ksu_rec(ksu_first_child(process, task), task);
	struct ksu_lost_process *entry = &report.processes[report.nr_processes];

	entry->index = report.nr_processes++;
	entry->pid = ksu_rec(ksu_image_object(graph.image, leader->pid), pid)->nr;
	strscpy(entry->comm, leader->comm, sizeof(entry->comm));
	if (entry->index == first)
		strscpy(entry->reason, reason, sizeof(entry->reason));
	else
		scnprintf(entry->reason, sizeof(entry->reason), "along with pid %d: %s",
			  report.processes[first].pid, reason);

	pr_err("pid %d (%*pE) is lost: %*pE\n", entry->pid, (int)strlen(entry->comm), entry->comm,
	       (int)strlen(entry->reason), entry->reason);
}

/* Breadth first, with the lost records as the queue. */
static void spread(ksu_id_t id)
{
	ksu_id_t last = id;
	u32 at;

	for (graph.vertices[id].lost = true; id; id = graph.vertices[id].next) {
		for (at = graph.vertices[id].dependents; at; at = graph.edges[at].next) {
			ksu_id_t dependent = graph.edges[at].dependent;

			if (graph.vertices[dependent].lost)
				continue;
			graph.vertices[dependent].lost = true;
			graph.vertices[last].next = dependent;
			last = dependent;
		}
	}
}

static void report_loss(ksu_id_t id, const char *reason)
{
	u32 first = report.nr_processes;

	for (; id; id = graph.vertices[id].next)
		if (ksu_image_object(graph.image, id)->type == KSU_TYPE_process)
			report_process(ksu_image_object(graph.image, id), first, reason);

	if (first == report.nr_processes)
		pr_err("lost, but no process with it: %*pE\n", (int)strlen(reason), reason);
	if (!report.reason[0])
		strscpy(report.reason, reason, sizeof(report.reason));
}

/**
 * ksu_lose() - give up on a record, and on all that goes with it
 * @obj: The record. It may be lost already.
 * @reason: Why it cannot be restored.
 *
 * Return: false if the restore cannot go on without it.
 */
bool ksu_lose(const struct ksu_object *obj, const char *reason)
{
	if (!graph.vertices)
		return false;
	if (!ksu_is_lost(obj)) {
		spread(obj->id);
		report_loss(obj->id, reason);
	}
	return true;
}

/* Why the first thing was lost, or "". */
const char *ksu_loss_reason(void)
{
	return report.reason;
}

u32 ksu_loss_nr_processes(void)
{
	return report.nr_processes;
}

/* @index must be below their number. */
const struct ksu_lost_process *ksu_loss_process(u32 index)
{
	return &report.processes[array_index_nospec(index, report.nr_processes)];
}
