/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_WALK_H
#define _KSU_WALK_H

#include <linux/list.h>
#include <linux/rhashtable-types.h>
#include <ksu/engine/save.h>

#include "../image/writer.h"

struct ksu_blockers;
struct ksu_needs;

enum ksu_queue {
	KSU_QUEUE_LATER,
	KSU_QUEUE_LAST,
	KSU_QUEUE_SEAL,
	KSU_QUEUE_UNDO,
	KSU_NR_QUEUES,
};

/**
 * struct ksu_walk - all of one save
 * @save: The part that the kinds see.
 * @blockers: What has been refused.
 * @needs: What has been asked of the next kernel.
 * @writer: The image so far.
 * @writer_failed: That is on record, and nothing more is written.
 * @ids: The ids of the kernel objects seen so far.
 * @last_id: The highest id given out.
 * @queues: Deferred work.
 * @memory: The blocks behind ksu_save_alloc().
 */
struct ksu_walk {
	struct ksu_save save;
	struct ksu_blockers *blockers;
	struct ksu_needs *needs;
	struct ksu_writer writer;
	bool writer_failed;
	struct rhashtable ids;
	ksu_id_t last_id;
	struct list_head queues[KSU_NR_QUEUES];
	struct list_head memory;
};

static inline struct ksu_walk *ksu_walk_of(const struct ksu_save *s)
{
	return container_of(s, struct ksu_walk, save);
}

bool ksu_walk_begin(struct ksu_walk *walk, struct ksu_blockers *blockers, bool dry_run);
void ksu_walk_run(struct ksu_walk *walk, enum ksu_queue queue);
void ksu_walk_discard(struct ksu_walk *walk);

#endif /* _KSU_WALK_H */
