/* SPDX-License-Identifier: GPL-2.0 */
/* Timers and the vDSO. */
#if !defined(_KSU_SCHEMA_TIME_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_TIME_H

#include <linux/limits.h>
#include <ksu/image/schema.h>

/*
 * One build of the vDSO. @data_size bytes lie before the @text. They start with
 * @data, which is frozen so that the text falls back on system calls, and are
 * zero after it.
 */
KSU_RECORD(vdso_image, 64, none)
	KSU_BLOB(1, text)
	KSU_BLOB(2, data)
	KSU_U32(3, data_size)
KSU_END

/* A function that it exports, at @offset in the text. */
KSU_RECORD(vdso_entry, 65, vdso_image)
	KSU_STRING(1, name, 47)
	KSU_U32(2, offset)
KSU_END

/*
 * A vDSO with its text at @addr. The @original is the one that the program was
 * started with. @age counts the updates since it was the kernel's own.
 */
KSU_RECORD(vdso, 66, mm)
	KSU_REF(1, image, vdso_image)
	KSU_U64(2, addr)
	KSU_BOOL(3, original)
	KSU_U32(4, age)
KSU_END

/*
 * Times are in nanoseconds, and deadlines are readings of the timer's clock. A
 * periodic timer that has expired is not armed: it keeps its last deadline, and
 * goes on from there when the program takes notice.
 */

/* The three timers of setitimer(), and the id that timer_create() tries next. */
KSU_RECORD(itimers, 67, process)
	KSU_BOOL(1, real_armed)
	KSU_S64(2, real_deadline)
	KSU_S64(3, real_interval)
	KSU_S64(4, virtual_deadline)
	KSU_S64(5, virtual_interval)
	KSU_S64(6, prof_deadline)
	KSU_S64(7, prof_interval)
	KSU_ENUM(8, next_id, S32_MAX)
KSU_END

/*
 * The signal that a timer has queued, behind @position others of its number.
 * If it @rearms, the timer goes on when it is delivered. These records come in
 * the order of their queue.
 */
KSU_RECORD(timer_signal, 68, posix_timer)
	KSU_U32(1, position)
	KSU_ENUM(2, overrun, S32_MAX)
	KSU_BOOL(3, rearms)
KSU_END

/*
 * @thread is the one that SIGEV_THREAD_ID names, and @cpu_clock_of the task whose
 * time a CPU clock counts; either is 0 if it is gone. A @relative timer of
 * CLOCK_REALTIME has its deadline in CLOCK_MONOTONIC. @missed counts the expiries
 * that no signal has reported yet, and @overrun is timer_getoverrun()'s.
 */
KSU_RECORD(posix_timer, 69, process)
	KSU_ENUM(1, id, S32_MAX)
	KSU_S32(2, clock)
	KSU_U32(3, notify)
	KSU_S32(4, signo)
	KSU_U64(5, value)
	KSU_OPT_REF(6, thread, pid)
	KSU_OPT_REF(7, cpu_clock_of, pid)
	KSU_BOOL(8, armed)
	KSU_BOOL(9, awaits_delivery)
	KSU_BOOL(10, relative)
	KSU_S64(11, deadline)
	KSU_S64(12, interval)
	KSU_S64(13, missed)
	KSU_S64(14, overrun)
KSU_END

/*
 * @flags are timerfd_settime()'s. @real_offset is how far CLOCK_REALTIME was
 * ahead of CLOCK_MONOTONIC, for a timer that is to be cancelled if that changes.
 */
KSU_RECORD(timerfd, 70, none)
	KSU_S32(1, clock)
	KSU_U32(2, flags)
	KSU_BOOL(3, armed)
	KSU_BOOL(4, expired)
	KSU_BOOL(5, relative)
	KSU_S64(6, deadline)
	KSU_S64(7, interval)
	KSU_U64(8, ticks)
	KSU_BOOL(9, cancel_on_set)
	KSU_BOOL(10, cancelled)
	KSU_S64(11, real_offset)
KSU_END

#endif /* _KSU_SCHEMA_TIME_H */
