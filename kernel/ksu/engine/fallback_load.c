// SPDX-License-Identifier: GPL-2.0
/*
 * Loads the fallback: a copy of the old kernel, for the new one to fall back on.
 *
 * It is loaded as the next kernel is, and for the same place in the region. Its
 * pages then cross the jump as kept frames, and are moved there only if needed.
 */

#include <ksu/compat/kexec.h>
#include <ksu/engine/access.h>
#include <ksu/engine/fallback.h>
#include <ksu/engine/kexec.h>
#include <ksu/engine/save.h>
#include <ksu/image/frames.h>

#include "../../kexec_internal.h"
#include "target.h"

/* The fallback that is loaded, which serves any later update. ksu_lock guards it. */
static struct {
	struct kimage *image;
	struct ksu_fallback fallback;
} loaded;

static int load_segments(struct kimage *image)
{
	int err = machine_kexec_prepare(image);
	unsigned long i;

	if (!err)
		err = ksu_kexec_calculate_store_digests(image);
	for (i = 0; i < image->nr_segments && !err; i++)
		err = kimage_load_segment(image, &image->segment[i]);
	if (err)
		return err;

	kimage_terminate(image);
	kimage_file_post_load_cleanup(image);
	return 0;
}

static int prepare_fallback(struct kimage *image, struct ksu_fallback *fallback)
{
	struct page *failure;

	if (!ksu_target_is_usable(image) || !ksu_target_is_confined(image))
		return -ENOEXEC;

	failure = kimage_alloc_control_pages(image, 0);
	if (!failure)
		return -ENOMEM;
	clear_page(page_address(failure));
	fallback->failure = cpu_to_le64(page_to_phys(failure));

	return load_segments(image) ?: ksu_arch_prepare_fallback(image, fallback);
}

static int replace_fallback(const struct ksu_save_attr *attr)
{
	struct ksu_fallback fallback = { .deadline = cpu_to_le32(attr->deadline) };
	struct kimage *image = NULL;
	int err = 0;

	if (attr->kernel_fd != -1)
		err = ksu_target_load(&image, attr) ?: prepare_fallback(image, &fallback);
	if (!err) {
		swap(loaded.image, image);
		loaded.fallback = fallback;
	}
	kimage_free(image);
	return err;
}

int ksu_fallback_load(const struct ksu_save_attr *attr)
{
	int err;

	lockdep_assert_held(&ksu_lock);

	if (attr->kernel_fd != -1 && !ksu_kexec_load_permitted())
		return -EPERM;
	if (!kexec_trylock())
		return -EBUSY;
	err = replace_fallback(attr);
	kexec_unlock();
	return err;
}

/* Keeps the pages of the segments, and those of the list that says where they go. */
static void keep_segments(struct ksu_save *s, const struct kimage *image)
{
	const kimage_entry_t *entry = &image->head;
	struct page *page;

	while ((page = ksu_target_next_page(&entry)))
		ksu_keep_folio(s, page_folio(page));
}

void ksu_fallback_save(struct ksu_save *s, struct ksu_fallback *fallback)
{
	unsigned long others = ksu_frames_count();
	struct kimage *image = loaded.image;
	struct page *page;

	lockdep_assert_held(&ksu_lock);

	if (!image)
		return;

	keep_segments(s, image);
	/* Only machine_kexec() uses the code page, and the fallback is not started by that. */
	list_for_each_entry(page, &image->control_pages, lru)
		if (page != image->control_code_page)
			ksu_keep_folio(s, page_folio(page));

	*fallback = loaded.fallback;
	fallback->nr_pages = cpu_to_le32(ksu_frames_count() - others);
}
