/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The harness of the KSU selftests.
 *
 * A program is <area>/<name>_test.c and has no main(). A case reads as set up,
 * update, assert:
 *
 *	TEST_CARRY(pipe_keeps_bytes)
 *	{
 *		char byte;
 *		int fds[2];
 *
 *		ASSERT_OK(pipe(fds));
 *		ASSERT_EQ(write(fds[1], "x", 1), 1);
 *		ksu_update();
 *		ASSERT_EQ(read(fds[0], &byte, 1), 1);
 *		ASSERT_EQ(byte, 'x');
 *	}
 *
 * Each case is a process of its own: root, the leader of a new session, in an
 * empty directory on the root file system, with stdin on /dev/null and stdout
 * and stderr on its log. Its parent is a subreaper that is kept with it, and
 * that kills whatever the case leaves behind. The case passes if it returns
 * and no assertion has failed in any of its threads or descendants.
 *
 * All cases share one guest and go through the same kexecs. So a case chooses
 * ports, keys and global names that no other can, changes no global setting
 * that another relies on, and is small and idle while it waits: minutes may
 * pass in ksu_update().
 *
 * "<program> --control <case>" runs one case on any kernel, with updates,
 * pauses and refusals left out. That tells a faulty case from a fault in KSU.
 */
#ifndef KSU_SELFTESTS_HARNESS_H
#define KSU_SELFTESTS_HARNESS_H

#include <errno.h>
#include <fcntl.h>
#include <linux/ksu.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifndef ARRAY_SIZE
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#endif

#ifndef __printf
#define __printf(a, b) __attribute__((format(printf, a, b)))
#define __noreturn __attribute__((__noreturn__))
#endif

#define NSEC_PER_MSEC	1000000LL
#define NSEC_PER_SEC	1000000000LL

/* Cases */

enum ksu_case_kind {
	KSU_CASE_ALONE,
	KSU_CASE_PLAIN,
	KSU_CASE_CARRY,
	KSU_CASE_BUSY,
};

/* Calls ksu_update() at least once. */
#define TEST_CARRY(name)	KSU_CASE(name, KSU_CASE_CARRY)
/* The same, but keeps a CPU busy while it waits, so it is started last. */
#define TEST_CARRY_BUSY(name)	KSU_CASE(name, KSU_CASE_BUSY)
/* Needs no kexec. Runs beside others, before any TEST_CARRY() has begun. */
#define TEST(name)		KSU_CASE(name, KSU_CASE_PLAIN)
/* Needs no kexec. Runs by itself, so it may set marks and global settings. */
#define TEST_ALONE(name)	KSU_CASE(name, KSU_CASE_ALONE)

#define KSU_CASE(name, kind)						\
	static void case_##name(void);					\
	static void __attribute__((constructor)) add_##name(void)	\
	{								\
		ksu_add_case(#name, kind, case_##name, NULL);		\
	}								\
	static void case_##name(void)

/*
 * For tables: a constructor adds one case for each row, and @fn finds its @row
 * in ksu_row. @name has no white space or slash.
 */
void ksu_add_case(const char *name, enum ksu_case_kind kind, void (*fn)(void), const void *row);
extern const void *ksu_row;

/*
 * Assertions work in any thread or descendant. One that fails logs its place,
 * its values and errno, fails the case and ends the calling process.
 */

#define FAIL(...)		ksu_fail(__FILE__, __LINE__, __VA_ARGS__)
#define ASSERT_TRUE(cond)	((cond) ? (void)0 : FAIL("%s is false", #cond))
#define ASSERT_FALSE(cond)	((cond) ? FAIL("%s is true", #cond) : (void)0)

/* Integers and pointers, compared as long long. */
#define ASSERT_EQ(a, b)		KSU_COMPARE(a, ==, b, #a, #b)
#define ASSERT_NE(a, b)		KSU_COMPARE(a, !=, b, #a, #b)
#define ASSERT_LT(a, b)		KSU_COMPARE(a, <, b, #a, #b)
#define ASSERT_LE(a, b)		KSU_COMPARE(a, <=, b, #a, #b)
#define ASSERT_GT(a, b)		KSU_COMPARE(a, >, b, #a, #b)
#define ASSERT_GE(a, b)		KSU_COMPARE(a, >=, b, #a, #b)

/* @call does not return -1 or MAP_FAILED. Yields its result. */
#define ASSERT_OK(call) ({						\
	__auto_type result_ = (call);					\
	if ((long)result_ == -1)					\
		FAIL("%s failed", #call);				\
	result_;							\
})

