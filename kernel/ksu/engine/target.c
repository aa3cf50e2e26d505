// SPDX-License-Identifier: GPL-2.0
/*
 * Inspects and checks the next kernel as kexec loads it.
 *
 * At load time it is not known whether anything will be marked. So a kernel that
 * could take an update is loaded into the region, and any other where it always
 * was. For those, image->ksu records why an update would be refused.
 */

#include <linux/crc32.h>
#include <linux/file.h>
#include <linux/ksu.h>
#include <linux/once.h>
#include <linux/random.h>
#include <linux/refcount.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <ksu/engine/arch.h>
#include <ksu/engine/kexec.h>
#include <ksu/engine/save.h>
#include <ksu/image/frames.h>
#include <ksu/limits.h>

#include "../../kexec_internal.h"
#include "../image/cmdline.h"
#include "../image/manifest.h"
#include "need.h"
#include "target.h"

/**
 * struct ksu_target - what is known of a kernel that is loaded
 * @refs: The loaded kernel has one, and so has an update, which may outlive it.
 * @manifest: What it can restore, or NULL.
 * @refusal: If @manifest is NULL, why no processes can be carried into it.
 * @crc: The checksum of its pages, and of the list that says where they go.
 * @unchecked_start: Where to enter it to skip the purgatory's hash, or 0.
 */
struct ksu_target {
	refcount_t refs;
	struct ksu_manifest *manifest;
	char refusal[KSU_REASON_LEN];
	u32 crc;
	unsigned long unchecked_start;
};

/*
 * This is true while a dry run loads the next kernel. If the dry run was given no
 * command line, ksu_target_inspect() then assumes this kernel's. It is static because
 * kexec's loader passes no argument on to that hook. The kexec lock guards it.
 */
static bool loads_for_dry_run;

/* One random number serves the whole boot, which can end in only one update. */
u64 ksu_target_nonce(void)
{
	static u64 nonce;

	get_random_sleepable_once(&nonce, sizeof(nonce));
	return nonce;
}

bool ksu_target_is_usable(const struct kimage *image)
{
	return image->ksu && image->ksu->manifest;
}

static void read_manifest(struct ksu_target *target, const struct ksu_target_info *info,
			  const char *cmdline)
{
	struct ksu_manifest *manifest = ksu_manifest_read(info->manifest, info->release, cmdline);

	if (!IS_ERR(manifest))
		target->manifest = manifest;
	else if (manifest == ERR_PTR(-EBADMSG))
		strscpy(target->refusal, "the kernel's manifest is damaged", KSU_REASON_LEN);
	else
		snprintf(target->refusal, KSU_REASON_LEN, "cannot read the kernel's manifest: %pe",
			 manifest);
}

static void check_loaded_kernel(struct ksu_target *target, const struct kimage *image)
{
	const char *if_missing = loads_for_dry_run ? saved_command_line : "";
	const char *cmdline = image->cmdline_buf ?: if_missing;
	const char *changed = ksu_cmdline_forbidden_change(saved_command_line, cmdline);
	size_t room = ksu_region.size - ksu_region_image_size();
	size_t required, len = sizeof(target->refusal);
	struct ksu_target_info info = {};
	char *why = target->refusal;

	if (!ksu_arch_inspect_target(image, &info)) {
		strscpy(why, "the kernel image is truncated", len);
		return;
	}

	required = info.unpacked_size + image->initrd_buf_len + KSU_TARGET_SLACK;
	if (!info.newest_format)
		strscpy(why, "the kernel was built without KSU", len);
	else if (info.oldest_format > KSU_FORMAT_VERSION || info.newest_format < KSU_FORMAT_VERSION)
		snprintf(why, len, "the kernel reads image formats %u to %u, and this one writes %u",
			 info.oldest_format, info.newest_format, KSU_FORMAT_VERSION);
	else if (!info.manifest.len)
		strscpy(why, "the kernel has no manifest of what it can restore", len);
	else if (required > room)
		snprintf(why, len, "the kernel with its initrd does not fit: it needs %zu MiB, and the reserved region has %zu MiB for it (ksu_region=)",
			 DIV_ROUND_UP(required, SZ_1M), room / SZ_1M);
	else if (changed)
		snprintf(why, len, "the kernel parameter %s cannot be added, dropped or changed in an update",
			 changed);
	else
		read_manifest(target, &info, cmdline);
}

/* Called once the files are read and verified, before any segment is placed. */
void ksu_target_inspect(struct kimage *image)
{
	if (image->type != KEXEC_TYPE_DEFAULT)
		return;

	image->ksu = kzalloc(sizeof(*image->ksu), GFP_KERNEL);
	if (!image->ksu)
		return;
	refcount_set(&image->ksu->refs, 1);
	check_loaded_kernel(image->ksu, image);
}

/* Steps through kexec's list. Returns the next page of the list itself or of the contents. */
struct page *ksu_target_next_page(const kimage_entry_t **entry)
{
	while (!(**entry & IND_DONE)) {
		kimage_entry_t value = **entry;
		struct page *page = boot_pfn_to_page(value >> PAGE_SHIFT);

		*entry = value & IND_INDIRECTION ? page_address(page) : *entry + 1;
		if (value & (IND_INDIRECTION | IND_SOURCE))
			return page;
	}
	return NULL;
}

static u32 image_crc(const struct kimage *image)
{
	const kimage_entry_t *entry = &image->head;
	struct page *page;
	u32 crc = ~0;

	while ((page = ksu_target_next_page(&entry))) {
		crc = crc32(crc, page_address(page), PAGE_SIZE);
		cond_resched();
	}
	return crc;
}

