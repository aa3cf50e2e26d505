/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_KINDS_CLOCK_H
#define _KSU_KINDS_CLOCK_H

#include <ksu/image/format.h>

/* Called under stop_machine(), as the image is sealed. */
void ksu_clock_save(struct ksu_clock_sample *sample);
/*
 * Called from setup_arch() if this boot is an update, best before the processor's
 * clock is calibrated. @sample is a passing mapping.
 */
void ksu_clock_restore(const struct ksu_clock_sample *sample);
/* When this kernel began to keep time, in CLOCK_MONOTONIC. */
u64 ksu_clock_boot_ns(void);

/* The architecture's part: the counter and the vDSO's sequence count. */
void ksu_arch_clock_save(struct ksu_clock_sample *sample);
void ksu_arch_clock_restore(const struct ksu_clock_sample *sample);
u64 ksu_arch_clock_counter(void);

/* Moves the clocks forward to these values. One that is past its value stays. */
void ksu_timekeeping_advance(s64 monotonic, s64 raw, s64 real_offset, s64 boot_offset);

#endif /* _KSU_KINDS_CLOCK_H */
