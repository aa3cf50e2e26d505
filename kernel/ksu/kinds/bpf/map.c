// SPDX-License-Identifier: GPL-2.0
/* Saves and restores BPF arrays, hash tables and LPM tries, with their entries and descriptors. */

#include <linux/fdtable.h>
#include <linux/file.h>
#include <linux/slab.h>
#include <ksu/compat/bpf.h>
#include <ksu/compat/core.h>

#include "internal.h"

static bool is_carried(enum bpf_map_type type)
{
	return type == BPF_MAP_TYPE_ARRAY || type == BPF_MAP_TYPE_HASH ||
	       type == BPF_MAP_TYPE_LPM_TRIE;
}

static const char *find_blocker(const struct bpf_map *map)
{
	if (map->map_type == BPF_MAP_TYPE_CGROUP_STORAGE ||
	    map->map_type == BPF_MAP_TYPE_PERCPU_CGROUP_STORAGE)
		return "it is cgroup storage";
	if (!is_carried(map->map_type) || map->ops == &bpf_map_offload_ops)
		return "it is no plain array, hash table or LPM trie";
	if (ksu_bpf_map_has_fields(map))
		return "its values hold locks, timers or pointers of the kernel";
	if (map->map_flags & ~KSU_BPF_MAP_FLAGS)
		return "it has a NUMA node or a fixed seed, or is meant for a map of maps";
	/* The restore has privilege, so its array would lack the guard against speculation. */
	if (map->map_type == BPF_MAP_TYPE_ARRAY && !map->bypass_spec_v1)
		return "it was created without CAP_PERFMON";
	return NULL;
}

static size_t entry_size(const struct ksu_bpf_map_rec *rec)
{
	return (size_t)rec->key_size + rec->value_size;
}

/* Reads the key after @previous, or the first for NULL, and its value. @entry may be @previous. */
static int read_next(struct bpf_map *map, void *previous, void *entry)
{
	const void *value;
	int err;

	guard(rcu)();
	err = map->ops->map_get_next_key(map, previous, entry);
	if (err)
		return err;
	value = map->ops->map_lookup_elem(map, entry);
	if (!value)
		return -EAGAIN;
	memcpy(entry + map->key_size, value, map->value_size);
	return 0;
}

static int save_entries(struct ksu_save *s, struct bpf_map *map, struct ksu_bpf_map_rec *rec)
{
	void *entry __free(kvfree) = kvmalloc(entry_size(rec), GFP_KERNEL | __GFP_NOWARN);

	if (!entry)
		return -ENOMEM;

	for (u32 i = 0; i < map->max_entries; i++) {
		int err = read_next(map, i ? entry : NULL, entry);

		if (err)
			return err == -ENOENT ? 0 : err;
		if (map->map_type != BPF_MAP_TYPE_ARRAY ||
		    memchr_inv(entry + map->key_size, 0, map->value_size))
			ksu_blob_append(s, &rec->entries, entry, entry_size(rec));
		cond_resched();
	}
	return 0;
}

/* This runs behind the closed gate, when no packet of a kept socket is counted any more. */
static void emit_map(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct bpf_map *map = live;
	struct ksu_bpf_map_rec rec = {
		.type = map->map_type,
		.name = map->name,
		.key_size = map->key_size,
		.value_size = map->value_size,
		.max_entries = map->max_entries,
		.flags = map->map_flags,
		.frozen = READ_ONCE(map->frozen),
		.btf = ksu_btf_save(s, map->btf),
		.key_type = map->btf_key_type_id,
		.value_type = map->btf_value_type_id,
	};

	ksu_refuse_error(s, save_entries(s, map, &rec), "read a BPF map");
	ksu_emit(s, bpf_map, id, 0, &rec);
}

static void drop_map(struct ksu_save *s, void *map, ksu_id_t id)
{
	bpf_map_put(map);
}

ksu_id_t ksu_bpf_map_save(struct ksu_save *s, struct bpf_map *map)
{
	const char *blocker = find_blocker(map);
	ksu_id_t id;

	if (!ksu_save_once(s, bpf_map, map, &id))
		return id;
	if (blocker) {
		ksu_refuse(s, "the BPF map \"%s\" (id %u) cannot be carried: %s", map->name,
			   map->id, blocker);
		return id;
	}

	bpf_map_inc(map);
	if (!ksu_save_on_undo(s, drop_map, map, id))
		ksu_save_last(s, emit_map, map, id);
	return id;
}

