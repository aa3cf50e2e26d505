// SPDX-License-Identifier: GPL-2.0
/*
 * The old kernel loads a copy of itself for the new one to fall back on.
 * Compiled as part of kernel/kexec_file.c.
 *
 * It is loaded as the next kernel is, and for the same place in the region. Its
 * pages then cross the jump as kept frames, and are moved there only if needed.
 */

#include <ksu/compat/kexec.h>
#include <ksu/engine/fallback.h>
#include <ksu/engine/save.h>

static struct {
	struct kimage *image;
	struct ksu_fallback way_back;
} ksu_staged;

static int ksu_fallback_load_segments(struct kimage *image)
{
	int err = machine_kexec_prepare(image) ?: kexec_calculate_store_digests(image);
	unsigned long i;

	for (i = 0; i < image->nr_segments && !err; i++)
		err = kimage_load_segment(image, &image->segment[i]);
	if (err)
		return err;

	kimage_terminate(image);
	kimage_file_post_load_cleanup(image);
	return 0;
}

static int ksu_fallback_stage(struct kimage *image, struct ksu_fallback *way_back)
{
	struct page *failure;

	if (!ksu_target_is_usable(image) || !ksu_target_is_confined(image))
		return -ENOEXEC;

	failure = kimage_alloc_control_pages(image, 0);
	if (!failure)
		return -ENOMEM;
	clear_page(page_address(failure));
	way_back->failure = cpu_to_le64(page_to_phys(failure));

	return ksu_fallback_load_segments(image) ?: ksu_arch_stage_fallback(image, way_back);
}

static int ksu_fallback_replace(const struct ksu_save_attr *attr)
{
	struct ksu_fallback way_back = { .deadline = cpu_to_le32(attr->deadline) };
	struct kimage *image = NULL;
	int err = 0;

	if (attr->kernel_fd != -1)
		err = ksu_target_load(&image, attr) ?: ksu_fallback_stage(image, &way_back);
	if (!err) {
		swap(ksu_staged.image, image);
		ksu_staged.way_back = way_back;
	}
	kimage_free(image);
	return err;
}

int ksu_fallback_load(const struct ksu_save_attr *attr)
{
	int err;

	if (attr->kernel_fd != -1 && !ksu_kexec_load_permitted())
		return -EPERM;
	if (!kexec_trylock())
		return -EBUSY;
	err = ksu_fallback_replace(attr);
	kexec_unlock();
	return err;
}

/* Its contents, and the list that says where they go. */
static void ksu_fallback_keep_segments(struct ksu_save *s, const struct kimage *image)
{
	const kimage_entry_t *entry = &image->head;
	struct page *page;

	while ((page = ksu_target_next_page(&entry)))
		ksu_keep_folio(s, page_folio(page));
}

void ksu_fallback_save(struct ksu_save *s, struct ksu_fallback *fallback)
{
	unsigned long others = ksu_frames_count();
	struct kimage *image = ksu_staged.image;
	struct page *page;

	if (!image)
		return;

	ksu_fallback_keep_segments(s, image);
	/* The code page is for machine_kexec(), which this image never meets. */
	list_for_each_entry(page, &image->control_pages, lru)
		if (page != image->control_code_page)
			ksu_keep_folio(s, page_folio(page));

	*fallback = ksu_staged.way_back;
	fallback->nr_pages = cpu_to_le32(ksu_frames_count() - others);
}
