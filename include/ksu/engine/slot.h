/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A slot is memory that one save, or one restore, sets aside for the private use
 * of one source file. It takes the place of a static variable.
 *
 * The engine allocates all slots before anything is saved or reserved, so finding
 * one cannot fail and works in any context. A save frees its slots after its undo
 * actions, and a restore after every &ksu_kind.post_commit.
 */
#ifndef _KSU_ENGINE_SLOT_H
#define _KSU_ENGINE_SLOT_H

#include <linux/compiler.h>
#include <linux/types.h>

enum ksu_slot_owner {
	KSU_SLOT_OF_save,
	KSU_SLOT_OF_restore,
};

struct ksu_slot {
	enum ksu_slot_owner owner;
	size_t size;
	void (*init)(void *state);
	void (*destroy)(void *state);
};

extern const struct ksu_slot __start_ksu_slots[], __stop_ksu_slots[];

#define __DEFINE_KSU_SLOT(owner, name, type, init, destroy)				\
	static const struct ksu_slot name##_slot					\
	__used __section(".ksu_slots") __aligned(sizeof(long)) =			\
	{ KSU_SLOT_OF_##owner, sizeof(type), init, destroy };				\
	static typeof(type) *name(const struct ksu_##owner *of)				\
	{										\
		return of->slots[RELOC_HIDE(&name##_slot, 0) - __start_ksu_slots];	\
	}										\
	static_assert(true)

/*
 * These define a function name(s), or name(r), that returns a pointer to a @type.
 * That starts out zeroed. @init and @destroy may be NULL.
 */
#define DEFINE_KSU_SAVE_SLOT(name, type, init, destroy) \
	__DEFINE_KSU_SLOT(save, name, type, init, destroy)
#define DEFINE_KSU_RESTORE_SLOT(name, type, init, destroy) \
	__DEFINE_KSU_SLOT(restore, name, type, init, destroy)

/* An XArray or a list that starts out empty. Freeing what is in it is up to its user. */
#define DEFINE_KSU_SAVE_XARRAY(name) \
	DEFINE_KSU_SAVE_SLOT(name, struct xarray, ksu_slot_xa_init, ksu_slot_xa_destroy)
#define DEFINE_KSU_RESTORE_XARRAY(name) \
	DEFINE_KSU_RESTORE_SLOT(name, struct xarray, ksu_slot_xa_init, ksu_slot_xa_destroy)
#define DEFINE_KSU_SAVE_LIST(name) \
	DEFINE_KSU_SAVE_SLOT(name, struct list_head, ksu_slot_list_init, NULL)
#define DEFINE_KSU_RESTORE_LIST(name) \
	DEFINE_KSU_RESTORE_SLOT(name, struct list_head, ksu_slot_list_init, NULL)

void ksu_slot_xa_init(void *state);
void ksu_slot_xa_destroy(void *state);
void ksu_slot_list_init(void *state);

/* For the engine. */
void **ksu_slots_alloc(enum ksu_slot_owner owner);
void ksu_slots_free(void **slots);

#endif /* _KSU_ENGINE_SLOT_H */
