// SPDX-License-Identifier: GPL-2.0

#include <limits.h>

#include "tty.h"

struct pty open_pty(void)
{
	struct pty pty = { .master = ASSERT_OK(posix_openpt(O_RDWR | O_NOCTTY)) };

	ASSERT_OK(unlockpt(pty.master));
	pty.name = strdup(ptsname(pty.master));
	pty.slave = ASSERT_OK(open(pty.name, O_RDWR | O_NOCTTY));
	return pty;
}

struct termios settings_of(int fd)
{
	struct termios settings;

	memset(&settings, 0, sizeof(settings));
	ASSERT_OK(tcgetattr(fd, &settings));
	return settings;
}

void make_raw(int fd)
{
	struct termios settings = settings_of(fd);

	cfmakeraw(&settings);
	ASSERT_OK(tcsetattr(fd, TCSANOW, &settings));
}

void clear_lflag(int fd, tcflag_t flags)
{
	struct termios settings = settings_of(fd);

	settings.c_lflag &= ~flags;
	ASSERT_OK(tcsetattr(fd, TCSANOW, &settings));
}

int ask(int fd, unsigned long request)
{
	int value;

	ASSERT_OK(ioctl(fd, request, &value));
	return value;
}

void tell(int fd, unsigned long request, int value)
{
	ASSERT_OK(ioctl(fd, request, &value));
}

void put(int fd, const char *text)
{
	ASSERT_EQ(write(fd, text, strlen(text)), strlen(text));
}

static size_t read_some(int fd, char *data, size_t size)
{
	struct pollfd input = { .fd = fd, .events = POLLIN };

	ASSERT_EQ(poll(&input, 1, KSU_WAIT_SECONDS * 1000), 1);
	return ASSERT_OK(read(fd, data, size));
}

char *get(int fd)
{
	char *text = calloc(1, MAX_INPUT + 1);

	read_some(fd, text, MAX_INPUT);
	return text;
}

static char *get_all(int fd, size_t size)
{
	char *data = calloc(1, size + 1);

	for (size_t done = 0, len; done < size; done += len) {
		len = read_some(fd, data + done, size - done);
		ASSERT_GT(len, 0);
	}
	return data;
}

void expect(int fd, const char *text)
{
	ASSERT_STREQ(get_all(fd, strlen(text)), text);
}

size_t fill(int fd, uint64_t seed)
{
	int flags = ASSERT_OK(fcntl(fd, F_GETFL));
	size_t size = 0;
	char data[1000];
	ssize_t len;

	ASSERT_OK(fcntl(fd, F_SETFL, flags | O_NONBLOCK));
	do {
		ksu_fill_at(data, sizeof(data), seed, size);
		len = write(fd, data, sizeof(data));
		size += len > 0 ? len : 0;
	} while (len > 0);
	ASSERT_EQ(errno, EAGAIN);
	ASSERT_OK(fcntl(fd, F_SETFL, flags));
	return size;
}

void drain(int fd, size_t size, uint64_t seed)
{
	ksu_verify(get_all(fd, size), size, seed);
}

int ready(int fd)
{
	struct pollfd request = { .fd = fd, .events = POLLIN | POLLPRI | POLLOUT };

	ASSERT_OK(poll(&request, 1, 0));
	return request.revents;
}

char *name_of(int fd)
{
	char *name = calloc(1, PATH_MAX + 1);

	ASSERT_OK(readlink(ksu_format("/proc/self/fd/%d", fd), name, PATH_MAX));
	return name;
}

void block_signals(void)
{
	sigset_t all;

	sigfillset(&all);
	ASSERT_OK(sigprocmask(SIG_BLOCK, &all, NULL));
}

bool is_pending(int signal)
{
	sigset_t pending;

	ASSERT_OK(sigpending(&pending));
	return sigismember(&pending, signal);
}

void assert_no_signal(void)
{
	for (int signal = 1; signal < NSIG; signal++)
		if (is_pending(signal))
			FAIL("signal %d is pending", signal);
}
