/* SPDX-License-Identifier: GPL-2.0 */
#ifndef KSU_SELFTESTS_UNIX_SOCKETS_H
#define KSU_SELFTESTS_UNIX_SOCKETS_H

#include <sys/socket.h>
#include <sys/un.h>

#include "harness.h"

#define USER	1234
#define HELD_FD	3

struct name {
	struct sockaddr_un addr;
	socklen_t len;
};

/* These take the name of a Unix socket. A leading @ makes it abstract. */
struct name name_of(const char *text);
int bound(int type, const char *text);
int dial(int type, const char *text);

void say(int fd, const char *text);
/* Does not wait. "" is the end of a stream. */
void hear(int fd, const char *text);

/* Sends @passed with one byte, and closes it. */
void pass(int fd, int passed);
/* Receives one byte, and the control message of @type that comes with it. */
void take(int fd, int type, void *data, size_t size);
int take_file(int fd);

void set_option(int fd, int level, int name, int value);
int get_option(int fd, int level, int name);

/* Hands @fd over to an idle child, which has it as HELD_FD and no other socket. */
pid_t holder_of(int fd);
/* Such a child is refused with @reason. */
void assert_refused(int fd, const char *reason);

#endif /* KSU_SELFTESTS_UNIX_SOCKETS_H */
