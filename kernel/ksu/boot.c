// SPDX-License-Identifier: GPL-2.0
/*
 * The new kernel's phases during its boot. They claim the image, and keep the
 * boot from using anything that the kept processes will get back.
 */

#define pr_fmt(fmt) "ksu: " fmt

#include <linux/io.h>
#include <linux/ksu.h>
#include <linux/pfn.h>
#include <ksu/engine/arch.h>
#include <ksu/engine/fallback.h>
#include <ksu/image/frames.h>
#include <ksu/kinds/clock.h>

#include "engine/phases.h"
#include "image/header.h"
#include "restore.h"

/* This is static because the image is claimed before any allocator works. */
struct ksu_restore ksu_boot_restore;

static void __init reject_image(struct ksu_restore *r, const char *reason)
{
	ksu_restore_fail(r, 0, "the image is damaged: %s", reason);
	ksu_restore_give_up(r);
}

static void __init describe_image(struct ksu_state_info *info, const struct ksu_header *header)
{
	u64 nr_bulk_pages = le64_to_cpu(header->bulk_pages.size) / sizeof(__le64);

	info->state = KSU_STATE_WAITING;
	info->nr_processes = le32_to_cpu(header->nr_processes);
	info->nr_threads = le32_to_cpu(header->nr_threads);
	info->nr_files = le32_to_cpu(header->nr_files);
	info->kept_bytes = PFN_PHYS(ksu_frames_count() - le32_to_cpu(header->fallback.nr_pages) -
				    nr_bulk_pages);
	info->image_bytes = le64_to_cpu(header->records.size) + le64_to_cpu(header->bulk.size);
	info->quiesce_ns = le64_to_cpu(header->quiesce_ns);
	info->save_ns = le64_to_cpu(header->save_ns);
	info->jump_ns = le64_to_cpu(header->jump_ns);
	strscpy(info->release, header->release, sizeof(info->release));
}

/* Runs in setup_arch(), if the previous kernel has passed a handover. */
void __init ksu_boot_claim_image(const struct ksu_handover *handover)
{
	phys_addr_t base = le64_to_cpu(handover->region_base);
	struct ksu_header *header = phys_to_virt(base);
	struct ksu_restore *r = &ksu_boot_restore;
	const char *reason;

	if (!ksu_header_is_announced(header, handover))
		return;
	/* Whatever becomes of this boot, no later one will take the image. */
	header->state = cpu_to_le32(KSU_IMAGE_CLAIMED);

	if (ksu_region_adopt(base, le64_to_cpu(handover->region_size)))
		reason = "its region cannot be reserved";
	else
		reason = ksu_header_check();
	if (reason) {
		reject_image(r, reason);
		return;
	}

	ksu_frames_adopt(base + le64_to_cpu(header->frames.offset),
			 le64_to_cpu(header->frames.size) * BITS_PER_BYTE);
	ksu_fallback_arm(&header->fallback);
	ksu_clock_restore(&header->clock);
	describe_image(&r->info, header);
}

/* Runs in PID 1 before the first initcall, when only it and kthreadd have pids. */
void __init ksu_restore_reserve(void)
{
	struct ksu_restore *r = &ksu_boot_restore;
	char why[KSU_REASON_LEN];
	const char *reason;

	ksu_kinds_init();
	if (!ksu_restore_is_waiting(r))
		return;

	ksu_fallback_start_deadline();
	reason = ksu_header_read(&r->source, &r->image, ksu_kind_validate, why);
	if (reason)
		reject_image(r, reason);
	else if (ksu_objects_reserve(r))
		ksu_restore_give_up(r);
	else
		pr_info("%u processes from %s wait\n", r->info.nr_processes, r->info.release);
}

/*
 * By now the page allocator has been offered every frame. So it is known whether a
 * kept frame is missing, and the frames of a rejected image can be freed.
 */
static int __init check_frames(void)
{
	struct ksu_restore *r = &ksu_boot_restore;

	if (ksu_restore_is_waiting(r) && !ksu_frames_intact()) {
		/* The fallback could not tell that such a frame has been overwritten. */
		ksu_fallback_disarm();
		reject_image(r, "some of its memory is missing, or has been put to other use");
	}
	if (r->info.state == KSU_STATE_FAILED && ksu_frames_adopted())
		ksu_restore_undo(r);
	return 0;
}
late_initcall(check_frames);
