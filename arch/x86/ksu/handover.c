// SPDX-License-Identifier: GPL-2.0
/*
 * Uses the x86 boot protocol to learn what the next kernel can restore, and to tell
 * that kernel where the region is.
 *
 * The handover is a setup_data entry in the boot parameters that kexec_file_load()
 * builds. It is not on the command line, because root can choose the command line even
 * under lockdown, but cannot forge a setup_data entry.
 */

#include <linux/ctype.h>
#include <linux/io.h>
#include <linux/kexec.h>
#include <linux/sizes.h>
#include <asm/ksu.h>
#include <asm/setup.h>
#include <ksu/compat/core.h>
#include <ksu/engine/arch.h>
#include <ksu/image/frames.h>

#include "machine.h"

struct ksu_setup_data {
	u64 next;
	u32 type;
	u32 len;
	struct ksu_handover handover;
};

static_assert(offsetof(struct ksu_setup_data, handover) == sizeof(struct setup_data));
static_assert(sizeof(struct ksu_setup_data) + KSU_ALIGN <= KSU_SETUP_DATA_SIZE);

#define BOOT_PROTOCOL_KERNEL_INFO	0x020f

/*
 * Finds KSU's chunk in kernel_info. That consists of the magic "LToP", the size of the
 * fixed part, the total size, the rest of the fixed part, and then the chunks.
 */
static void read_kernel_info(const u8 *start, size_t len, struct ksu_target_info *info)
{
	size_t pos, size;

	if (len < 16 || memcmp(start, "LToP", 4))
		return;

	len = min_t(size_t, len, get_unaligned_le32(start + 8));
	for (pos = get_unaligned_le32(start + 4); pos + 16 <= len; pos += size) {
		size = get_unaligned_le32(start + pos + 4);
		if (!memcmp(start + pos, KSU_KERNEL_INFO_MAGIC, 4)) {
			info->oldest_format = get_unaligned_le32(start + pos + 8);
			info->newest_format = get_unaligned_le32(start + pos + 12);
			if (size >= 16 && size <= len - pos)
				info->manifest = (struct ksu_bytes){ start + pos + 16, size - 16 };
			return;
		}
		if (!size)
			return;
	}
}

/* Copies the first word of the version string, which is at @pos in the setup code. */
static void read_release(const char *setup, size_t len, size_t pos, struct ksu_target_info *info)
{
	size_t i;

	for (i = 0; i < sizeof(info->release) - 1 && pos + i < len; i++) {
		if (!isascii(setup[pos + i]) || !isgraph(setup[pos + i]))
			break;
		info->release[i] = setup[pos + i];
	}
}

bool ksu_arch_inspect_target(const struct kimage *image, struct ksu_target_info *info)
{
	const struct setup_header *hdr = image->kernel_buf + offsetof(struct boot_params, hdr);
	size_t setup_size = ((hdr->setup_sects ?: 4) + 1) * 512;
	size_t offset = setup_size + hdr->kernel_info_offset;

	/* syssize counts 16-byte units, and rounds up. */
	if (image->kernel_buf_len + 15 < setup_size + 16UL * hdr->syssize)
		return false;

	info->unpacked_size = (size_t)hdr->init_size + hdr->kernel_alignment;
	if (hdr->kernel_version)
		read_release(image->kernel_buf, min(setup_size, image->kernel_buf_len),
			     512 + hdr->kernel_version, info);
	if (hdr->version >= BOOT_PROTOCOL_KERNEL_INFO && offset < image->kernel_buf_len)
		read_kernel_info(image->kernel_buf + offset, image->kernel_buf_len - offset, info);
	return true;
}

unsigned long ksu_arch_unchecked_start(struct kimage *image)
{
	void *entry = kexec_purgatory_get_symbol_addr(image, "entry64");

	return IS_ERR(entry) ? 0 : (unsigned long)entry;
}

/* The caller has set aside the last KSU_SETUP_DATA_SIZE bytes of @params for the entry. */
void ksu_add_setup_data(const struct kimage *image, struct boot_params *params,
			unsigned long params_addr, size_t params_size)
{
	size_t offset = ALIGN(params_size - KSU_SETUP_DATA_SIZE, KSU_ALIGN);
	struct ksu_setup_data *data = (void *)params + offset;

	if (!ksu_target_handover(image, &data->handover))
		return;

	data->type = SETUP_KSU;
	data->len = sizeof(data->handover);
	data->next = params->hdr.setup_data;
	params->hdr.setup_data = params_addr + offset;
}

/*
 * The direct map is not built yet. phys_to_virt() works nevertheless, because the
 * early page fault handler maps whatever part of the direct map is touched.
 */
void __init ksu_parse_setup_data(void)
{
	struct ksu_setup_data data;
	u64 addr;

	for (addr = boot_params.hdr.setup_data; addr; addr = data.next) {
		copy_from_early_mem(&data, addr, sizeof(data));
		if (data.type == SETUP_KSU && data.len >= sizeof(data.handover)) {
			ksu_e820_forget_setup_data(le64_to_cpu(data.handover.region_base),
						   le64_to_cpu(data.handover.region_size));
			ksu_boot_claim_image(&data.handover);
			return;
		}
	}
}

/*
 * The region lies above 16 MiB, because a kernel that is loaded lower moves itself up.
 * It lies below 4 GiB, because not every kernel can start above that.
 */
void __init ksu_reserve_region(void)
{
	ksu_region_reserve(SZ_16M, SZ_4G);
}
