/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the engine offers a kind during a save.
 *
 * Checking and saving are one pass. A refusal is recorded in the struct ksu_save
 * and the save goes on, so one dry run finds every blocker. That also spares the
 * save functions their error paths: once there is a blocker the image will never
 * be used, and it does not matter what they emit or return.
 *
 * The kept tasks are parked and cannot die. Other tasks are frozen, except in a
 * dry run, and kernel threads keep running, so take the usual locks.
 */
#ifndef _KSU_ENGINE_SAVE_H
#define _KSU_ENGINE_SAVE_H

#include <linux/compiler.h>
#include <linux/rhashtable-types.h>
#include <ksu/engine/kind.h>
#include <ksu/engine/slot.h>
#include <ksu/image/writer.h>
#include <uapi/linux/ksu.h>

struct folio;

/* What is being saved, and so what a blocker names. @flags become the blocker's. */
struct ksu_where {
	enum ksu_blocker_kind kind;
	unsigned int flags;
	struct task_struct *task;
	int fd;
	unsigned long start, end;
};

/* The queues of deferred work: see ksu_save_later() and the functions after it. */
enum ksu_queue {
	KSU_QUEUE_LATER,
	KSU_QUEUE_LAST,
	KSU_QUEUE_SEAL,
	KSU_QUEUE_UNDO,
	KSU_NR_QUEUES,
};

/**
 * struct ksu_save - the state of one save, for an update or a dry run
 * @dry_run: No jump follows, and nothing may change that anyone could notice.
 * @whole_system: PID 1 is kept, and so no user space will boot before the restore.
 * @where: Set by the code that iterates over tasks, descriptors or mappings.
 * @nr_files: The number of open files that have been saved.
 * @nr_swapped: The pages that a dry run leaves in swap, and an update would read in.
 * @nr_for_boot: The pages that the next boot needs for its kernel and initrd.
 */
struct ksu_save {
	bool dry_run;
	bool whole_system;
	struct ksu_where where;
	unsigned int nr_files;
	unsigned long nr_swapped;
	long nr_for_boot;

	/* private: only the engine uses the rest. */
	struct ksu_blockers *blockers;
	struct ksu_needs *needs;
	struct ksu_writer writer;
	bool writer_failed;	/* Nothing more is written, and there is a blocker for it. */
	struct rhashtable ids;	/* The id of each kernel object that has been seen. */
	ksu_id_t last_id;
	struct list_head queues[KSU_NR_QUEUES];
	struct list_head memory;	/* The blocks behind ksu_save_alloc(). */
	void **slots;
};

/* Blocks the update. This and the next four functions work in any context. */
__printf(2, 3) void ksu_refuse(struct ksu_save *s, const char *fmt, ...);
/* Says that the blocker which is added next usually lasts only a moment. */
void ksu_refuse_as_passing(struct ksu_save *s);
/* Blocks the update if @err is a negative errno, saying "cannot @action". Returns @err. */
int ksu_refuse_error(struct ksu_save *s, int err, const char *action);
/* Returns whether anything has blocked the update so far. */
bool ksu_save_blocked(const struct ksu_save *s);
/* Returns whether @task belongs to a process that is being saved. */
bool ksu_task_is_kept(const struct task_struct *task);

bool __ksu_save_once(struct ksu_save *s, unsigned int type, const void *live, ksu_id_t *id);
ksu_id_t __ksu_save_find(struct ksu_save *s, unsigned int type, const void *live);

/*
 * Gives the kernel object @live its id as a record of type @name. Returns true
 * the first time, and the caller must then emit that record, now or later. It
 * takes no reference, and may sleep.
 */
#define ksu_save_once(s, name, live, id) __ksu_save_once(s, KSU_TYPE_##name, live, id)
/* Returns the id that @live has been given, or 0. It works in any context. */
#define ksu_save_find(s, name, live) __ksu_save_find(s, KSU_TYPE_##name, live)
/* Returns an id for a record that stands for no kernel object. */
ksu_id_t ksu_save_new_id(struct ksu_save *s);

ksu_id_t __ksu_emit(struct ksu_save *s, unsigned int type, ksu_id_t id, ksu_id_t parent,
		    const void *rec);

/*
 * Writes a struct ksu_@name_rec, with all that it points to, and returns its
 * id: a new one if @id is 0. Records may be written in any order. The children of
 * one parent are read back in the order of their ids. It works in any context.
 */
#define ksu_emit(s, name, id, parent, rec) ({				\
	const struct ksu_##name##_rec *__rec = (rec);			\
									\
	__ksu_emit(s, KSU_TYPE_##name, id, parent, __rec);		\
})

/*
 * Adds bytes to @blob, which must start out zeroed. Only the newest blob can grow.
 * This may sleep, unless ksu_blob_reserve() has made room beforehand.
 */
void ksu_blob_append(struct ksu_save *s, struct ksu_blob *blob, const void *data, size_t len);
int ksu_blob_reserve(struct ksu_save *s, size_t len);

/*
 * Keeps all frames of @folio through the jump. It takes one reference to the folio,
 * however often it is called, and works under a spinlock.
 */
void ksu_keep_folio(struct ksu_save *s, struct folio *folio);

/* Deferred work. It runs with the &ksu_save.where of the time when it was queued. */
typedef void (*ksu_action_t)(struct ksu_save *s, void *live, ksu_id_t id);

/* Runs @fn once all tasks have been saved. It may find more objects and queue more work. */
void ksu_save_later(struct ksu_save *s, ksu_action_t fn, void *live, ksu_id_t id);
/* Runs @fn after every &ksu_kind.save_all, when all objects have been found. */
void ksu_save_last(struct ksu_save *s, ksu_action_t fn, void *live, ksu_id_t id);
/*
 * Runs @fn last of all, to read state that timers and interrupts change. It runs
 * with interrupts off and, except in a dry run, under stop_machine(). It may emit
 * records and refuse.
 */
void ksu_save_on_seal(struct ksu_save *s, ksu_action_t fn, void *live, ksu_id_t id);
/*
 * Runs @fn if there is no jump after all, as in every dry run. Undo actions run
 * newest first, before the tasks go on. If @fn cannot be queued, this calls it
 * at once and returns an errno.
 */
int ksu_save_on_undo(struct ksu_save *s, ksu_action_t fn, void *live, ksu_id_t id);
/* Returns zeroed memory that lasts as long as the save; or blocks the update and returns NULL. */
void *ksu_save_alloc(struct ksu_save *s, size_t size);

#endif /* _KSU_ENGINE_SAVE_H */
