// SPDX-License-Identifier: GPL-2.0
/* The ids, blockers and deferred work of one save. Implements <ksu/engine/save.h>. */

#include <linux/rhashtable.h>
#include <linux/sched.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <ksu/engine/access.h>
#include <ksu/engine/mark.h>
#include <ksu/image/frames.h>

#include "../image/header.h"
#include "blockers.h"
#include "need.h"
#include "phases.h"

struct block {
	struct list_head node;
	size_t size, used;
	u8 data[] __aligned(sizeof(u64));
};

struct id_key {
	const void *live;
	unsigned long type;
};

struct id_entry {
	struct rhash_head node;
	struct id_key key;
	ksu_id_t id;
};

struct action {
	struct list_head node;
	struct ksu_where where;
	ksu_action_t fn;
	void *live;
	ksu_id_t id;
};

static const struct rhashtable_params id_params = {
	.head_offset = offsetof(struct id_entry, node),
	.key_offset = offsetof(struct id_entry, key),
	.key_len = sizeof(struct id_key),
	.nelem_hint = 4096,
};

void ksu_refuse(struct ksu_save *s, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	ksu_blockers_add(s->blockers, &s->where, fmt, args);
	va_end(args);
	s->where.flags &= ~KSU_BLOCKER_PASSING;
}

void ksu_refuse_as_passing(struct ksu_save *s)
{
	s->where.flags |= KSU_BLOCKER_PASSING;
}

int ksu_refuse_error(struct ksu_save *s, int err, const char *action)
{
	if (err < 0)
		ksu_refuse(s, "cannot %s: %pe", action, ERR_PTR(err));
	return err;
}

bool ksu_save_blocked(const struct ksu_save *s)
{
	return s->blockers->count;
}

void *ksu_save_alloc(struct ksu_save *s, size_t size)
{
	struct list_head *memory = &s->memory;
	struct block *block = list_first_entry_or_null(memory, struct block, node);

	size = ALIGN(size, sizeof(u64));
	if (!block || size > block->size - block->used) {
		size_t room = max(size, PAGE_SIZE - sizeof(*block));

		block = kvzalloc(struct_size(block, data, room), GFP_KERNEL | __GFP_NOWARN);
		if (!block) {
			ksu_refuse(s, "there is not enough memory to save it");
			return NULL;
		}
		block->size = room;
		list_add(&block->node, memory);
	}
	block->used += size;
	return block->data + block->used - size;
}

ksu_id_t ksu_save_new_id(struct ksu_save *s)
{
	return ++s->last_id;
}

ksu_id_t __ksu_save_find(struct ksu_save *s, unsigned int type, const void *live)
{
	struct id_key key = { live, type };
	struct id_entry *entry = rhashtable_lookup_fast(&s->ids, &key, id_params);

	return entry ? entry->id : 0;
}

bool __ksu_save_once(struct ksu_save *s, unsigned int type, const void *live, ksu_id_t *id)
{
	struct id_entry *entry;
	int err;

	*id = __ksu_save_find(s, type, live);
	if (*id)
		return false;

	entry = ksu_save_alloc(s, sizeof(*entry));
	if (!entry)
		return false;
	entry->key = (struct id_key){ live, type };
	entry->id = ksu_save_new_id(s);
	err = rhashtable_insert_fast(&s->ids, &entry->node, id_params);
	if (ksu_refuse_error(s, err, "keep track of it"))
		return false;

	*id = entry->id;
	return true;
}

/* A full region is the machine's blocker, and not that of the object that meets it. */
static int check_write(struct ksu_save *s, int err)
{
	struct ksu_where where = s->where;

	if (!err || s->writer_failed)
		return err;

	s->writer_failed = true;
	s->where = (struct ksu_where){ .kind = KSU_BLOCKER_SYSTEM };
	if (err == -ENOSPC)
		ksu_refuse(s, "the image does not fit in its %zu KiB of the reserved region (ksu_region=)",
			   ksu_region_image_size() / SZ_1K);
	else
		ksu_refuse_error(s, err, "write the image");
	s->where = where;
	return err;
}

ksu_id_t __ksu_emit(struct ksu_save *s, unsigned int type, ksu_id_t id, ksu_id_t parent,
		    const void *rec)
{
	ksu_need_record(s, type, rec);
	id = id ?: ksu_save_new_id(s);
	if (!s->writer_failed)
		check_write(s, ksu_writer_add_record(&s->writer, type, id, parent, rec));
	return id;
}

int ksu_blob_reserve(struct ksu_save *s, size_t len)
{
	return check_write(s, ksu_writer_reserve_bulk(&s->writer, len));
}

void ksu_blob_append(struct ksu_save *s, struct ksu_blob *blob, const void *data, size_t len)
{
	if (!s->writer_failed)
		check_write(s, ksu_writer_add_bulk(&s->writer, blob, data, len));
}

void ksu_keep_folio(struct ksu_save *s, struct folio *folio)
{
	if (ksu_frames_keep(folio))
		ksu_refuse(s, "a page lies outside the memory that can be kept");
}