/* @call returns -1 or MAP_FAILED, with @error in errno. */
#define ASSERT_ERRNO(call, error) \
	ksu_assert_errno(__FILE__, __LINE__, #call, (long)(call), error)

#define ASSERT_STREQ(a, b)	ksu_assert_streq(__FILE__, __LINE__, a, b)
#define ASSERT_CONTAINS(text, part) ksu_assert_contains(__FILE__, __LINE__, text, part)
#define ASSERT_MEMEQ(a, b, size) ksu_assert_memeq(__FILE__, __LINE__, a, b, size)

/* Polls until @cond holds, for at most KSU_WAIT_SECONDS. Not across ksu_update(). */
#define WAIT_FOR(cond) do {						\
	struct ksu_wait wait_ = {};					\
	while (!(cond))							\
		if (!ksu_wait_more(&wait_))				\
			FAIL("timed out waiting for %s", #cond);	\
} while (0)

#define KSU_WAIT_SECONDS 120

/* Adds a line to the log, which is shown if the case fails. */
__printf(1, 2) void ksu_log(const char *format, ...);

/*
 * Features, by their names in <ksu/compat/features.h>. A system call goes by
 * the name of its entry point, such as "sys_futex_wait".
 */

/*
 * What the case holds at its updates needs @feature. If the running kernel
 * lacks it, the case is skipped. If the next one does, the update must be
 * refused for that and nothing else, and the case passes in ksu_update(),
 * which does not return.
 */
void ksu_require(const char *feature);
/* Whether the running kernel has it. */
bool ksu_has(const char *feature);
/* Whether both kernels of the run do: for one part of a case that is useful without. */
bool ksu_both_have(const char *feature);
/* Ends the case as skipped. Like ksu_require(), it is for the case's first process. */
__noreturn void ksu_skip(const char *reason);

/* Updates */

/*
 * Reports that the case is ready, sleeps until the next kernel runs, and
 * asserts that the boot id has changed, that the pid has not, and that
 * was_state_restored() has gone up by one. One thread of the case calls it,
 * as often as it wants updates. The others may be blocked or busy meanwhile.
 */
void ksu_update(void);

/*
 * Adds a line of tmpfiles.d(5), which every later boot applies before the restore.
 * A limit that it sets must be one that no other case reaches.
 */
__printf(1, 2) void ksu_at_boot(const char *format, ...);

/* Parks and thaws the tree of @pid as an aborted update does. Nothing blocks it. */
#define ksu_pause(pid) ksu_pause_at(__FILE__, __LINE__, pid)

/*
 * For a case that must prove where a pause fell. The first is ksu_pause(), and
 * returns the image as ksu-image shows it. That has a record "call" for each
 * system call that was cut short, and a record "task" for each thread.
 */
char *ksu_pause_and_show(pid_t pid);
int ksu_count_records(const char *image, const char *type);
/* The system call that the first thread was in, cut short or not; or -1. */
long ksu_paused_in(const char *image);
/* Set by --control, which leaves nothing to prove. */
extern bool ksu_control;

/*
 * The tree of the child @pid is refused with a blocker of @kind whose reason
 * contains @text, and @pid runs on. @where is the descriptor for
 * KSU_BLOCKER_FD, an address in the mapping for KSU_BLOCKER_MAPPING, and
 * otherwise ignored. End the child before any ksu_update().
 */
#define ksu_assert_refused(pid, kind, where, text) \
	ksu_assert_refused_at(__FILE__, __LINE__, pid, kind, (uintptr_t)(where), text)

/* KSU_SAVE_CHECK. */
long ksu_check(const pid_t *pids, size_t nr_pids, struct ksu_blocker *blockers, size_t max);

/* Loads $KSU_NEXT with the running command line, and @parameters unless NULL. */
void ksu_load_next(const char *parameters);
/* Jumps to the loaded kernel. A case calls it only to be refused, in a TEST_ALONE(). */
int ksu_reboot(void);
/* KSU_SAVE_REFUSAL. */
long ksu_refusal(struct ksu_blocker *blockers, size_t max);

static inline long enable_save_state(const struct ksu_save_attr *attr, size_t size, __u32 flags)
{
	return syscall(KSU_NR_enable_save_state, attr, size, flags);
}

static inline long is_state_present(struct ksu_state_info *info, size_t size, __u32 flags)
{
	return syscall(KSU_NR_is_state_present, info, size, flags);
}

static inline long load_saved_state(const void *attr, size_t size, __u32 flags)
{
	return syscall(KSU_NR_load_saved_state, attr, size, flags);
}

static inline long was_state_restored(__u32 flags)
{
	return syscall(KSU_NR_was_state_restored, flags);
}

/* Children and threads */

/* Runs the statements in a child, which then exits with 0. Yields its pid. */
#define CHILD(...) ({							\
	pid_t child_ = ASSERT_OK(fork());				\
	if (!child_) {							\
		__VA_ARGS__;						\
		_exit(0);						\
	}								\
	child_;								\
})