static bool map_owns_file(struct file *file)
{
	return file->f_op == &bpf_map_fops;
}

static ksu_id_t map_save_file(struct ksu_save *s, struct file *file)
{
	return ksu_bpf_admit_file(s, file) ? ksu_bpf_map_save(s, file->private_data) : 0;
}

static const char *map_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_bpf_map_rec *rec = ksu_rec(obj, bpf_map);

	if (!is_carried(rec->type))
		return "it is no plain array, hash table or LPM trie";
	if (!rec->key_size || !rec->value_size || rec->entries.len % entry_size(rec) ||
	    rec->entries.len / entry_size(rec) > rec->max_entries)
		return "its entries have an impossible size";
	return NULL;
}

static int create_empty(struct ksu_restore *r, const struct ksu_bpf_map_rec *rec)
{
	int fd, btf_fd = rec->btf ? ksu_bpf_lend_fd(ksu_restore_get(r, rec->btf)) : 0;
	union bpf_attr attr;

	if (btf_fd < 0)
		return btf_fd;

	memset(&attr, 0, sizeof(attr));
	attr.map_type = rec->type;
	attr.key_size = rec->key_size;
	attr.value_size = rec->value_size;
	attr.max_entries = rec->max_entries;
	attr.map_flags = rec->flags;
	attr.btf_fd = btf_fd;
	attr.btf_key_type_id = rec->key_type;
	attr.btf_value_type_id = rec->value_type;
	strscpy(attr.map_name, rec->name, sizeof(attr.map_name));
	fd = ksu_bpf(BPF_MAP_CREATE, &attr);
	if (rec->btf)
		close_fd(btf_fd);
	return fd;
}

static int fill(int fd, const struct ksu_bpf_map_rec *rec)
{
	union bpf_attr attr;
	int err = 0;

	memset(&attr, 0, sizeof(attr));
	attr.map_fd = fd;
	for (size_t offset = 0; offset < rec->entries.len && !err; offset += entry_size(rec)) {
		attr.key = (unsigned long)rec->entries.data + offset;
		attr.value = attr.key + rec->key_size;
		err = ksu_bpf(BPF_MAP_UPDATE_ELEM, &attr);
		cond_resched();
	}
	if (err || !rec->frozen)
		return err;

	attr.key = 0;
	attr.value = 0;
	return ksu_bpf(BPF_MAP_FREEZE, &attr);
}

static void *map_create(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_bpf_map_rec *rec = ksu_rec(obj, bpf_map);
	int fd = create_empty(r, rec);
	int err = fd < 0 ? fd : fill(fd, rec);

	if (!err)
		return ksu_bpf_take_fd(fd);
	if (fd >= 0)
		close_fd(fd);
	return ERR_PTR(ksu_restore_fail(r, err, "cannot %s the BPF map \"%s\" of type %u: %pe",
					fd < 0 ? "create" : "fill", rec->name, rec->type,
					ERR_PTR(err)));
}

static struct file *map_open_file(struct ksu_restore *r, struct ksu_object *obj,
				  unsigned int flags, const struct cred *cred)
{
	struct file *first = ksu_restore_get(r, obj->id);
	struct bpf_map *map;
	int fd;

	if (IS_ERR(first))
		return first;

	map = first->private_data;
	bpf_map_inc_with_uref(map);
	fd = bpf_map_new_fd(map, flags & O_ACCMODE);
	if (fd < 0)
		bpf_map_put_with_uref(map);
	return ksu_bpf_take_fd(fd);
}

/* This kind calls ksu_bpf_save_all(), because the other BPF kinds need CONFIG_CGROUP_BPF. */
static const struct ksu_kind map_kind = {
	.stage		= KSU_STAGE_FILES,
	.owns_file	= map_owns_file,
	.save_file	= map_save_file,
	.save_all	= ksu_bpf_save_all,
	.validate	= map_validate,
	.create		= map_create,
	.open_file	= map_open_file,
	.put		= ksu_bpf_put,
};

ksu_register_kind(bpf_map, map_kind);
