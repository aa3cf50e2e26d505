/* SPDX-License-Identifier: GPL-2.0 */
/* Copies of a vDSO, which vdso_image.c provides and vdso.c maps. */
#ifndef _X86_KSU_VDSO_IMAGE_H
#define _X86_KSU_VDSO_IMAGE_H

#include <linux/kref.h>
#include <ksu/image/image.h>

#define KSU_VDSO_MAX_ENTRIES	16
#define KSU_VDSO_NAME_LEN	48

struct ksu_save;
struct time_namespace;

struct ksu_vdso_entry {
	char name[KSU_VDSO_NAME_LEN];
	u32 offset;
};

/**
 * struct ksu_vdso_image - a copy of one build of the vDSO
 * @ref: Each mapping holds a reference.
 * @data: The frozen page of its data, a page of zeros, and the page of a time namespace.
 * @data_size: The size of all its data.
 * @data_offset: Where the frozen page is mapped. If that is not 0, the page of the time
 *	namespace comes first. All other data is zero.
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
	size_t data_offset;
	void *text;
	size_t text_size;
	bool original;
	u32 age;
	unsigned int nr_entries;
	struct ksu_vdso_entry entries[KSU_VDSO_MAX_ENTRIES];
};

/*
 * Returns a copy of the running kernel's vDSO with its data frozen, or NULL if out of memory.
 * @ns is the time namespace that it is used in, or NULL for the initial one.
 */
struct ksu_vdso_image *ksu_vdso_image_freeze(const struct time_namespace *ns);
/* Returns a copy of the vDSO in the record @obj, or NULL if out of memory. */
struct ksu_vdso_image *ksu_vdso_image_load(const struct ksu_object *obj);
void ksu_vdso_image_put(struct ksu_vdso_image *image);
/* Returns the page that is mapped at @offset in the data of @image. */
void *ksu_vdso_image_data(const struct ksu_vdso_image *image, size_t offset);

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
