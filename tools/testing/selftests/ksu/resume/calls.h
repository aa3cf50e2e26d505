/* SPDX-License-Identifier: GPL-2.0 */
/* The blocking system calls, as rows that call_test.c puts through each scenario. */
#ifndef KSU_SELFTESTS_RESUME_CALLS_H
#define KSU_SELFTESTS_RESUME_CALLS_H

#include "harness.h"

/* The call takes call_timeout, as an argument or from its socket or terminal. */
#define CALL_TIMED	(1 << 0)
/* It has transferred something by the time it blocks. */
#define CALL_PARTIAL	(1 << 1)
/* What it waits on is refused, so it only goes through pauses. */
#define CALL_NO_UPDATE	(1 << 2)
/* It goes on after a handler has run. */
#define CALL_DEAF	(1 << 3)
/* Progress starts its timeout over, and an update may make room for some. */
#define CALL_RENEWS	(1 << 4)

/**
 * struct call - one way to block
 * @name: Part of the names of its cases.
 * @nr: The system call.
 * @set_up: Makes what it waits on. Optional.
 * @block: Makes the call, in a child. Returns as syscall() does.
 * @release: Makes the call in that child return @result. A sleep has none.
 * @result: See @release.
 * @flags: CALL_*.
 * @expiry: The errno when its timeout expires, or 0 if it then returns 0.
 * @feature: What not every kernel has. Optional.
 */
struct call {
	const char *name;
	long nr;
	void (*set_up)(void);
	long (*block)(void);
	void (*release)(pid_t child);
	long result;
	unsigned int flags;
	int expiry;
	const char *feature;
};

/* Each ends with a row that has no name. */
extern const struct call wait_calls[], transfer_calls[];

/* In nanoseconds. Set before &call.set_up runs. */
extern int64_t call_timeout;

/*
 * As ksu_pause(), but only the calls of the tree must be free of blockers. The
 * other ends of its channels are outside it.
 */
void pause_tree(pid_t pid);
/* Pauses @child @times, each time in the system call @nr, where it is left. */
void pause_in(pid_t child, long nr, int times);

struct ring {
	int fd;
	const volatile unsigned int *completed;
};

/* An io_uring with a poll of @fd, with the IOSQE_* @flags, that is yet to be submitted. */
struct ring ring_with_poll(int fd, int flags);

static inline struct timespec timespec_of(int64_t ns)
{
	return (struct timespec){ ns / NSEC_PER_SEC, ns % NSEC_PER_SEC };
}

static inline struct timeval timeval_of(int64_t ns)
{
	return (struct timeval){ ns / NSEC_PER_SEC, ns % NSEC_PER_SEC / 1000 };
}

#endif /* KSU_SELFTESTS_RESUME_CALLS_H */
