/* SPDX-License-Identifier: GPL-2.0 */
/* Kernel Seamless Update: what the x86 boot and kexec code calls. */
#ifndef _ASM_X86_KSU_H
#define _ASM_X86_KSU_H

/* KSU's setup_data type, far from upstream's numbers. The data is a struct ksu_handover. */
#define SETUP_KSU		0x4b5355

/*
 * KSU adds two chunks to kernel_info. The first consists of this magic, the size of
 * the chunk, the oldest and newest image formats that the kernel reads, and the
 * manifest.
 */
#define KSU_KERNEL_INFO_MAGIC	"KSU!"
/*
 * The second consists of this magic, the size of the chunk, and the kernel's ELF
 * notes. ksu-update finds the build id there.
 */
#define KSU_NOTES_MAGIC		"KSUN"

#ifdef __ASSEMBLY__

#include <ksu/image/format.h>

.macro KSU_KERNEL_INFO
#ifdef CONFIG_KSU
0:	.ascii	KSU_KERNEL_INFO_MAGIC
	.long	1f - 0b
	.long	KSU_FORMAT_OLDEST
	.long	KSU_FORMAT_VERSION
	.incbin	"arch/x86/boot/compressed/ksu_manifest.bin"
1:	.ascii	KSU_NOTES_MAGIC
	.long	2f - 1b
	.incbin	"arch/x86/boot/compressed/ksu_notes.bin"
2:
#endif
.endm

#else /* __ASSEMBLY__ */

#include <linux/types.h>

struct _fpx_sw_bytes;
struct boot_params;
struct kimage;

#ifdef CONFIG_KSU

#define KSU_SETUP_DATA_SIZE	64

void ksu_add_setup_data(const struct kimage *image, struct boot_params *params,
			unsigned long params_addr, size_t params_size);
void ksu_parse_setup_data(void);
void ksu_reserve_region(void);
/* This function exists only in the decompressor. */
bool ksu_boot_is_update(void);

/*
 * If the signal frame at @buf has a PKRU component that this kernel does not enable,
 * removes the component and returns true. Only a previous kernel can have written such
 * a frame.
 */
bool ksu_convert_sigframe(void __user *buf, const struct _fpx_sw_bytes *sw);

#else /* CONFIG_KSU */

#define KSU_SETUP_DATA_SIZE	0

static inline void ksu_add_setup_data(const struct kimage *image, struct boot_params *params,
				      unsigned long params_addr, size_t params_size) { }
static inline void ksu_parse_setup_data(void) { }
static inline void ksu_reserve_region(void) { }
static inline bool ksu_boot_is_update(void) { return false; }

static inline bool ksu_convert_sigframe(void __user *buf, const struct _fpx_sw_bytes *sw)
{
	return false;
}

#endif /* CONFIG_KSU */
#endif /* __ASSEMBLY__ */
#endif /* _ASM_X86_KSU_H */
