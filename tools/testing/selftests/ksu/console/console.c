// SPDX-License-Identifier: GPL-2.0

#include "console.h"

#define MAX_EVENT_DEVICES 8

int open_console(int number)
{
	return ASSERT_OK(open(ksu_format("/dev/tty%d", number), O_RDWR | O_NOCTTY));
}

void put_text(int fd, const char *text)
{
	ASSERT_EQ(write(fd, text, strlen(text)), strlen(text));
}

static int find_events(const char *port)
{
	for (int i = 0; i < MAX_EVENT_DEVICES; i++) {
		int fd = open(ksu_format("/dev/input/event%d", i), O_RDWR | O_NONBLOCK);
		char phys[64] = "";

		if (fd < 0)
			continue;
		if (ioctl(fd, EVIOCGPHYS(sizeof(phys)), phys) > 0 && !strcmp(phys, port))
			return fd;
		close(fd);
	}
	return -1;
}

int open_events(const char *port)
{
	int fd;

	WAIT_FOR((fd = find_events(port)) >= 0);
	return fd;
}

void inject(int fd, int type, int code, int value)
{
	struct input_event events[] = {
		{ .type = type, .code = code, .value = value },
		{ .type = EV_SYN, .code = SYN_REPORT },
	};

	ASSERT_EQ(write(fd, events, sizeof(events)), sizeof(events));
}

struct input_event expect_event(int fd, int type, int code, int value)
{
	struct input_event events[2];

	ASSERT_EQ(read(fd, events, sizeof(events)), sizeof(events));
	ASSERT_EQ(events[0].type, type);
	ASSERT_EQ(events[0].code, code);
	ASSERT_EQ(events[0].value, value);
	ASSERT_EQ(events[1].type, EV_SYN);
	ASSERT_EQ(events[1].code, SYN_REPORT);
	return events[0];
}

void expect_nothing(int fd)
{
	struct input_event event;

	ASSERT_ERRNO(read(fd, &event, sizeof(event)), EAGAIN);
}