/* Called once all segments are in memory, while the purgatory still has its symbols. */
void ksu_target_loaded(struct kimage *image)
{
	if (!ksu_target_is_usable(image))
		return;

	image->ksu->crc = image_crc(image);
	image->ksu->unchecked_start = ksu_arch_unchecked_start(image);
}

/* Returns NULL if nothing is known of @image. */
struct ksu_target *ksu_target_get(struct kimage *image)
{
	if (image->ksu)
		refcount_inc(&image->ksu->refs);
	return image->ksu;
}

void ksu_target_put(struct ksu_target *target)
{
	if (!target || !refcount_dec_and_test(&target->refs))
		return;
	kvfree(target->manifest);
	kfree(target);
}

void ksu_target_free(struct kimage *image)
{
	ksu_target_put(image->ksu);
}

void ksu_target_confine(struct kexec_buf *kbuf)
{
	if (!ksu_target_is_usable(kbuf->image))
		return;

	kbuf->buf_min = max_t(u64, kbuf->buf_min, ksu_region.base + ksu_region_image_size());
	kbuf->buf_max = min_t(u64, kbuf->buf_max, ksu_region.base + ksu_region.size - 1);
}

bool ksu_target_handover(const struct kimage *image, struct ksu_handover *handover)
{
	if (!ksu_target_is_usable(image))
		return false;

	handover->region_base = cpu_to_le64(ksu_region.base);
	handover->region_size = cpu_to_le64(ksu_region.size);
	handover->nonce = cpu_to_le64(ksu_target_nonce());
	return true;
}

bool ksu_target_is_confined(const struct kimage *image)
{
	const struct kexec_segment *segment;

	for (segment = image->segment; segment < image->segment + image->nr_segments; segment++)
		if (segment->mem < ksu_region.base + ksu_region_image_size() ||
		    segment->mem + segment->memsz > ksu_region.base + ksu_region.size)
			return false;
	return true;
}

/*
 * The purgatory would hash the kernel during the pause, and could only halt if it is
 * damaged. ksu_target_check() has verified it instead.
 */
void ksu_target_skip_hash(struct kimage *image)
{
	image->start = image->ksu->unchecked_start ?: image->start;
}

/*
 * In an update, the pages that hold the loaded kernel are free again after the jump.
 * In a dry run nothing is loaded yet, and the fallback will take as many pages for good.
 */
static void count_pages(struct ksu_save *s, const struct kimage *image)
{
	long loaded = 0;

	for (unsigned long i = 0; i < image->nr_segments; i++)
		loaded += PFN_UP(image->segment[i].memsz);
	s->nr_for_boot = KSU_INITRD_GROWTH * PFN_UP(image->initrd_buf_len);
	s->nr_for_boot += s->dry_run ? loaded : -loaded;
}

void ksu_target_check(struct ksu_save *s, struct kimage *image)
{
	s->where = (struct ksu_where){ .kind = KSU_BLOCKER_TARGET };
	if (!image->file_mode)
		ksu_refuse(s, "the kernel was loaded with kexec_load(); an update needs kexec_file_load() (kexec -s)");
	else if (!image->ksu)
		ksu_refuse_error(s, -ENOMEM, "inspect the kernel");
	else if (!ksu_target_is_usable(image))
		ksu_refuse(s, "%s", image->ksu->refusal);
	else if (!ksu_target_is_confined(image))
		ksu_refuse(s, "the kernel was loaded outside the reserved region");
	else
		ksu_needs_set_target(s, image->ksu->manifest);

	count_pages(s, image);
	if (!s->dry_run && !ksu_save_blocked(s) && image_crc(image) != image->ksu->crc)
		ksu_refuse(s, "the kernel has been damaged in memory since it was loaded");
	s->where = (struct ksu_where){};
}

static void refuse_load(struct ksu_save *s, int err)
{
	s->where = (struct ksu_where){ .kind = KSU_BLOCKER_TARGET };
	if (err == -ENOEXEC)
		ksu_refuse(s, "it is not a kernel image that kexec can load, or it is truncated");
	else if (err == -EPERM || err == -EKEYREJECTED || err == -ENOKEY || err == -ENODATA)
		ksu_refuse(s, "the kernel lacks a trusted signature");
	else
		ksu_refuse_error(s, err, "load the kernel");
	s->where = (struct ksu_where){};
}

int ksu_target_load(struct kimage **image, const struct ksu_save_attr *attr)
{
	const char __user *cmdline = u64_to_user_ptr(attr->cmdline);
	long len = cmdline ? strnlen_user(cmdline, PAGE_SIZE) : 0;

	if (cmdline && !len)
		return -EFAULT;
	return ksu_kimage_file_alloc_init(image, attr->kernel_fd, attr->initrd_fd, cmdline, len);
}

/*
 * Loads a kernel far enough to check it, and leaves kexec_image alone. The caller
 * frees @manifest after the save.
 */
int ksu_target_try(struct ksu_save *s, const struct ksu_save_attr *attr,
		   struct ksu_manifest **manifest)
{
	struct kimage *image;
	int err;

	if (!kexec_trylock())
		return -EBUSY;

	loads_for_dry_run = true;
	err = ksu_target_load(&image, attr);
	loads_for_dry_run = false;
	if (!err) {
		ksu_target_check(s, image);
		if (image->ksu)
			swap(*manifest, image->ksu->manifest);
		kimage_free(image);
	} else if (err != -EBADF && err != -EFAULT) {
		refuse_load(s, err);
		err = 0;
	}
	kexec_unlock();
	return err;
}
