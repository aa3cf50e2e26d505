/* SPDX-License-Identifier: GPL-2.0 */
/* What the engine offers the phases of an update. The kinds use none of it. */
#ifndef _KSU_ENGINE_PHASES_H
#define _KSU_ENGINE_PHASES_H

#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>

/* save.c */
bool ksu_save_begin(struct ksu_save *s, struct ksu_blockers *blockers, bool dry_run);
void ksu_save_prepare(struct ksu_save *s);
void ksu_save_stages(struct ksu_save *s, enum ksu_stage first, enum ksu_stage last);
void ksu_save_run_queue(struct ksu_save *s, enum ksu_queue queue);
void ksu_save_end_image(struct ksu_save *s);
void ksu_save_end(struct ksu_save *s);
void ksu_save_discard(struct ksu_save *s);

/* disks.c */
void ksu_disks_sync(struct ksu_save *s);
void ksu_disks_freeze(struct ksu_save *s);

/* machine.c */
void ksu_machine_check(struct ksu_save *s);
void ksu_machine_check_room(struct ksu_save *s);

/* objects.c */
int ksu_objects_reserve(struct ksu_restore *r);
int ksu_objects_create(struct ksu_restore *r);
int ksu_objects_link(struct ksu_restore *r);
void ksu_objects_drop_lost(struct ksu_restore *r);
void ksu_objects_commit(struct ksu_restore *r);
void ksu_commit_stages(struct ksu_restore *r, enum ksu_stage first, enum ksu_stage last);
void ksu_objects_put(struct ksu_restore *r);
void ksu_objects_post_commit(struct ksu_restore *r);
void ksu_objects_free(struct ksu_restore *r);

#endif /* _KSU_ENGINE_PHASES_H */
