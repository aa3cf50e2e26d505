/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A load that holds every kind of object and keeps verifying it, for the jobs
 * that make updates fail. It is a process tree with a process for each part:
 *
 *	LOAD_PART(counter)
 *	{
 *		int fd = ASSERT_OK(eventfd(0, 0));
 *
 *		for_each_step(n) {
 *			ASSERT_OK(eventfd_write(fd, n));
 *			load_rest();
 *			ASSERT_OK(eventfd_read(fd, &count));
 *			ASSERT_EQ(count, n);
 *		}
 *	}
 *
 * To add a kind, add a part to load_parts.c.
 */
#ifndef KSU_SELFTESTS_LOAD_H
#define KSU_SELFTESTS_LOAD_H

#include "harness.h"

struct load_options {
	bool busy;	/* The parts go on by themselves, with more memory. */
	bool peer;	/* The job has a peer, whose bytes are echoed. */
};

/* Starts the load in the working directory, and returns the pid of its root. */
pid_t load_start(struct load_options options);
/* Has every part take a step and verify all that it holds. */
void load_check(void);

/* For the parts */

extern struct load_options load_options;

#define LOAD_PART(name)							\
	static void part_##name(void);					\
	static void __attribute__((constructor)) add_##name(void)	\
	{								\
		load_add_part(#name, part_##name);			\
	}								\
	static void part_##name(void)

#define for_each_step(n) for (uint64_t n = 1;; n++)

/* Sleeps until the next step. True if that is one of load_check(). */
bool load_rest(void);

void load_add_part(const char *name, void (*run)(void));
/* Links the parts in. */
void load_parts_begin(void);

#endif /* KSU_SELFTESTS_LOAD_H */
