/* SPDX-License-Identifier: GPL-2.0 */
/* Carrying the clocks. They travel in the image's header, as early boot must read them. */
#ifndef _KSU_KINDS_CLOCK_H
#define _KSU_KINDS_CLOCK_H

#include <ksu/image/format.h>

/* Reads all clocks into @sample. This runs under stop_machine(), as the image is sealed. */
void ksu_clock_save(struct ksu_clock_sample *sample);
/*
 * Takes a copy of @sample, from which the clocks will start. It is called from
 * setup_arch() if this boot is an update. If that happens before the CPU's clock is
 * calibrated, the calibration can be skipped.
 */
void ksu_clock_restore(const struct ksu_clock_sample *sample);
/* Returns the value of CLOCK_MONOTONIC at which this kernel began to keep time. */
u64 ksu_clock_boot_ns(void);

/*
 * The architecture provides a counter that runs on through the jump, and carries the
 * vDSO's sequence count.
 */
void ksu_arch_clock_save(struct ksu_clock_sample *sample);
void ksu_arch_clock_restore(const struct ksu_clock_sample *sample);
u64 ksu_arch_clock_counter(void);

/*
 * Moves CLOCK_MONOTONIC and CLOCK_MONOTONIC_RAW forward to the given values, unless
 * they are already past them. Also sets how far CLOCK_REALTIME and CLOCK_BOOTTIME are
 * ahead of CLOCK_MONOTONIC. All values are in nanoseconds.
 */
void ksu_timekeeping_advance(s64 monotonic, s64 raw, s64 real_offset, s64 boot_offset);

#endif /* _KSU_KINDS_CLOCK_H */
