/* SPDX-License-Identifier: GPL-2.0 */
/* A struct psi_trigger has members only in a kernel with CONFIG_PSI. No other kernel has one. */
#ifndef _KSU_COMPAT_PSI_H
#define _KSU_COMPAT_PSI_H

#include <linux/psi_types.h>

#ifdef CONFIG_PSI
#define ksu_psi_is_some(t) \
	((t)->state == PSI_IO_SOME || (t)->state == PSI_MEM_SOME || (t)->state == PSI_CPU_SOME)
#define ksu_psi_threshold_ns(t)	((t)->threshold)
#define ksu_psi_window_ns(t)	((t)->win.size)
#define ksu_psi_has_fired(t)	READ_ONCE((t)->event)
#define ksu_psi_set_fired(t)	WRITE_ONCE((t)->event, 1)
#else
struct psi_trigger;

static inline bool ksu_psi_is_some(struct psi_trigger *t) { return false; }
static inline u64 ksu_psi_threshold_ns(struct psi_trigger *t) { return 0; }
static inline u64 ksu_psi_window_ns(struct psi_trigger *t) { return 0; }
static inline bool ksu_psi_has_fired(struct psi_trigger *t) { return false; }
static inline void ksu_psi_set_fired(struct psi_trigger *t) { }
#endif

#endif /* _KSU_COMPAT_PSI_H */
