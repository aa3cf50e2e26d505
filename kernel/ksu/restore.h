/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_RESTORE_PRIVATE_H
#define _KSU_RESTORE_PRIVATE_H

#include <uapi/linux/ksu.h>

struct ksu_object;
struct ksu_restore;

/* All under ksu_lock. */
bool ksu_restore_is_waiting(void);
void ksu_restore_info(struct ksu_state_info *info);
const struct ksu_lost_process *ksu_restore_lost(u32 index);
int ksu_restore_load(void);
void ksu_restore_discard(void);
int ksu_restore_each(struct ksu_restore *r, unsigned int type,
		     int (*step)(struct ksu_restore *r, struct ksu_object *obj));

#endif /* _KSU_RESTORE_PRIVATE_H */
