/* SPDX-License-Identifier: GPL-2.0 */
#ifndef KSU_SELFTESTS_TTY_H
#define KSU_SELFTESTS_TTY_H

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>

#include "harness.h"

struct pty {
	int master, slave;
	char *name;
};

/* A pair in canonical mode with echo. It is nobody's controlling terminal. */
struct pty open_pty(void);
struct termios settings_of(int fd);
void make_raw(int fd);
void clear_lflag(int fd, tcflag_t flags);

/* The value that an ioctl stores in an int. */
int ask(int fd, unsigned long request);
void tell(int fd, unsigned long request, int value);

void put(int fd, const char *text);
/* What one read() returns. */
char *get(int fd);
/* Reads until as many bytes as @text has have come, and compares them. */
void expect(int fd, const char *text);
/* Writes ksu_fill()'s bytes until @fd takes no more, and returns how many it took. */
size_t fill(int fd, uint64_t seed);
void drain(int fd, size_t size, uint64_t seed);
/* The events that poll() reports at once, of POLLIN, POLLPRI, POLLOUT and the errors. */
int ready(int fd);
char *name_of(int fd);

/* Blocks all signals, so that any that is sent shows. */
void block_signals(void);
bool is_pending(int signal);
void assert_no_signal(void);

#endif /* KSU_SELFTESTS_TTY_H */
