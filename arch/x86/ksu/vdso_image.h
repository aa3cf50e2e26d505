/* SPDX-License-Identifier: GPL-2.0 */
/* Copies of a vDSO, which vdso_image.c provides and vdso.c maps. */
#ifndef _X86_KSU_VDSO_IMAGE_H
#define _X86_KSU_VDSO_IMAGE_H

#include <linux/kref.h>
#include <ksu/image/image.h>

#define KSU_VDSO_MAX_ENTRIES	16
#define KSU_VDSO_NAME_LEN	48

struct ksu_save;

struct ksu_vdso_entry {
	char name[KSU_VDSO_NAME_LEN];
	u32 offset;
};

/**
 * struct ksu_vdso_image - a copy of one build of the vDSO
 * @ref: Each mapping holds a reference.
 * @data: The frozen first page of its data.
 * @data_size: The size of all its data, which is zero after that page.
 * @text: Its text.
 * @text_size: The size of its text.
 * @original: The program was started with this vDSO.
 * @age: The number of updates since it was last the running kernel's own.
 * @nr_entries: How many functions it exports.
 * @entries: Those functions.
 */
struct ksu_vdso_image {
	struct kref ref;
	void *data;
	size_t data_size;
	void *text;
	size_t text_size;
	bool original;
	u32 age;
	unsigned int nr_entries;
	struct ksu_vdso_entry entries[KSU_VDSO_MAX_ENTRIES];
};

/* Returns a copy of the running kernel's vDSO with its data frozen, or NULL if out of memory. */
struct ksu_vdso_image *ksu_vdso_image_freeze(void);
/* Returns a copy of the vDSO in the record @obj, or NULL if out of memory. */
struct ksu_vdso_image *ksu_vdso_image_load(const struct ksu_object *obj);
void ksu_vdso_image_put(struct ksu_vdso_image *image);

/*
 * Emits @image as the record @id, with @text in place of its own text. This overwrites
 * the trampolines in @text with NOPs.
 */
void ksu_vdso_image_save(struct ksu_save *s, const struct ksu_vdso_image *image, void *text,
			 ksu_id_t id);
/* Returns whether the running kernel's vDSO can take the place of the one in the record @obj. */
bool ksu_vdso_image_is_current(const struct ksu_object *obj);
/* Makes @image, whose text is mapped at @addr, jump to the running kernel's vDSO at @target. */
void ksu_vdso_image_forward(struct ksu_vdso_image *image, unsigned long addr,
			    unsigned long target);

#endif /* _X86_KSU_VDSO_IMAGE_H */