static int enqueue(struct ksu_save *s, enum ksu_queue queue, ksu_action_t fn, void *live,
		   ksu_id_t id)
{
	struct action *action = ksu_save_alloc(s, sizeof(*action));
	struct list_head *list = &s->queues[queue];

	if (!action)
		return -ENOMEM;

	*action = (struct action){ .where = s->where, .fn = fn, .live = live, .id = id };
	if (queue == KSU_QUEUE_UNDO)
		list_add(&action->node, list);
	else
		list_add_tail(&action->node, list);
	return 0;
}

void ksu_save_later(struct ksu_save *s, ksu_action_t fn, void *live, ksu_id_t id)
{
	enqueue(s, KSU_QUEUE_LATER, fn, live, id);
}

void ksu_save_last(struct ksu_save *s, ksu_action_t fn, void *live, ksu_id_t id)
{
	enqueue(s, KSU_QUEUE_LAST, fn, live, id);
}

void ksu_save_on_seal(struct ksu_save *s, ksu_action_t fn, void *live, ksu_id_t id)
{
	enqueue(s, KSU_QUEUE_SEAL, fn, live, id);
}

int ksu_save_on_undo(struct ksu_save *s, ksu_action_t fn, void *live, ksu_id_t id)
{
	int err = enqueue(s, KSU_QUEUE_UNDO, fn, live, id);

	if (err)
		fn(s, live, id);
	return err;
}

static void run_action(struct ksu_save *s, struct action *action, enum ksu_queue queue)
{
	unsigned long flags;

	s->where = action->where;
	if (queue == KSU_QUEUE_SEAL) {
		local_irq_save(flags);
		action->fn(s, action->live, action->id);
		local_irq_restore(flags);
	} else {
		action->fn(s, action->live, action->id);
		cond_resched();
	}
	s->where = (struct ksu_where){};
}

/* Runs a queue until it is empty. */
void ksu_save_run_queue(struct ksu_save *s, enum ksu_queue queue)
{
	struct action *action;

	while ((action = list_first_entry_or_null(&s->queues[queue], struct action, node))) {
		list_del(&action->node);
		run_action(s, action, queue);
	}
}

void ksu_save_prepare(struct ksu_save *s)
{
	const struct ksu_kind *kind;

	ksu_for_each_kind(kind) {
		if (kind->prepare)
			kind->prepare(s);
		s->where = (struct ksu_where){};
	}
}

/* Runs &ksu_kind.save_all in these stages, each with the work that it defers. */
void ksu_save_stages(struct ksu_save *s, enum ksu_stage first, enum ksu_stage last)
{
	const struct ksu_kind *kind;

	ksu_for_each_kind(kind) {
		if (!kind->save_all || kind->stage < first || kind->stage > last)
			continue;
		kind->save_all(s);
		s->where = (struct ksu_where){};
		ksu_save_run_queue(s, KSU_QUEUE_LATER);
	}
}

/* If this returns false, there is a blocker on record, and nothing to discard. */
bool ksu_save_begin(struct ksu_save *s, struct ksu_blockers *blockers, bool dry_run)
{
	lockdep_assert_held(&ksu_lock);

	*s = (struct ksu_save){ .dry_run = dry_run, .blockers = blockers };
	s->whole_system = ksu_init_is_kept();
	INIT_LIST_HEAD(&s->memory);
	for (int i = 0; i < KSU_NR_QUEUES; i++)
		INIT_LIST_HEAD(&s->queues[i]);

	if (!ksu_region.size) {
		ksu_refuse(s, "this kernel was booted without a reserved region (ksu_region=)");
		return false;
	}
	if (ksu_refuse_error(s, rhashtable_init(&s->ids, &id_params), "begin the save"))
		return false;
	if (check_write(s, ksu_writer_begin(&s->writer))) {
		rhashtable_destroy(&s->ids);
		return false;
	}

	s->slots = ksu_slots_alloc(KSU_SLOT_OF_save);
	if (!s->slots)
		ksu_refuse_error(s, -ENOMEM, "begin the save");
	else if (ksu_needs_begin(s))
		return true;
	ksu_save_discard(s);
	return false;
}

/* Describes the sections in the header. No record may be emitted afterwards. */
void ksu_save_end_image(struct ksu_save *s)
{
	ksu_writer_end(&s->writer);
	ksu_header()->nr_objects = cpu_to_le32(s->last_id);
}

/*
 * Call this before @s goes out of scope, which the worker of its hash table would
 * outlive. Nothing else is worth freeing before the jump.
 */
void ksu_save_end(struct ksu_save *s)
{
	rhashtable_destroy(&s->ids);
}

/* Wipes the image and frees all of @s. The undo actions must have run. */
void ksu_save_discard(struct ksu_save *s)
{
	struct block *block, *next;

	ksu_slots_free(s->slots);
	ksu_writer_discard(&s->writer);
	ksu_save_end(s);
	list_for_each_entry_safe(block, next, &s->memory, node)
		kvfree(block);
}
