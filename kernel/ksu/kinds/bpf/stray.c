// SPDX-License-Identifier: GPL-2.0
/*
 * Refuses the BPF objects that a whole system would lose without anyone knowing, such as
 * those that are pinned, or attached to an interface, a socket or a tracepoint.
 *
 * The kernel has no list of those uses, and a program that is carried may have one too.
 * So this compares each object's reference count with the references that the save has found.
 */

#include <linux/cgroup.h>
#include <linux/fs.h>

#include "internal.h"

/* How many grace periods may pass between closing a socket or link and freeing its program. */
#define MAX_GRACE_PERIODS	3

/* The number of saved files of each object, by its id. For a program, its saved links count too. */
DEFINE_KSU_SAVE_XARRAY(link_files);
DEFINE_KSU_SAVE_XARRAY(map_files);
DEFINE_KSU_SAVE_XARRAY(prog_holders);

static long count_of(struct xarray *counts, u32 id)
{
	return xa_to_value(xa_load(counts, id));
}

void ksu_bpf_count(struct ksu_save *s, struct xarray *counts, u32 id)
{
	void *old = xa_store(counts, id, xa_mk_value(count_of(counts, id) + 1), GFP_KERNEL);

	ksu_refuse_error(s, xa_err(old), "keep track of a BPF object");
}

void ksu_bpf_count_holder(struct ksu_save *s, const struct bpf_prog *prog)
{
	ksu_bpf_count(s, prog_holders(s), prog->aux->id);
}

/* Counts the file of a link, map or program, and returns true; or refuses it. */
bool ksu_bpf_admit_file(struct ksu_save *s, struct file *file)
{
	if (!s->whole_system)
		ksu_refuse(s, "%pD cannot be carried", file);
	else if (file->f_op == &bpf_map_fops)
		ksu_bpf_count(s, map_files(s), ((struct bpf_map *)file->private_data)->id);
	else if (ksu_is_bpf_link(file))
		ksu_bpf_count(s, link_files(s), ((struct bpf_link *)file->private_data)->id);
	else
		ksu_bpf_count_holder(s, file->private_data);
	return s->whole_system;
}

/* A kernel loads these iterators by itself, for the files that each new bpffs starts with. */
static bool is_preloaded(const struct bpf_prog *prog)
{
	return IS_ENABLED(CONFIG_BPF_PRELOAD_UMD) && prog->type == BPF_PROG_TYPE_TRACING &&
	       prog->expected_attach_type == BPF_TRACE_ITER &&
	       (!strcmp(prog->aux->name, "dump_bpf_map") ||
		!strcmp(prog->aux->name, "dump_bpf_prog"));
}

static void refuse_links(struct ksu_save *s)
{
	struct bpf_link *link;

	for (u32 id = 0; (link = bpf_link_get_curr_or_next(&id)); id++) {
		/* One reference is that of this loop. */
		bool is_stray = atomic64_read(&link->refcnt) > 1 + count_of(link_files(s), id);

		scoped_guard(rcu) {
			const struct bpf_prog *prog = READ_ONCE(link->prog);

			if (is_stray && (!prog || !is_preloaded(prog)))
				ksu_refuse(s, "the BPF link %u of the program \"%s\" cannot be carried: it is pinned, or held by no kept process",
					   id, prog ? prog->aux->name : "");
		}
		bpf_link_put(link);
	}
}

/*
 * Only files and pins count as the users of a map. One without users belongs to a
 * program or to another map, which is carried, refused or about to be freed.
 */
static void refuse_maps(struct ksu_save *s)
{
	struct bpf_map *map;

	for (u32 id = 0; (map = bpf_map_get_curr_or_next(&id)); id++) {
		if (atomic64_read(&map->usercnt) > count_of(map_files(s), id))
			ksu_refuse(s, "the BPF map \"%s\" (id %u) cannot be carried: it is pinned, or held by no kept process",
				   map->name, id);
		bpf_map_put(map);
		cond_resched();
	}
}

/* Returns whether some program has references that are not accounted for. */
static bool find_stray_progs(struct ksu_save *s, bool refuse)
{
	struct xarray attachments;
	struct bpf_prog *prog;
	bool found = false;

	xa_init(&attachments);
	/* A removed cgroup drops its programs under this lock. */
	guard(mutex)(&cgroup_mutex);
	if (IS_ENABLED(CONFIG_CGROUP_BPF))
		ksu_bpf_attachments_count(s, &attachments);

	for (u32 id = 0; (prog = bpf_prog_get_curr_or_next(&id)); id++) {
		/* One reference is that of this loop. */
		long known = 1 + count_of(prog_holders(s), id) + count_of(&attachments, id);
		bool is_stray = atomic64_read(&prog->aux->refcnt) > known && !is_preloaded(prog);

		if (is_stray && refuse)
			ksu_refuse(s, "the BPF program \"%s\" (id %u) cannot be carried: it is pinned, or attached other than directly to a cgroup",
				   prog->aux->name, id);
		found |= is_stray;
		bpf_prog_put(prog);
		cond_resched();
	}
	xa_destroy(&attachments);
	return found;
}

static void save_rest(struct ksu_save *s, void *unused, ksu_id_t id)
{
	if (IS_ENABLED(CONFIG_CGROUP_BPF))
		ksu_bpf_attachments_save(s);

	refuse_links(s);
	refuse_maps(s);
	for (int waits = 0; waits < MAX_GRACE_PERIODS; waits++) {
		if (!find_stray_progs(s, false))
			return;
		rcu_barrier();
	}
	find_stray_progs(s, true);
}

/* Saves what no file leads to, once all files and cgroups have been saved. */
void ksu_bpf_save_all(struct ksu_save *s)
{
	if (s->whole_system)
		ksu_save_last(s, save_rest, NULL, 0);
}
