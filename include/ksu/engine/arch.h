/* SPDX-License-Identifier: GPL-2.0 */
/* The calls between the engine and arch/<arch>/ksu/, in both directions. */
#ifndef _KSU_ENGINE_ARCH_H
#define _KSU_ENGINE_ARCH_H

#include <ksu/image/format.h>
#include <ksu/image/schema.h>

struct kimage;

/* What a kernel file says about itself. Both formats are 0 if it was built without KSU. */
struct ksu_target_info {
	u32 oldest_format;
	u32 newest_format;
	size_t unpacked_size;
	struct ksu_bytes manifest;
	char release[KSU_RELEASE_LEN];
};

/* Reads image->kernel_buf, which has passed kexec's probe. Returns false if it is truncated. */
bool ksu_arch_inspect_target(const struct kimage *image, struct ksu_target_info *info);
/* Returns where the purgatory of @image goes on after it has hashed the segments, or 0. */
unsigned long ksu_arch_unchecked_start(struct kimage *image);

/* Returns why no update is safe on this machine, or NULL. */
const char *ksu_arch_blocker(void);
/* Returns the first frame from @pfn on that the next kernel's memory map does not list as RAM. */
unsigned long ksu_arch_next_unlisted_pfn(unsigned long pfn);

/* Fills in what the architecture must pass to @image. Returns false if there is nothing. */
bool ksu_target_handover(const struct kimage *image, struct ksu_handover *handover);
/* Call this once phys_to_virt() works, and before memblock allocates anything. */
void ksu_boot_claim_image(const struct ksu_handover *handover);

#endif /* _KSU_ENGINE_ARCH_H */
