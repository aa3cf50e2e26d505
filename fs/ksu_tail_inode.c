// SPDX-License-Identifier: GPL-2.0
/*
 * Carries the counter of get_next_ino(), which numbers pipes, sockets, files on ramfs
 * and the like. It continues from its old value, so that no new inode gets the number
 * of a kept one.
 *
 * From inode.c this needs last_ino, shared_last_ino and LAST_INO_BATCH.
 */

#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/schema/fs.h>

static void ksu_ino_counter_save(struct ksu_save *s)
{
	struct ksu_ino_counter_rec rec = {
		.last = IS_ENABLED(CONFIG_SMP) ? atomic_read(&shared_last_ino) :
						 this_cpu_read(last_ino),
	};

	ksu_emit(s, ino_counter, 0, 0, &rec);
}

/* Only the boot CPU has run so far, so no other CPU has taken a batch of numbers. */
static int ksu_ino_counter_reserve(struct ksu_restore *r, struct ksu_object *obj)
{
	unsigned int last = ALIGN(ksu_rec(obj, ino_counter)->last, LAST_INO_BATCH);

	atomic_set(&shared_last_ino, last);
	this_cpu_write(last_ino, last);
	return 0;
}

static const struct ksu_kind ksu_ino_counter_kind = {
	.stage		= KSU_STAGE_FILES,
	.save_all	= ksu_ino_counter_save,
	.reserve	= ksu_ino_counter_reserve,
};

ksu_register_kind(ino_counter, ksu_ino_counter_kind);
