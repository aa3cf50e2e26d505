/* SPDX-License-Identifier: GPL-2.0 */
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
 * @ref: One for each mapping.
 * @data: The frozen first page of its data.
 * @data_size: The size of all its data, which is zero after that page.
 * @text: Its text.
 * @text_size: The size of that.
 * @original: See the vdso record.
 * @age: Likewise.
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

/* The running kernel's vDSO with its data frozen, or a record's. NULL if memory is short. */
struct ksu_vdso_image *ksu_vdso_image_freeze(void);
struct ksu_vdso_image *ksu_vdso_image_load(const struct ksu_object *obj);
void ksu_vdso_image_put(struct ksu_vdso_image *image);

/* Emits @image as the record @id, with @text in place of its own. Changes @text. */
void ksu_vdso_image_save(struct ksu_save *s, const struct ksu_vdso_image *image, void *text,
			 ksu_id_t id);
/* Whether the running kernel's vDSO can take the place of a record's. */
bool ksu_vdso_image_is_current(const struct ksu_object *obj);
/* Sends the callers of @image, at @addr, on to the running kernel's vDSO at @target. */
void ksu_vdso_image_forward(struct ksu_vdso_image *image, unsigned long addr,
			    unsigned long target);

#endif /* _X86_KSU_VDSO_IMAGE_H */
