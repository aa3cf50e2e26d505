/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_CLOCK_H
#define _KSU_CLOCK_H

#include <linux/types.h>

/* The hardware clock keeps local time. */
#define KSU_CLOCK_RTC_LOCAL	(1U << 0)

/* What adjtimex() reports, with @offset in nanoseconds. @adjust is adjtime()'s. */
struct ksu_ntp_sample {
	__le64 adjust;
	__le32 offset, freq, tick, status, constant, maxerror, esterror, tai;
};

/**
 * struct ksu_clock_sample - one reading of every clock
 * @monotonic: CLOCK_MONOTONIC in nanoseconds.
 * @raw: CLOCK_MONOTONIC_RAW.
 * @real_offset: How far CLOCK_REALTIME is ahead of @monotonic.
 * @boot_offset: How far CLOCK_BOOTTIME is.
 * @times: What times() returns.
 * @rtc: The hardware clock in nanoseconds, or 0.
 * @counter: A counter that runs on through the jump.
 * @counter_khz: Its rate, or 0 if there is none to trust.
 * @vdso_seq: The sequence count of the vDSO's data.
 * @ntp: The discipline of the clocks.
 * @tz_minuteswest: The time zone of settimeofday().
 * @tz_dsttime: Its other half.
 * @flags: KSU_CLOCK_* bits.
 * @reserved: Zero.
 *
 * It lives in the image's header: keep it at 128 bytes.
 */
struct ksu_clock_sample {
	__le64 monotonic, raw, real_offset, boot_offset, times, rtc, counter;
	__le32 counter_khz, vdso_seq;
	struct ksu_ntp_sample ntp;
	__le32 tz_minuteswest, tz_dsttime, flags, reserved[3];
};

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

#endif /* _KSU_CLOCK_H */
