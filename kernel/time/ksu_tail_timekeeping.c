// SPDX-License-Identifier: GPL-2.0
/*
 * Moves the monotonic clocks forward, for which the kernel has no interface. This tail
 * needs its host's tk_core and timekeeper_lock, and the static functions that update
 * the timekeeper.
 */

#include <ksu/kinds/clock.h>

static void __init ksu_tk_advance_raw(struct timekeeper *tk, s64 raw)
{
	struct timespec64 ts = ns_to_timespec64(raw);

	lockdep_assert_held(&timekeeper_lock);

	if (raw <= tk->raw_sec * NSEC_PER_SEC + (tk->tkr_raw.xtime_nsec >> tk->tkr_raw.shift))
		return;
	tk->raw_sec = ts.tv_sec;
	tk->tkr_raw.xtime_nsec = (u64)ts.tv_nsec << tk->tkr_raw.shift;
}

void __init ksu_timekeeping_advance(s64 monotonic, s64 raw, s64 real_offset, s64 boot_offset)
{
	struct timekeeper *tk = &tk_core.timekeeper;
	struct timespec64 real;
	unsigned long flags;

	raw_spin_lock_irqsave(&timekeeper_lock, flags);
	write_seqcount_begin(&tk_core.seq);
	timekeeping_forward_now(tk);

	monotonic = max(monotonic, timespec64_to_ktime(tk_xtime(tk)) - tk->offs_real);
	real = ns_to_timespec64(monotonic + real_offset);
	tk_set_xtime(tk, &real);
	tk_set_wall_to_mono(tk, ns_to_timespec64(-real_offset));
	tk_update_sleep_time(tk, boot_offset - tk->offs_boot);
	ksu_tk_advance_raw(tk, raw);

	timekeeping_update(tk, TK_MIRROR | TK_CLOCK_WAS_SET);
	write_seqcount_end(&tk_core.seq);
	raw_spin_unlock_irqrestore(&timekeeper_lock, flags);
}
