/* SPDX-License-Identifier: GPL-2.0 */
/* Wrappers for the static functions of kernel/time/posix-timers.c, which its tail defines. */
#ifndef _KSU_KINDS_POSIX_TIMER_H
#define _KSU_KINDS_POSIX_TIMER_H

#include <linux/types.h>

struct k_clock;
struct k_itimer;
struct signal_struct;

/* Returns the operations of @clock, or NULL if there is no such clock. */
const struct k_clock *ksu_clockid_to_kclock(clockid_t clock);
/* Returns the timer @id of a process, or NULL. The caller must hold rcu_read_lock(). */
struct k_itimer *ksu_posix_timer_find(struct signal_struct *sig, timer_t id);

/* Returns a zeroed timer with its preallocated signal, or NULL. */
struct k_itimer *ksu_alloc_posix_timer(void);
/* Hashes @timer under the current process's next free id. Returns that id, or an errno. */
int ksu_posix_timer_add(struct k_itimer *timer);
/* Frees a timer that has not been hashed. */
void ksu_posix_timer_free(struct k_itimer *timer);
void ksu_posix_timer_unhash_and_free(struct k_itimer *timer);

#endif /* _KSU_KINDS_POSIX_TIMER_H */
