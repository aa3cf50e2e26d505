// SPDX-License-Identifier: GPL-2.0
/* Allocates the slots of a save or a restore. Implements <ksu/engine/slot.h>. */

#include <linux/list.h>
#include <linux/slab.h>
#include <linux/xarray.h>
#include <ksu/engine/slot.h>

static size_t nr_slots(void)
{
	return __stop_ksu_slots - __start_ksu_slots;
}

/* Returns a pointer for each slot, which is NULL for those of the other owner; or NULL. */
void **ksu_slots_alloc(enum ksu_slot_owner owner)
{
	void **slots = kcalloc(nr_slots(), sizeof(*slots), GFP_KERNEL);

	if (!slots)
		return NULL;

	for (size_t i = 0; i < nr_slots(); i++) {
		const struct ksu_slot *slot = &__start_ksu_slots[i];

		if (slot->owner != owner)
			continue;
		slots[i] = kvzalloc(slot->size, GFP_KERNEL);
		if (!slots[i]) {
			ksu_slots_free(slots);
			return NULL;
		}
		if (slot->init)
			slot->init(slots[i]);
	}
	return slots;
}

void ksu_slots_free(void **slots)
{
	if (!slots)
		return;

	for (size_t i = 0; i < nr_slots(); i++) {
		if (slots[i] && __start_ksu_slots[i].destroy)
			__start_ksu_slots[i].destroy(slots[i]);
		kvfree(slots[i]);
	}
	kfree(slots);
}

void ksu_slot_xa_init(void *state)
{
	xa_init(state);
}

void ksu_slot_xa_destroy(void *state)
{
	xa_destroy(state);
}

void ksu_slot_list_init(void *state)
{
	INIT_LIST_HEAD(state);
}
