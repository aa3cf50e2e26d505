// SPDX-License-Identifier: GPL-2.0
/*
 * Lets kernel/ksu/kinds/time/posix_timer.c find and create POSIX timers. This tail
 * needs its host's table of clocks, its hash table of timers, and the static
 * functions that allocate, hash and free a timer.
 */

#include <ksu/compat/time.h>
#include <ksu/kinds/posix_timer.h>

const struct k_clock *ksu_clockid_to_kclock(clockid_t clock)
{
	return clockid_to_kclock(clock);
}

struct k_itimer *ksu_posix_timer_find(struct signal_struct *sig, timer_t id)
{
	RCU_LOCKDEP_WARN(!rcu_read_lock_held(), "looking up a POSIX timer without RCU");

	return __posix_timers_find(&posix_timers_hashtable[hash(sig, id)], sig, id);
}

struct k_itimer *ksu_alloc_posix_timer(void)
{
	return alloc_posix_timer();
}

int ksu_posix_timer_add(struct k_itimer *timer)
{
	return posix_timer_add(timer);
}

void ksu_posix_timer_free(struct k_itimer *timer)
{
	posix_timer_free(timer);
}

void ksu_posix_timer_unhash_and_free(struct k_itimer *timer)
{
	posix_timer_unhash_and_free(timer);
}
