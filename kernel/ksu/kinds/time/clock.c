// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps the clocks of the whole machine running through an update.
 *
 * The old kernel reads the clocks together with a counter that the jump does not
 * disturb. The new kernel starts them from that reading, plus the time that the
 * counter shows to have passed. If there is no such counter, it uses the RTC.
 */
#define pr_fmt(fmt) "ksu: " fmt

#include <linux/init.h>
#include <linux/jiffies.h>
#include <linux/ksu_clock.h>
#include <linux/math64.h>
#include <linux/printk.h>
#include <linux/sched/clock.h>
#include <linux/timekeeper_internal.h>
#include <linux/timekeeping.h>
#include <linux/timex.h>
#include <ksu/kinds/clock.h>

/*
 * Early in boot the clocks count timer ticks, which may come too fast. The clocks can
 * only be corrected forward, so they start this far behind.
 */
#define START_LAG_NS	(100 * NSEC_PER_MSEC)
#define SECS_PER_DAY	86400

static_assert(sizeof(struct ksu_clock_sample) == 128);

/*
 * These variables are static because the clocks are restored from setup_arch() on,
 * long before a restore has slots. Only the boot code writes them, one step after
 * another, so they need no lock.
 */
static struct ksu_clock_sample saved __initdata;
static bool use_counter __initdata;
/* Without the counter, the time since the sample is this value plus local_clock(). */
static s64 rtc_gap __initdata;

/* These are read for as long as this kernel runs, and do not change after boot. */
static bool carried __ro_after_init;
static u64 boot_ns __ro_after_init;
static long times_offset __ro_after_init;

bool ksu_clock_carried(void)
{
	return carried;
}

u64 ksu_clock_boot_ns(void)
{
	return boot_ns;
}

long ksu_clock_times_offset(void)
{
	return times_offset;
}

static s64 read_rtc(void)
{
	struct timespec64 ts = {};

	read_persistent_clock64(&ts);
	return timespec64_valid_settod(&ts) ? timespec64_to_ns(&ts) : 0;
}

/*
 * Returns what times() would return when CLOCK_MONOTONIC is @monotonic. The tick may
 * be late, so this counts from the coarse clock, which is late by the same amount.
 */
static long times_at(s64 monotonic)
{
	long at_tick = jiffies_64_to_clock_t(get_jiffies_64()) + times_offset;

	return at_tick + (monotonic - ktime_get_coarse()) / (NSEC_PER_SEC / USER_HZ);
}

static void ntp_save(struct ksu_ntp_sample *ntp)
{
	struct __kernel_timex slew = {
		.modes = ADJ_ADJTIME | ADJ_OFFSET_SINGLESHOT | ADJ_OFFSET_READONLY,
	};
	struct __kernel_timex txc = {};
	int state = do_adjtimex(&txc);

	do_adjtimex(&slew);
	/* A leap second that has already happened must not be announced again. */
	if (state == TIME_OOP || state == TIME_WAIT)
		txc.status &= ~(STA_INS | STA_DEL);

	*ntp = (struct ksu_ntp_sample) {
		.adjust = cpu_to_le64(slew.offset),
		.offset = cpu_to_le32(txc.offset * (txc.status & STA_NANO ? 1 : NSEC_PER_USEC)),
		.freq = cpu_to_le32(txc.freq),
		.tick = cpu_to_le32(txc.tick),
		.status = cpu_to_le32(txc.status),
		.constant = cpu_to_le32(txc.constant),
		.maxerror = cpu_to_le32(txc.maxerror),
		.esterror = cpu_to_le32(txc.esterror),
		.tai = cpu_to_le32(txc.tai),
	};
}

void ksu_clock_save(struct ksu_clock_sample *sample)
{
	*sample = (struct ksu_clock_sample) {
		.rtc = cpu_to_le64(read_rtc()),
		.real_offset = cpu_to_le64(ktime_mono_to_real(0)),
		.boot_offset = cpu_to_le64(ktime_mono_to_any(0, TK_OFFS_BOOT)),
		.tz_minuteswest = cpu_to_le32(sys_tz.tz_minuteswest),
		.tz_dsttime = cpu_to_le32(sys_tz.tz_dsttime),
		.flags = cpu_to_le32(persistent_clock_is_local ? KSU_CLOCK_RTC_LOCAL : 0),
	};
	ntp_save(&sample->ntp);

	/* Read the counter first, so that a delay here cannot set the clocks back. */
	ksu_arch_clock_save(sample);
	sample->monotonic = cpu_to_le64(ktime_get_ns());
	sample->raw = cpu_to_le64(ktime_get_raw_ns());
	sample->times = cpu_to_le64(times_at(le64_to_cpu(sample->monotonic)));
}

static bool __init sample_is_valid(const struct ksu_clock_sample *sample)
{
	u64 monotonic = le64_to_cpu(sample->monotonic);
	u64 limit = TIME_SETTOD_SEC_MAX * NSEC_PER_SEC;
	u32 tick = le32_to_cpu(sample->ntp.tick);

	return monotonic < limit && le64_to_cpu(sample->raw) < limit &&
	       le64_to_cpu(sample->real_offset) < limit - monotonic &&
	       le64_to_cpu(sample->boot_offset) < limit - monotonic &&
	       le64_to_cpu(sample->rtc) < limit &&
	       tick >= USER_TICK_USEC * 9 / 10 && tick <= USER_TICK_USEC * 11 / 10;
}

