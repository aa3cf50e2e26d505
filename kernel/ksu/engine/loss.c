// SPDX-License-Identifier: GPL-2.0
/*
 * Works out which objects a fallback loses when it cannot restore one.
 *
 * An object that refers to a lost object is lost. So is an object that a lost one
 * refers to, since its other users would miss their partner, unless its kind says
 * that it is merely common to them. A parent and its children are lost together.
 * Kinds add the dependencies that no reference shows.
 *
 * With the whole system, those rules would lead from any process to PID 1. There a lost
 * process counts as killed instead. Its files and namespaces are restored all the same,
 * and are closed at the commit, so its partners see what they would after a SIGKILL.
 */

#define pr_fmt(fmt) "ksu: " fmt

#include <linux/slab.h>

#include "../image/schema.h"
#include "loss.h"

#define LOSS_GFP	(GFP_KERNEL | __GFP_NOWARN)
/* One kind of loss must not push the others out of the log. */
#define MAX_LOGGED	100

/**
 * struct vertex - one object in the graph
 * @dependents: The first of the edges to the objects that depend on it, or 0.
 * @next_lost: The object that was lost next, for the same reason, or 0.
 * @lost: Whether it is lost.
 */
struct vertex {
	u32 dependents;
	ksu_id_t next_lost;
	bool lost;
};

/* @next is the next edge from the same vertex, or 0. */
struct edge {
	ksu_id_t dependent;
	u32 next;
};

/* Vertices are indexed by id. Edges are numbered from 1 too, and @edge_room counts from 0. */
struct ksu_loss_graph {
	struct edge *edges;
	u32 nr_edges, edge_room;
	struct vertex vertices[];
};

static int grow_edges(struct ksu_loss_graph *graph)
{
	u32 room = max_t(u32, 2 * graph->edge_room, PAGE_SIZE / sizeof(struct edge));
	struct edge *edges = kvcalloc(room, sizeof(*edges), LOSS_GFP);

	if (!edges)
		return -ENOMEM;
	if (graph->edges)
		memcpy(edges, graph->edges, array_size(graph->edge_room, sizeof(*edges)));
	kvfree(graph->edges);
	graph->edges = edges;
	graph->edge_room = room;
	return 0;
}

static int add_edge(struct ksu_loss_graph *graph, ksu_id_t dependent, ksu_id_t on)
{
	u32 number = graph->nr_edges + 1;

	if (number >= graph->edge_room && grow_edges(graph))
		return -ENOMEM;
	graph->edges[number] = (struct edge){ dependent, graph->vertices[on].dependents };
	graph->vertices[on].dependents = number;
	graph->nr_edges = number;
	return 0;
}

int ksu_loss_depend(struct ksu_restore *r, ksu_id_t dependent, ksu_id_t on)
{
	return add_edge(r->loss_graph, dependent, on);
}

int ksu_loss_join(struct ksu_restore *r, ksu_id_t a, ksu_id_t b)
{
	return add_edge(r->loss_graph, a, b) ?: add_edge(r->loss_graph, b, a);
}

static bool is_process(const struct ksu_object *obj)
{
	return ksu_kind_of(obj->type)->describe_lost;
}

/* Any process may be killed, so whatever refers to one, or to its tasks, can do without it. */
static bool is_independent(const struct ksu_object *obj, const struct ksu_object *target)
{
	return is_process(target->parent ?: target) ||
	       ksu_kind_of((obj->parent ?: obj)->type)->independent_of == target->type;
}

static int add_reference(struct ksu_restore *r, const struct ksu_object *from, ksu_id_t to)
{
	const struct ksu_object *target = ksu_image_object(&r->image, to);
	const struct ksu_kind *kind = ksu_kind_of(target->type);

	if (r->whole_system && is_independent(from, target))
		return 0;
	if ((r->whole_system && kind->outlives_users) ||
	    (kind->is_common && kind->is_common(target)))
		return add_edge(r->loss_graph, from->id, to);
	return ksu_loss_join(r, from->id, to);
}

static int add_references(struct ksu_restore *r, const struct ksu_object *obj)
{
	const struct ksu_field *field;

	if (obj->parent && ksu_loss_join(r, obj->id, obj->parent->id))
		return -ENOMEM;

	ksu_for_each_field(field, ksu_schema_of(obj->type)) {
		const ksu_id_t *id = obj->rec + field->offset;

		if (field->type != KSU_FIELD_REF && field->type != KSU_FIELD_OPT_REF)
			continue;
		if (*id && add_reference(r, obj, *id))
			return -ENOMEM;
	}
	return 0;
}

