// SPDX-License-Identifier: GPL-2.0

#include <grp.h>
#include <limits.h>
#include <poll.h>

#include "fs.h"

int open_with(const char *name, const char *text, int flags)
{
	ksu_write_file(name, "%s", text);
	return ASSERT_OK(open(name, flags));
}

void put(int fd, const char *text)
{
	ASSERT_EQ(write(fd, text, strlen(text)), strlen(text));
}

char *get(int fd, size_t size)
{
	char *text = calloc(1, size + 1);

	ASSERT_OK(read(fd, text, size));
	return text;
}

int ready(int fd)
{
	struct pollfd request = { .fd = fd, .events = POLLIN | POLLOUT };

	ASSERT_OK(poll(&request, 1, 0));
	return request.revents;
}

char *link_of(const char *path)
{
	char *target = calloc(1, PATH_MAX + 1);

	ASSERT_OK(readlink(path, target, PATH_MAX));
	return target;
}

char *name_of(int fd)
{
	return link_of(ksu_format("/proc/self/fd/%d", fd));
}

struct stat stat_of(int fd)
{
	struct stat st;

	ASSERT_OK(fstat(fd, &st));
	return st;
}

struct stat stat_at(const char *path)
{
	struct stat st;

	ASSERT_OK(lstat(path, &st));
	return st;
}

char *numbers_of(struct stat st)
{
	return ksu_format("device %#lx, inode %lu", st.st_dev, st.st_ino);
}

void become(uid_t uid)
{
	ASSERT_OK(setgroups(0, NULL));
	ASSERT_OK(setresgid(uid, uid, uid));
	ASSERT_OK(setresuid(uid, uid, uid));
}
