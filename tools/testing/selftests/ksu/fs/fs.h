/* SPDX-License-Identifier: GPL-2.0 */
#ifndef KSU_SELFTESTS_FS_H
#define KSU_SELFTESTS_FS_H

#include <sys/stat.h>

#include "harness.h"

/* Creates @name with @text in it, and opens it with @flags. */
int open_with(const char *name, const char *text, int flags);
void put(int fd, const char *text);
/* What one read() of at most @size bytes returns. */
char *get(int fd, size_t size);
/* The events that poll() reports at once, of POLLIN, POLLOUT and the errors. */
int ready(int fd);
char *link_of(const char *path);
char *name_of(int fd);
struct stat stat_of(int fd);
/* Whether two results of stat() are of the same file. */
#define ASSERT_SAME_FILE(a, b) ASSERT_STREQ(numbers_of(a), numbers_of(b))
char *numbers_of(struct stat st);
struct stat stat_at(const char *path);
/* Makes the caller a user without privilege. */
void become(uid_t uid);

/* Runs the statements in a child that then idles, and waits for them. Yields its pid. */
#define HOLDER(...) ({							\
	pid_t holder_ = CHILD(						\
		__VA_ARGS__;						\
		ksu_post(ksu_format("holds-%d", getpid()));		\
		ksu_idle());						\
	ksu_await(ksu_format("holds-%d", holder_));			\
	holder_;							\
})

#endif /* KSU_SELFTESTS_FS_H */
