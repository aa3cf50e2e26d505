// SPDX-License-Identifier: GPL-2.0
/* Measures the pause with the time stamp counter, which runs on through a kexec. */

#include <linux/init.h>
#include <linux/jiffies.h>
#include <asm/cpufeature.h>
#include <asm/msr.h>
#include <asm/tsc.h>
#include <asm/x86_init.h>
#include <ksu/compat/vdso.h>
#include <ksu/kinds/clock.h>

/* This is static because setup_arch() sets it, and the calibration callbacks take no argument. */
static unsigned int known_khz __ro_after_init;

u64 ksu_arch_clock_counter(void)
{
	return rdtsc_ordered();
}

void ksu_arch_clock_save(struct ksu_clock_sample *sample)
{
	sample->vdso_seq = cpu_to_le32(ksu_vdso_data()->seq);
	sample->counter_khz = cpu_to_le32(check_tsc_unstable() ? 0 : tsc_khz);
	sample->counter = cpu_to_le64(ksu_arch_clock_counter());
}

static unsigned long read_known_khz(void)
{
	return known_khz;
}

void __init ksu_arch_clock_restore(const struct ksu_clock_sample *sample)
{
	/* A task that was parked inside the vDSO must see that the sequence count has changed. */
	for (int i = 0; i < CS_BASES; i++)
		ksu_vdso_data()[i].seq = round_down(le32_to_cpu(sample->vdso_seq), 2) + 2;

	/*
	 * Reuse the old kernel's frequency. Calibration takes time, and NTP's
	 * correction is only valid for the old result.
	 */
	known_khz = le32_to_cpu(sample->counter_khz);
	if (!known_khz || tsc_khz)
		return;
	x86_platform.calibrate_cpu = read_known_khz;
	x86_platform.calibrate_tsc = read_known_khz;
	setup_force_cpu_cap(X86_FEATURE_TSC_KNOWN_FREQ);
	/* The delay loop uses the TSC too, and would be calibrated once for each socket. */
	preset_lpj = mult_frac((unsigned long)known_khz, MSEC_PER_SEC, HZ);
}