void __init ksu_clock_restore(const struct ksu_clock_sample *sample)
{
	if (!sample_is_valid(sample)) {
		pr_err("the saved clocks are invalid\n");
		return;
	}
	saved = *sample;
	carried = true;
	use_counter = saved.counter_khz && ksu_arch_clock_counter() > le64_to_cpu(saved.counter);
	ksu_arch_clock_restore(&saved);
}

/* Returns the time since the sample was taken, as CLOCK_MONOTONIC_RAW counts it. */
static s64 __init raw_pause(void)
{
	u64 ns = rtc_gap + local_clock();

	if (use_counter)
		ns = mul_u64_u32_div(ksu_arch_clock_counter() - le64_to_cpu(saved.counter),
				     NSEC_PER_MSEC, le32_to_cpu(saved.counter_khz));
	/* sample_is_valid() ensures that adding this much to a clock cannot overflow it. */
	return min_t(u64, ns, TIME_UPTIME_SEC_MAX / 2 * NSEC_PER_SEC);
}

/* Converts @raw nanoseconds to the time of the other clocks, whose rate NTP has adjusted. */
static s64 __init disciplined(s64 raw)
{
	s64 ppm = (s64)le32_to_cpu(saved.ntp.tick) * USER_HZ;
	s64 rate = (ppm << SHIFT_USEC) + (s32)le32_to_cpu(saved.ntp.freq);

	return mul_u64_u64_div_u64(raw, rate, USEC_PER_SEC << SHIFT_USEC);
}

static void __init advance(s64 raw)
{
	ksu_timekeeping_advance(le64_to_cpu(saved.monotonic) + disciplined(raw),
				le64_to_cpu(saved.raw) + raw,
				le64_to_cpu(saved.real_offset), le64_to_cpu(saved.boot_offset));
}

void __init ksu_clock_start(void)
{
	s64 pause;

	if (!carried)
		return;
	if (!use_counter) {
		pause = saved.rtc ? read_rtc() - le64_to_cpu(saved.rtc) : 0;
		rtc_gap = max_t(s64, pause - local_clock(), 0);
		pr_notice("timing the pause with the hardware clock, to within a second\n");
	}
	pause = raw_pause();
	boot_ns = le64_to_cpu(saved.monotonic) + disciplined(pause);
	advance(max_t(s64, pause - START_LAG_NS, 0));
}

/* Makes up for START_LAG_NS, and for the ticks missed before there was a proper clock source. */
static int __init catch_up(void)
{
	if (carried)
		advance(raw_pause());
	return 0;
}
fs_initcall_sync(catch_up);

static void __init adjust(struct __kernel_timex *txc)
{
	unsigned int modes = txc->modes;

	if (do_adjtimex(txc) < 0)
		pr_err("the saved NTP state is invalid (modes %#x)\n", modes);
}

/*
 * Returns the NTP status to restore. If a leap second fell into the pause, it has been
 * missed. The clock is then marked as unsynchronized, for the time daemon to correct.
 */
static u32 __init ntp_status(void)
{
	s64 then = le64_to_cpu(saved.monotonic) + le64_to_cpu(saved.real_offset);
	u32 status = le32_to_cpu(saved.ntp.status);

	if (status & (STA_INS | STA_DEL) &&
	    (ktime_get_real_seconds() + 2) / SECS_PER_DAY != then / NSEC_PER_SEC / SECS_PER_DAY)
		return (status & ~(STA_INS | STA_DEL)) | STA_UNSYNC;
	return status;
}

static void __init ntp_restore(const struct ksu_ntp_sample *ntp)
{
	s64 error = use_counter ? raw_pause() / NSEC_PER_SEC * MAXFREQ : NSEC_PER_SEC;

	adjust(&(struct __kernel_timex) {
		.modes = ADJ_STATUS | ADJ_NANO | ADJ_OFFSET | ADJ_FREQUENCY | ADJ_TICK |
			 ADJ_TIMECONST | ADJ_MAXERROR | ADJ_ESTERROR,
		.status = ntp_status(),
		.offset = (s32)le32_to_cpu(ntp->offset),
		.freq = (s32)le32_to_cpu(ntp->freq),
		.tick = le32_to_cpu(ntp->tick),
		.constant = le32_to_cpu(ntp->constant),
		.maxerror = le32_to_cpu(ntp->maxerror) + error / NSEC_PER_USEC,
		.esterror = le32_to_cpu(ntp->esterror),
	});
	adjust(&(struct __kernel_timex) {
		.modes = ADJ_TAI | (le32_to_cpu(ntp->status) & STA_NANO ? 0 : ADJ_MICRO),
		.constant = le32_to_cpu(ntp->tai),
	});
	adjust(&(struct __kernel_timex) {
		.modes = ADJ_ADJTIME | ADJ_OFFSET_SINGLESHOT,
		.offset = le64_to_cpu(ntp->adjust),
	});
}

/* Every change of clock source clears the NTP state, so it is restored after the last change. */
static int __init finish_restore(void)
{
	if (!carried)
		return 0;

	times_offset = le64_to_cpu(saved.times) - times_at(le64_to_cpu(saved.monotonic));
	catch_up();
	ntp_restore(&saved.ntp);

	sys_tz.tz_minuteswest = le32_to_cpu(saved.tz_minuteswest);
	sys_tz.tz_dsttime = le32_to_cpu(saved.tz_dsttime);
	persistent_clock_is_local = !!(le32_to_cpu(saved.flags) & KSU_CLOCK_RTC_LOCAL);
	update_vsyscall_tz();
	return 0;
}
late_initcall(finish_restore);