/* Reaps the child @pid, which exits with 0. */
#define ksu_join(pid) ksu_join_at(__FILE__, __LINE__, pid)
/* Kills and reaps the child @pid, which was still alive. */
void ksu_kill(pid_t pid);
/* Forks a child with the id @pid, which exits at once. Returns as fork() does. */
long ksu_fork_as(pid_t pid);
/* Sleeps until killed. */
__noreturn void ksu_idle(void);

/* Starts a thread with a 256 KiB stack, and stores its id in @tid unless that is NULL. */
pthread_t ksu_thread(void *(*fn)(void *), void *arg, pid_t *tid);
void *ksu_thread_join(pthread_t thread);

/*
 * Named events, private to the case, that stay posted. They hold no kernel
 * object. ksu_await() has no time limit of its own, so it may span updates.
 */
void ksu_post(const char *event);
bool ksu_posted(const char *event);
void ksu_await(const char *event);

/* The system call that thread @tid, of any process, sleeps in; or -1. */
long ksu_blocked_in(pid_t tid);
#define ksu_wait_blocked(tid, nr) WAIT_FOR(ksu_blocked_in(tid) == (nr))
/* The state letter of /proc/@tid/stat, or 0 if there is no such thread. */
char ksu_task_state(pid_t tid);

/* Data, files and time */

/* Bytes that depend on @seed and on their offset. The _at forms begin at @offset. */
void ksu_fill_at(void *buf, size_t size, uint64_t seed, uint64_t offset);
#define ksu_fill(buf, size, seed) ksu_fill_at(buf, size, seed, 0)
#define ksu_verify(buf, size, seed) ksu_verify_at(buf, size, seed, 0)
#define ksu_verify_at(buf, size, seed, offset) \
	ksu_assert_pattern(__FILE__, __LINE__, buf, size, seed, offset)

/* These return strings from malloc(), which a case need not free. */
__printf(1, 2) char *ksu_format(const char *format, ...);
__printf(1, 2) char *ksu_read_file(const char *path_format, ...);
/* What follows "@key:" and white space on its line, as in /proc/<pid>/status. */
char *ksu_field(const char *text, const char *key);
/* Creates or truncates @path, and writes to it in one call. */
__printf(2, 3) void ksu_write_file(const char *path, const char *format, ...);

int64_t ksu_now(clockid_t clock);	/* in nanoseconds */
void ksu_sleep_ms(long ms);

/* What the macros above are made of */

#define KSU_REAL_TYPE_CLASS 8
#define KSU_COMPARE(a, op, b, a_text, b_text) do {				\
	_Static_assert(__builtin_classify_type(a) != KSU_REAL_TYPE_CLASS,	\
		       "compare floating point with ASSERT_TRUE()");		\
	long long left_ = (long long)(a), right_ = (long long)(b);		\
	if (!(left_ op right_))							\
		FAIL("expected %s %s %s, got %lld (%#llx) and %lld (%#llx)",	\
		     a_text, #op, b_text, left_, left_, right_, right_);	\
} while (0)

struct ksu_wait {
	int64_t deadline;
	long step_ms;
};

bool ksu_wait_more(struct ksu_wait *wait);
__noreturn __printf(3, 4) void ksu_fail(const char *file, int line, const char *format, ...);
void ksu_assert_errno(const char *file, int line, const char *call, long result, int error);
void ksu_assert_streq(const char *file, int line, const char *a, const char *b);
void ksu_assert_contains(const char *file, int line, const char *text, const char *part);
void ksu_assert_memeq(const char *file, int line, const void *a, const void *b, size_t size);
void ksu_assert_pattern(const char *file, int line, const void *buf, size_t size,
			uint64_t seed, uint64_t offset);
void ksu_assert_refused_at(const char *file, int line, pid_t pid, enum ksu_blocker_kind kind,
			   uintptr_t where, const char *text);
void ksu_pause_at(const char *file, int line, pid_t pid);
void ksu_join_at(const char *file, int line, pid_t pid);

#endif /* KSU_SELFTESTS_HARNESS_H */
