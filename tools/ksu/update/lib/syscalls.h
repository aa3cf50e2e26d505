/* SPDX-License-Identifier: GPL-2.0 */
/* What the running kernel says of itself and of the image. A failure is -1, with errno set. */
#ifndef KSU_SYSCALLS_H
#define KSU_SYSCALLS_H

#include <linux/ksu.h>

#include "lib/util.h"

int ksu_state(struct ksu_state_info *info);
bool ksu_is_too_old(void);
char *ksu_kernel_id(void);
bool ksu_fell_back(struct ksu_failure *failure);
bool ksu_lost_process(__u32 index, struct ksu_lost_process *lost);
int ksu_load(void);
int ksu_fail_load(const char *reason);

#endif /* KSU_SYSCALLS_H */
