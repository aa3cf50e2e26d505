/* SPDX-License-Identifier: GPL-2.0 */
/* What machine.c offers to handover.c. */
#ifndef _ARCH_X86_KSU_MACHINE_H
#define _ARCH_X86_KSU_MACHINE_H

#include <linux/types.h>

void ksu_e820_forget_setup_data(u64 region_base, u64 region_size);

#endif /* _ARCH_X86_KSU_MACHINE_H */
