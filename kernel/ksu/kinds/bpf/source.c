// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps the instructions of each program that could be carried, from before the verifier
 * rewrites them until the program is freed. That includes those that a restore loads.
 */

#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/ksu_bpf.h>
#include <linux/slab.h>

#include "internal.h"

/* Programs are freed in RCU callbacks, so the lock keeps softirqs out. */
static DEFINE_XARRAY_FLAGS(sources, XA_FLAGS_LOCK_BH);

/* The verifier and the JIT move a struct bpf_prog, but its struct bpf_prog_aux stays put. */
static unsigned long index_of(const struct bpf_prog_aux *aux)
{
	return (unsigned long)aux / sizeof(*aux);
}

static bool has(int capability)
{
	return ns_capable_noaudit(&init_user_ns, capability);
}

/* If the program passes the verifier, it holds the map, and so no other map gets this id. */
static u32 map_id_of(int fd)
{
	struct bpf_map *map = bpf_map_get(fd);
	u32 id;

	if (IS_ERR(map))
		return 0;
	id = map->id;
	bpf_map_put(map);
	return id;
}

/* The verifier allows no more records than instructions. */
static size_t info_size(const struct bpf_prog *prog, u32 count, size_t record_size)
{
	return min(count, prog->len) * record_size;
}

/* Copies @count records of @size bytes to @to, and returns whether they are all of @info. */
static bool keep_info(struct ksu_bytes *info, void *to, bpfptr_t from, u32 count, u32 size)
{
	info->data = to;
	return (u64)count * size == info->len && (!count || !copy_from_bpfptr(to, from, info->len));
}

static bool keep_infos(struct ksu_bpf_source *source, const union bpf_attr *attr, bool is_kernel)
{
	void *room = &source->insns[source->len];

	return !attr->core_relo_cnt &&
	       keep_info(&source->func_info, room, make_bpfptr(attr->func_info, is_kernel),
			 attr->func_info_cnt, attr->func_info_rec_size) &&
	       keep_info(&source->line_info, room + source->func_info.len,
			 make_bpfptr(attr->line_info, is_kernel), attr->line_info_cnt,
			 attr->line_info_rec_size);
}

/* If there is no memory for the copy, the program is loaded anyway, and blocks an update. */
void ksu_bpf_source_keep(const struct bpf_prog *prog, const union bpf_attr *attr, bool is_kernel)
{
	size_t func_size = info_size(prog, attr->func_info_cnt, sizeof(struct bpf_func_info));
	size_t line_size = info_size(prog, attr->line_info_cnt, sizeof(struct bpf_line_info));
	struct ksu_bpf_source *source;

	if (!ksu_bpf_is_carried(prog->type))
		return;
	source = kvmalloc(struct_size(source, insns, prog->len) + func_size + line_size,
			  GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!source)
		return;

	source->flags = attr->prog_flags;
	source->privileged = has(CAP_SYS_ADMIN) || (has(CAP_BPF) && has(CAP_PERFMON));
	source->len = prog->len;
	source->func_info.len = func_size;
	source->line_info.len = line_size;
	source->has_odd_info = !keep_infos(source, attr, is_kernel);
	for (u32 i = 0; i < prog->len; i++) {
		source->insns[i] = prog->insnsi[i];
		if (ksu_bpf_names_map(&prog->insnsi[i]))
			source->insns[i].imm = map_id_of(prog->insnsi[i].imm);
	}
	if (xa_insert_bh(&sources, index_of(prog->aux), source, GFP_KERNEL))
		kvfree(source);
}

void ksu_bpf_source_free(const struct bpf_prog_aux *aux)
{
	kvfree(xa_erase_bh(&sources, index_of(aux)));
}

/* Returns the source of @prog, which lasts as long as @prog does, or NULL. */
const struct ksu_bpf_source *ksu_bpf_source_of(const struct bpf_prog *prog)
{
	return xa_load(&sources, index_of(prog->aux));
}
