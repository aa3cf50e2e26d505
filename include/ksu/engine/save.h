/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a kind of object needs to save itself.
 *
 * Checking and saving are one walk. Errors stick to the struct ksu_save and
 * the walk goes on, so that one dry run finds every blocker, and so that save
 * functions have no error paths: with a blocker on record the image is never
 * used, and it does not matter what they emit or return.
 *
 * The kept tasks are parked and cannot die. Other tasks are frozen, except in
 * a dry run, and kernel threads run on: take the usual locks.
 */
#ifndef _KSU_SAVE_H
#define _KSU_SAVE_H

#include <linux/compiler.h>
#include <ksu/engine/kind.h>
#include <uapi/linux/ksu.h>

struct folio;

/* What the walk is looking at, and so what a refusal names. @flags are a blocker's. */
struct ksu_where {
	enum ksu_blocker_kind kind;
	unsigned int flags;
	struct task_struct *task;
	int fd;
	unsigned long start, end;
};

/**
 * struct ksu_save - one walk
 * @dry_run: No jump follows, and nothing may change that anyone could notice.
 * @where: Set by whoever iterates over tasks, descriptors or mappings.
 * @nr_files: Counts the open files.
 * @nr_swapped: Counts the pages that a dry run leaves in swap, and an update would keep.
 * @nr_for_boot: Pages that the next boot needs on account of the kernels that are loaded.
 */
struct ksu_save {
	bool dry_run;
	struct ksu_where where;
	unsigned int nr_files;
	unsigned long nr_swapped;
	long nr_for_boot;
};

/* Blocks the update. Usable in any context, as are the next three. */
__printf(2, 3) void ksu_refuse(struct ksu_save *s, const char *fmt, ...);
/* Blocks it if @err is a negative errno, saying "cannot @action". Returns @err. */
int ksu_refuse_error(struct ksu_save *s, int err, const char *action);
/* Whether anything has blocked it so far. */
bool ksu_save_blocked(const struct ksu_save *s);
/* Whether @task belongs to a process that this walk saves. */
bool ksu_task_is_kept(const struct task_struct *task);

bool __ksu_save_once(struct ksu_save *s, unsigned int type, const void *live, ksu_id_t *id);
ksu_id_t __ksu_save_find(struct ksu_save *s, unsigned int type, const void *live);

/*
 * Gives the kernel object @live its id as a record of type @name. True the
 * first time, and then the caller must emit that record, now or later. Takes
 * no reference. May sleep.
 */
#define ksu_save_once(s, name, live, id) __ksu_save_once(s, KSU_TYPE_##name, live, id)
/* The id that @live has been given, or 0. Usable in any context. */
#define ksu_save_find(s, name, live) __ksu_save_find(s, KSU_TYPE_##name, live)
/* An id for a record that no kernel object stands for. */
ksu_id_t ksu_save_new_id(struct ksu_save *s);

ksu_id_t __ksu_emit(struct ksu_save *s, unsigned int type, ksu_id_t id, ksu_id_t parent,
		    const void *rec);

/*
 * Writes a struct ksu_@name_rec, with all that it points to, and returns its
 * id: a new one if @id is 0. Records may come in any order; the children of
 * one parent are read back in the order of their ids. Usable in any context.
 */
#define ksu_emit(s, name, id, parent, rec) ({				\
	const struct ksu_##name##_rec *__rec = (rec);			\
									\
	__ksu_emit(s, KSU_TYPE_##name, id, parent, __rec);		\
})

/*
 * Adds bytes to a blob that starts out zeroed. Only the newest blob can grow.
 * May sleep, unless ksu_blob_reserve() has made room beforehand.
 */
void ksu_blob_append(struct ksu_save *s, struct ksu_blob *blob, const void *data, size_t len);
int ksu_blob_reserve(struct ksu_save *s, size_t len);

/*
 * Keeps all frames of @folio through the jump, and holds one reference to it
 * until then, however often it is called. Usable under a spinlock.
 */
void ksu_keep_folio(struct ksu_save *s, struct folio *folio);

/* Deferred work. It runs with the &ksu_save.where of the time it was queued. */
typedef void (*ksu_action_t)(struct ksu_save *s, void *live, ksu_id_t id);

/* After all tasks have been walked. It may find more objects and queue more. */
void ksu_save_later(struct ksu_save *s, ksu_action_t fn, void *live, ksu_id_t id);
/* After every &ksu_kind.save_all, when no more objects turn up. */
void ksu_save_last(struct ksu_save *s, ksu_action_t fn, void *live, ksu_id_t id);
/*
 * Last of all, for state that timers and interrupts change. It runs with
 * interrupts off and, unless in a dry run, under stop_machine(). It may emit
 * and refuse.
 */
void ksu_save_on_seal(struct ksu_save *s, ksu_action_t fn, void *live, ksu_id_t id);
/*
 * When there is no jump after all, as in every dry run: newest first, before
 * the tasks go on. If this fails it calls @fn at once, and returns an errno.
 */
int ksu_save_on_undo(struct ksu_save *s, ksu_action_t fn, void *live, ksu_id_t id);
/* Zeroed memory that lasts as long as the walk, or NULL with a blocker on record. */
void *ksu_save_alloc(struct ksu_save *s, size_t size);

#endif /* _KSU_SAVE_H */
