/* SPDX-License-Identifier: GPL-2.0 */
/* The records of timers and of the vDSO. */
#if !defined(_KSU_SCHEMA_TIME_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_TIME_H

#include <linux/limits.h>
#include <ksu/image/schema.h>

/*
 * One build of the vDSO. @data_size bytes of data are mapped before the @text. @data
 * is their first page, and the rest is zero. @data is frozen in a state that makes the
 * code fall back on system calls.
 */
KSU_RECORD(vdso_image, 64, none)
	KSU_BLOB(1, text)
	KSU_BLOB(2, data)
	KSU_U32(3, data_size)
KSU_END

/* A function that the vDSO exports, at @offset in its text. */
KSU_RECORD(vdso_entry, 65, vdso_image)
	KSU_STRING(1, name, 47)
	KSU_U32(2, offset)
KSU_END

/*
 * A vDSO that is mapped with its text at @addr. @original is true for the vDSO that
 * the program was started with. @age counts the updates since this vDSO was last the
 * running kernel's own.
 */
KSU_RECORD(vdso, 66, mm)
	KSU_REF(1, image, vdso_image)
	KSU_U64(2, addr)
	KSU_BOOL(3, original)
	KSU_U32(4, age)
KSU_END

/*
 * In the records below, times are in nanoseconds, and a deadline is a value of the
 * timer's clock. A periodic timer that has expired does not count as armed. It keeps
 * its last deadline, and goes on from there when the program receives the signal or
 * reads the timer.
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
 * The signal that a timer has queued. @position signals with the same number are ahead
 * of it in the queue. If @rearms is true, delivering the signal arms the timer again.
 * The records of one queue come in the order of that queue.
 */
KSU_RECORD(timer_signal, 68, posix_timer)
	KSU_U32(1, position)
	KSU_ENUM(2, overrun, S32_MAX)
	KSU_BOOL(3, rearms)
KSU_END

/*
 * A timer of timer_create(). @thread is the thread that SIGEV_THREAD_ID names, and
 * @cpu_clock_of is the task whose time a CPU clock counts. Either is 0 if that task is
 * gone. A @relative timer of CLOCK_REALTIME has its deadline in CLOCK_MONOTONIC.
 * @missed counts the expiries that no signal has reported yet, and @overrun is what
 * timer_getoverrun() returns.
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
 * A timerfd. @flags are those of timerfd_settime(). @real_offset is how far
 * CLOCK_REALTIME was ahead of CLOCK_MONOTONIC. A timer with @cancel_on_set is
 * cancelled if that offset changes.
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
