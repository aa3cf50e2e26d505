/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_RESTORE_H
#define _KSU_RESTORE_H

#include <ksu/engine/restore.h>

/* The restore that this boot was started for. After the boot, ksu_lock guards it. */
extern struct ksu_restore ksu_boot_restore;

static inline bool ksu_restore_is_waiting(const struct ksu_restore *r)
{
	return r->info.state == KSU_STATE_WAITING;
}

int ksu_restore_load(struct ksu_restore *r);
int ksu_restore_mounts(struct ksu_restore *r);
int ksu_restore_abort(struct ksu_restore *r, const char *reason);
void ksu_restore_discard(struct ksu_restore *r);
void ksu_restore_give_up(struct ksu_restore *r);
void ksu_restore_undo(struct ksu_restore *r);

#endif /* _KSU_RESTORE_H */
