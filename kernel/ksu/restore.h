/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_RESTORE_PRIVATE_H
#define _KSU_RESTORE_PRIVATE_H

#include <uapi/linux/ksu.h>

/* All under ksu_lock. */
bool ksu_restore_is_waiting(void);
void ksu_restore_info(struct ksu_state_info *info);
int ksu_restore_load(void);
void ksu_restore_discard(void);

#endif /* _KSU_RESTORE_PRIVATE_H */
