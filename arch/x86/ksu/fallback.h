/* SPDX-License-Identifier: GPL-2.0 */
/* What fallback.c and fallback_code.S share. */
#ifndef _X86_KSU_FALLBACK_H
#define _X86_KSU_FALLBACK_H

#include <linux/types.h>

/* Only a copy of this code runs, and a struct ksu_fallback_args must follow that copy. */
extern const u8 ksu_fallback_code[], ksu_fallback_code_end[];

/* The fields of the same names in the fallback's struct kimage. */
struct ksu_fallback_args {
	unsigned long head;
	unsigned long start;
};

#endif /* _X86_KSU_FALLBACK_H */
