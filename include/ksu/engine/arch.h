/* SPDX-License-Identifier: GPL-2.0 */
/* Between the core and arch/<arch>/ksu/, in both directions. */
#ifndef _KSU_ARCH_H
#define _KSU_ARCH_H

#include <ksu/image/format.h>
#include <ksu/image/schema.h>

struct kimage;
struct ksu_object;

/* What a kernel image says of itself. Both formats are 0 if it has no KSU. */
struct ksu_target_info {
	u32 oldest_format;
	u32 newest_format;
	size_t unpacked_size;
	struct ksu_bytes manifest;
	char release[KSU_RELEASE_LEN];
};

/* Reads image->kernel_buf, which has passed kexec's probe. False if it is cut short. */
bool ksu_arch_inspect_target(const struct kimage *image, struct ksu_target_info *info);
/* Where the purgatory of @image goes on once it has checked the segments, or 0. */
unsigned long ksu_arch_unchecked_start(struct kimage *image);

/* Why no update is safe on this machine, or NULL. */
const char *ksu_arch_blocker(void);
/* The first frame from @pfn on that the next kernel's memory map does not list as RAM. */
unsigned long ksu_arch_next_unlisted_pfn(unsigned long pfn);

/* Whether a thread's registers include the set with this ELF note type. */
bool ksu_arch_carries_regset(unsigned int note);
/* Clears what not every kernel has from such a set, before it is saved. */
void ksu_arch_trim_regset(unsigned int note, void *data);
/* Makes up for that, once the sleeping task of the record @obj has its register sets. */
void ksu_arch_finish_registers(struct ksu_object *obj);

/* Fills in what the arch must pass to @image. False if there is nothing to pass. */
bool ksu_target_handover(const struct kimage *image, struct ksu_handover *handover);
/* Call before memblock allocates anything. phys_to_virt() must work from then on. */
void ksu_boot_claim_image(const struct ksu_handover *handover);

#endif /* _KSU_ARCH_H */
