// SPDX-License-Identifier: GPL-2.0
/* What the cases of this area share. */
#include <stddef.h>

#include "sockets.h"

struct name name_of(const char *text)
{
	struct name name = { .addr.sun_family = AF_UNIX };

	strcpy(name.addr.sun_path, text);
	name.len = offsetof(struct sockaddr_un, sun_path) + strlen(text) + (text[0] != '@');
	if (text[0] == '@')
		name.addr.sun_path[0] = '\0';
	return name;
}

int bound(int type, const char *text)
{
	int fd = ASSERT_OK(socket(AF_UNIX, type, 0));
	struct name name = name_of(text);

	ASSERT_OK(bind(fd, (void *)&name.addr, name.len));
	if (type != SOCK_DGRAM)
		ASSERT_OK(listen(fd, 8));
	return fd;
}

int dial(int type, const char *text)
{
	int fd = ASSERT_OK(socket(AF_UNIX, type, 0));
	struct name name = name_of(text);

	ASSERT_OK(connect(fd, (void *)&name.addr, name.len));
	return fd;
}

void say(int fd, const char *text)
{
	ASSERT_EQ(send(fd, text, strlen(text), MSG_NOSIGNAL), strlen(text));
}

void hear(int fd, const char *text)
{
	char buf[64] = "";

	ASSERT_OK(recv(fd, buf, sizeof(buf) - 1, MSG_DONTWAIT));
	ASSERT_STREQ(buf, text);
}

void pass(int fd, int passed)
{
	char control[CMSG_SPACE(sizeof(int))] = "";
	struct iovec iov = { "f", 1 };
	struct msghdr msg = { NULL, 0, &iov, 1, control, sizeof(control) };

	*CMSG_FIRSTHDR(&msg) = (struct cmsghdr){ CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(CMSG_FIRSTHDR(&msg)), &passed, sizeof(int));
	ASSERT_EQ(sendmsg(fd, &msg, 0), 1);
	close(passed);
}

void take(int fd, int type, void *data, size_t size)
{
	char control[64], byte;
	struct iovec iov = { &byte, 1 };
	struct msghdr msg = { NULL, 0, &iov, 1, control, sizeof(control) };

	ASSERT_EQ(recvmsg(fd, &msg, MSG_DONTWAIT), 1);
	ASSERT_GE(msg.msg_controllen, CMSG_LEN(size));
	ASSERT_EQ(CMSG_FIRSTHDR(&msg)->cmsg_type, type);
	memcpy(data, CMSG_DATA(CMSG_FIRSTHDR(&msg)), size);
}

int take_file(int fd)
{
	int passed;

	take(fd, SCM_RIGHTS, &passed, sizeof(passed));
	return passed;
}

void set_option(int fd, int level, int name, int value)
{
	ASSERT_OK(setsockopt(fd, level, name, &value, sizeof(value)));
}

int get_option(int fd, int level, int name)
{
	int value;

	ASSERT_OK(getsockopt(fd, level, name, &value, &(socklen_t){ sizeof(value) }));
	return value;
}

pid_t holder_of(int fd)
{
	pid_t child = CHILD(ASSERT_OK(dup2(fd, HELD_FD)); closefrom(HELD_FD + 1); ksu_idle());

	close(fd);
	ksu_wait_blocked(child, SYS_pause);
	return child;
}

void assert_refused(int fd, const char *reason)
{
	pid_t child = holder_of(fd);

	ksu_assert_refused(child, KSU_BLOCKER_FD, HELD_FD, reason);
	ksu_kill(child);
}
