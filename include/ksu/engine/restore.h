/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the engine offers a kind during a restore.
 *
 * The loader is the task that called load_saved_state(). Until the commit, a kind
 * must write no user memory and send no packet. The image is untrusted.
 */
#ifndef _KSU_ENGINE_RESTORE_H
#define _KSU_ENGINE_RESTORE_H

#include <linux/compiler.h>
#include <linux/printk.h>
#include <linux/sched.h>
#include <ksu/engine/kind.h>
#include <ksu/engine/slot.h>
#include <ksu/image/image.h>
#include <uapi/linux/ksu.h>

/**
 * struct ksu_restore - the state of one restore
 * @image: What is being restored.
 * @whole_system: The image holds PID 1, and no user space has booted. It is set
 *	in the course of the &ksu_kind.reserve operations, so those must not rely on it.
 * @committed: The tasks run, or are about to. It is false in &ksu_kind.put after a
 *	failure or a discard.
 * @error: The reason for the first failure.
 */
struct ksu_restore {
	struct ksu_image image;
	bool whole_system;
	bool committed;
	char error[KSU_REASON_LEN];

	/* private: only the engine and the phases use the rest. */
	struct ksu_source source;
	struct ksu_state_info info;
	struct ksu_loss_graph *loss_graph;	/* Only a fallback has one. */
	struct ksu_lost_process *lost;
	u32 nr_lost;
	char loss_reason[KSU_REASON_LEN];	/* Why the first object was lost. */
	cpumask_t loader_cpus;
	void **slots;
};

/*
 * Returns the restore that the current task works for, or NULL. It is for hooks,
 * which the loader and the puppets reach through the kernel's own code.
 */
static inline struct ksu_restore *ksu_current_restore(void)
{
	return current->ksu.restore;
}

/* Records why the restore fails, unless a reason is on record already. Returns @err. */
__printf(3, 4) int ksu_restore_fail(struct ksu_restore *r, int err, const char *fmt, ...);

__printf(2, 3) void __ksu_not_carried(atomic_t *count, const char *fmt, ...);

/* Logs state that a process has to run on without. ksu-update finds the line, and exits with 5. */
#define ksu_not_carried(fmt, ...) do {				\
	static atomic_t __count;				\
								\
	__ksu_not_carried(&__count, fmt, ##__VA_ARGS__);	\
} while (0)

/*
 * Returns the live object for the record @id, and creates it if need be; or NULL
 * for the id 0; or an ERR_PTR(). The restore keeps its reference, so take your own.
 */
void *ksu_restore_get(struct ksu_restore *r, ksu_id_t id);
/* For &ksu_kind.independent_of: with the whole system, a lost object is NULL and no error. */
void *ksu_restore_get_optional(struct ksu_restore *r, ksu_id_t id);

typedef int (*ksu_step_t)(struct ksu_restore *r, struct ksu_object *obj);

int ksu_restore_each(struct ksu_restore *r, unsigned int type, ksu_step_t step);

/* For &ksu_kind.add_dependencies: if one of the two objects is lost, so is the other. */
int ksu_loss_join(struct ksu_restore *r, ksu_id_t a, ksu_id_t b);
/* The one-way form: if the object @on is lost, so is @dependent. */
int ksu_loss_depend(struct ksu_restore *r, ksu_id_t dependent, ksu_id_t on);

bool ksu_lose(struct ksu_restore *r, const struct ksu_object *obj);
bool ksu_is_lost(const struct ksu_restore *r, const struct ksu_object *obj);

#endif /* _KSU_ENGINE_RESTORE_H */
