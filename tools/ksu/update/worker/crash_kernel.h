/* SPDX-License-Identifier: GPL-2.0 */
/* The crash kernel that kdump-tools has loaded. */
#ifndef KSU_CRASH_KERNEL_H
#define KSU_CRASH_KERNEL_H

#include "record/record.h"

void crash_kernel_check(struct record *rec);
int crash_kernel_remember(struct record *rec);
void crash_kernel_reload(struct record *rec);

#endif /* KSU_CRASH_KERNEL_H */