static int add_all_edges(struct ksu_restore *r)
{
	const struct ksu_object *obj;
	const struct ksu_kind *kind;

	ksu_for_each_object(obj, &r->image, any) {
		if (add_references(r, obj))
			return -ENOMEM;
		cond_resched();
	}
	ksu_for_each_kind(kind)
		if (kind->add_dependencies && kind->add_dependencies(r))
			return -ENOMEM;
	return 0;
}

static u32 count_processes(const struct ksu_image *image)
{
	const struct ksu_object *obj;
	u32 nr = 0;

	ksu_for_each_object(obj, image, any)
		nr += is_process(obj);
	return nr;
}

/*
 * All the memory is allocated now, since a lack of memory may be what goes wrong
 * later. If this fails, the restore is all or nothing, as outside a fallback.
 */
void ksu_loss_begin(struct ksu_restore *r)
{
	r->loss_graph = kvzalloc(struct_size(r->loss_graph, vertices, r->image.nr_objects + 1UL),
				 LOSS_GFP);
	r->lost = kvcalloc(count_processes(&r->image), sizeof(*r->lost), LOSS_GFP);
	if (!r->loss_graph || !r->lost || add_all_edges(r)) {
		pr_warn("memory is short, so this fallback restores all processes or none\n");
		ksu_loss_end(r);
	}
}

/* The list of lost processes stays for the rest of the boot, unless it is empty. */
void ksu_loss_end(struct ksu_restore *r)
{
	if (r->loss_graph)
		kvfree(r->loss_graph->edges);
	kvfree(r->loss_graph);
	r->loss_graph = NULL;
	if (!r->nr_lost) {
		kvfree(r->lost);
		r->lost = NULL;
	}
}

bool ksu_is_lost(const struct ksu_restore *r, const struct ksu_object *obj)
{
	return r->loss_graph && r->loss_graph->vertices[obj->id].lost;
}

/* Marks @id and all that depends on it, breadth first. The @next_lost links are the queue. */
static void mark_lost(struct ksu_loss_graph *graph, ksu_id_t id)
{
	struct vertex *vertices = graph->vertices;
	ksu_id_t last = id;

	for (vertices[id].lost = true; id; id = vertices[id].next_lost) {
		for (u32 edge = vertices[id].dependents; edge; edge = graph->edges[edge].next) {
			ksu_id_t dependent = graph->edges[edge].dependent;

			if (vertices[dependent].lost)
				continue;
			vertices[dependent].lost = true;
			vertices[last].next_lost = dependent;
			last = dependent;
		}
	}
}

/* @first is the index of the process that is nearest to the failure. The others name it. */
static void report_process(struct ksu_restore *r, const struct ksu_object *obj, u32 first)
{
	struct ksu_lost_process *entry = &r->lost[r->nr_lost];

	entry->index = r->nr_lost++;
	ksu_kind_of(obj->type)->describe_lost(&r->image, obj, entry);
	if (entry->index == first)
		strscpy(entry->reason, r->error, sizeof(entry->reason));
	else
		scnprintf(entry->reason, sizeof(entry->reason), "along with pid %d: %s",
			  r->lost[first].pid, r->error);

	pr_err("pid %d (%*pE) is lost: %*pE\n", entry->pid, (int)strlen(entry->comm), entry->comm,
	       (int)strlen(entry->reason), entry->reason);
}

static void report_loss(struct ksu_restore *r, ksu_id_t id)
{
	u32 first = r->nr_lost;

	for (; id; id = r->loss_graph->vertices[id].next_lost)
		if (is_process(ksu_image_object(&r->image, id)))
			report_process(r, ksu_image_object(&r->image, id), first);

	if (first == r->nr_lost)
		pr_err("an object is lost that no process depends on: %*pE\n",
		       (int)strlen(r->error), r->error);
	if (!r->loss_reason[0])
		strscpy(r->loss_reason, r->error, sizeof(r->loss_reason));
}

/**
 * ksu_lose() - give up on an object, and on all that depends on it
 * @r: The restore. Its error says why the object cannot be restored.
 * @obj: The object. It may be lost already.
 *
 * Return: false if the restore cannot go on without it.
 */
bool ksu_lose(struct ksu_restore *r, const struct ksu_object *obj)
{
	if (!r->loss_graph)
		return false;
	if (!ksu_is_lost(r, obj)) {
		mark_lost(r->loss_graph, obj->id);
		report_loss(r, obj->id);
	}
	return true;
}

/* @count is the number of losses of this kind so far. */
void __ksu_not_carried(atomic_t *count, const char *fmt, ...)
{
	int number = atomic_inc_return(count);
	va_list args;
	struct va_format what = { .fmt = fmt, .va = &args };

	if (number > MAX_LOGGED)
		return;
	va_start(args, fmt);
	pr_err("not carried: %pV%s\n", &what,
	       number == MAX_LOGGED ? "; any more of this kind are not listed" : "");
	va_end(args);
}
