// SPDX-License-Identifier: GPL-2.0
/*
 * Starts the fallback when the new kernel fails.
 *
 * Until the commit, the new kernel changes neither the image nor a kept frame. So
 * if it fails, it can hand both to the copy of the old kernel that was loaded for
 * this purpose. If the fallback fails too, the machine reboots.
 *
 * An oops or a missed deadline is turned into a panic, and panic() calls this code.
 * The state is static because it is needed from setup_arch() on.
 */

#define pr_fmt(fmt) "ksu: " fmt

#include <linux/io.h>
#include <linux/kdebug.h>
#include <linux/kmsg_dump.h>
#include <linux/ksu.h>
#include <linux/reboot.h>
#include <linux/syscalls.h>
#include <linux/timer.h>
#include <linux/utsname.h>
#include <ksu/compat/kexec.h>
#include <ksu/engine/fallback.h>
#include <ksu/image/frames.h>

#include "../image/header.h"

static_assert(sizeof(struct ksu_failure) == SZ_4K);

enum on_failure {
	CARRY_ON,
	FALL_BACK,
	REBOOT,
};

/* A reboot loses everything, so the fallback's own deadline is this many times as long. */
#define FALLBACK_DEADLINE_FACTOR	10

static enum on_failure on_failure;
static struct ksu_fallback fallback;
/* If this kernel is the fallback, this says why the new kernel failed. */
static struct ksu_failure cause;

static struct ksu_failure *failure_page(void)
{
	return phys_to_virt(le64_to_cpu(fallback.failure));
}

static void note_failure(const char *reason)
{
	struct ksu_failure *failure = failure_page();
	struct kmsg_dump_iter iter;
	size_t len = 0;

	if (failure->reason[0])
		return;
	strscpy(failure->release, init_utsname()->release, sizeof(failure->release));
	strscpy(failure->reason, *reason ? reason : "panic", sizeof(failure->reason));
	kmsg_dump_rewind(&iter);
	kmsg_dump_get_buffer(&iter, false, failure->log, sizeof(failure->log) - 1, &len);
	failure->log[len] = '\0';
	pr_emerg("falling back to the previous kernel: %*pE\n", (int)strlen(reason), reason);
}

/* Returns only if there is no fallback. From here on, a panic ends in a reboot. */
static void start_fallback(const char *reason)
{
	if (cmpxchg(&on_failure, FALL_BACK, REBOOT) != FALL_BACK)
		return;
	note_failure(reason);
	ksu_header()->state = cpu_to_le32(KSU_IMAGE_SEALED);
	ksu_arch_fall_back(&fallback);
}

bool ksu_can_fall_back(void)
{
	return READ_ONCE(on_failure) == FALL_BACK;
}

void ksu_panic(const char *reason)
{
	if (ksu_can_fall_back()) {
		debug_locks_off();
		start_fallback(reason);
	}
	if (READ_ONCE(on_failure) != REBOOT)
		return;
	/* An early exception halts the CPU, and never reaches the reboot in panic(). */
	if (early_boot_irqs_disabled)
		machine_emergency_restart();
	if (!panic_timeout)
		panic_timeout = 1;
}

/**
 * ksu_fall_back() - give up on this kernel, which still works
 * @reason: Why it cannot restore the image.
 *
 * Returns only if there is no fallback.
 */
void ksu_fall_back(const char *reason)
{
	if (!ksu_can_fall_back())
		return;

	note_failure(reason);
	if (system_state == SYSTEM_RUNNING) {
		ksys_sync();
		kernel_restart_prepare(NULL);
		migrate_to_reboot_cpu();
	}
	start_fallback(reason);
}

static int notify_oops(struct notifier_block *block, unsigned long event, void *data)
{
	if (event == DIE_OOPS && READ_ONCE(on_failure) != CARRY_ON)
		panic_on_oops = 1;
	return NOTIFY_DONE;
}

static struct notifier_block oops_notifier = { .notifier_call = notify_oops };

static unsigned long deadline_seconds(void)
{
	unsigned long seconds = le32_to_cpu(fallback.deadline);

	return ksu_fallback_cause() ? seconds * FALLBACK_DEADLINE_FACTOR : seconds;
}

static void miss_deadline(struct timer_list *timer)
{
	panic("the kept processes were not restored within %lu s", deadline_seconds());
}

static DEFINE_TIMER(deadline, miss_deadline);

static bool __init is_kept_page(__le64 addr)
{
	return PAGE_ALIGNED(le64_to_cpu(addr)) && ksu_frames_kept(PHYS_PFN(le64_to_cpu(addr)), 1);
}

static void __init note_cause(void)
{
	const struct ksu_failure *failure = failure_page();

	strscpy(cause.release, failure->release, sizeof(cause.release));
	strscpy(cause.reason, failure->reason, sizeof(cause.reason));
	strscpy(cause.log, failure->log, sizeof(cause.log));
}

void __init ksu_fallback_arm(const struct ksu_fallback *from_header)
{
	if (!from_header->entry || !is_kept_page(from_header->entry) ||
	    !is_kept_page(from_header->page_table) || !is_kept_page(from_header->failure))
		return;

	fallback = *from_header;
	note_cause();
	on_failure = ksu_fallback_cause() ? REBOOT : FALL_BACK;
	register_die_notifier(&oops_notifier);
}

void __init ksu_fallback_start_deadline(void)
{
	if (on_failure != CARRY_ON && deadline_seconds())
		mod_timer(&deadline, jiffies + deadline_seconds() * HZ);
}

/*
 * Call this before a kept frame is changed or freed. If a panic on another CPU has
 * already begun to start the fallback, it never returns.
 */
void ksu_fallback_disarm(void)
{
	del_timer_sync(&deadline);
	if (xchg(&on_failure, CARRY_ON) == REBOOT && !ksu_fallback_cause())
		for (;;)
			cpu_relax();
}

/* Returns why the new kernel fell back to this one, or NULL if this is no fallback. */
const struct ksu_failure *ksu_fallback_cause(void)
{
	return cause.reason[0] ? &cause : NULL;
}
