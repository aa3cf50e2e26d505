/* SPDX-License-Identifier: GPL-2.0 */
/* A struct psi_trigger has members only in a kernel with CONFIG_PSI. No other kernel has one. */
#ifndef _KSU_COMPAT_PSI_H
#define _KSU_COMPAT_PSI_H

#include <linux/psi.h>

#ifdef CONFIG_PSI
#define ksu_psi_is_some(t) \
	((t)->state == PSI_IO_SOME || (t)->state == PSI_MEM_SOME || (t)->state == PSI_CPU_SOME)
#define ksu_psi_threshold_ns(t)	((t)->threshold)
#define ksu_psi_window_ns(t)	((t)->win.size)
#define ksu_psi_has_fired(t)	READ_ONCE((t)->event)
#define ksu_psi_set_fired(t)	WRITE_ONCE((t)->event, 1)

static inline void ksu_psi_fire(struct psi_trigger *t)
{
	ksu_psi_set_fired(t);
	wake_up_interruptible(&t->event_wait);
}

/* Returns the trigger that a write of @text to @file in /proc/pressure would create. */
static inline struct psi_trigger *ksu_psi_create_for_system(struct file *file, int resource,
							    char *text)
{
	struct psi_trigger *t;
	bool needs_worker;
	int err;

	t = psi_trigger_create(&psi_system, text, resource, file, NULL, &needs_worker);
	err = !IS_ERR(t) && needs_worker ? psi_trigger_create_rtpoll_worker(&psi_system) : 0;
	if (!err)
		return t;
	psi_trigger_destroy(t);
	return ERR_PTR(err);
}
#else
struct psi_trigger;

static inline bool ksu_psi_is_some(struct psi_trigger *t) { return false; }
static inline u64 ksu_psi_threshold_ns(struct psi_trigger *t) { return 0; }
static inline u64 ksu_psi_window_ns(struct psi_trigger *t) { return 0; }
static inline bool ksu_psi_has_fired(struct psi_trigger *t) { return false; }
static inline void ksu_psi_set_fired(struct psi_trigger *t) { }
static inline void ksu_psi_fire(struct psi_trigger *t) { }

static inline struct psi_trigger *ksu_psi_create_for_system(struct file *file, int resource,
							    char *text)
{
	return ERR_PTR(-EOPNOTSUPP);
}
#endif

#endif /* _KSU_COMPAT_PSI_H */
