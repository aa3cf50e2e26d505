/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _X86_KSU_FALLBACK_H
#define _X86_KSU_FALLBACK_H

#include <linux/types.h>

/* A copy of this code runs, with a struct ksu_fallback_args right behind it. */
extern const u8 ksu_fallback_code[], ksu_fallback_code_end[];

/* As in struct kimage. */
struct ksu_fallback_args {
	unsigned long head;
	unsigned long start;
};

#endif /* _X86_KSU_FALLBACK_H */
