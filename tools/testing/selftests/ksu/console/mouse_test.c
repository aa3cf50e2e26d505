// SPDX-License-Identifier: GPL-2.0
/* The mouse, through evdev and as PS/2. There is one, so one case has it. */

#include <poll.h>

#include "console.h"

#define DRIVER "/sys/bus/serio/drivers/psmouse/"

#define PS2_ACK		0xfa
#define PS2_ALWAYS	0x08
#define PS2_LEFT	0x01

static void expect_bytes(int fd, const unsigned char *bytes, size_t size)
{
	unsigned char found[8];

	ASSERT_EQ(read(fd, found, size), size);
	ASSERT_MEMEQ(found, bytes, size);
}

#define EXPECT_BYTES(fd, ...) \
	expect_bytes(fd, (unsigned char []){ __VA_ARGS__ }, sizeof((char []){ __VA_ARGS__ }))

static void assert_unplugged(int fd)
{
	struct pollfd wanted = { .fd = fd, .events = POLLIN };
	struct input_event event;

	ASSERT_EQ(poll(&wanted, 1, 0), 1);
	ASSERT_TRUE(wanted.revents & POLLHUP);
	ASSERT_ERRNO(read(fd, &event, sizeof(event)), ENODEV);
}

/* With a wheel, which makes a packet four bytes long. */
static int open_ps2(const char *path)
{
	int fd = ASSERT_OK(open(path, O_RDWR | O_NONBLOCK));

	put_text(fd, "\xf3\xc8\xf3\x64\xf3\x50");
	EXPECT_BYTES(fd, PS2_ACK);
	return fd;
}

static int open_buttons_only(void)
{
	unsigned long types = 1 << EV_KEY;
	struct input_mask mask = { EV_SYN, sizeof(types), (uintptr_t)&types };
	int fd = open_events(MOUSE_PORT);

	ASSERT_OK(ioctl(fd, EVIOCSMASK, &mask));
	return fd;
}

static int64_t time_of(struct input_event event)
{
	return event.input_event_sec * NSEC_PER_SEC + event.input_event_usec * 1000;
}

static void replug(void)
{
	ksu_write_file(DRIVER "unbind", "serio1");
	ksu_write_file(DRIVER "bind", "serio1");
}

TEST_CARRY(mouse)
{
	int gone = open_events(MOUSE_PORT), gone_ps2 = open_ps2("/dev/input/mouse0");
	int all, buttons, revoked, mice, mouse, clock = CLOCK_MONOTONIC;
	int64_t begun = ksu_now(clock) - NSEC_PER_MSEC, paused;

	replug();
	all = open_events(MOUSE_PORT);
	buttons = open_buttons_only();
	revoked = open_events(MOUSE_PORT);
	mice = open_ps2("/dev/input/mice");
	mouse = open_ps2("/dev/input/mouse0");
	ASSERT_OK(ioctl(all, EVIOCSCLOCKID, &clock));
	ASSERT_OK(ioctl(revoked, EVIOCREVOKE, 0));
	inject(all, EV_REL, REL_X, 5);
	inject(all, EV_KEY, BTN_LEFT, 1);
	EXPECT_BYTES(mice, PS2_ALWAYS);
	paused = ksu_now(clock);

	ksu_update();
	assert_unplugged(gone);
	assert_unplugged(gone_ps2);
	assert_unplugged(revoked);
	inject(all, EV_REL, REL_WHEEL, -1);

	ASSERT_GE(time_of(expect_event(all, EV_REL, REL_X, 5)), begun);
	ASSERT_LE(time_of(expect_event(all, EV_KEY, BTN_LEFT, 1)), paused);
	ASSERT_GT(time_of(expect_event(all, EV_KEY, BTN_LEFT, 0)), paused);
	begun = time_of(expect_event(all, EV_REL, REL_WHEEL, -1));
	ASSERT_LE(begun, ksu_now(clock));
	expect_nothing(all);

	expect_event(buttons, EV_KEY, BTN_LEFT, 1);
	expect_event(buttons, EV_KEY, BTN_LEFT, 0);
	expect_nothing(buttons);

	EXPECT_BYTES(mice, 5, 0, 0);
	EXPECT_BYTES(mouse, PS2_ALWAYS, 5, 0, 0);
	for (int fd = mice; fd <= mouse; fd++) {
		EXPECT_BYTES(fd, PS2_ALWAYS | PS2_LEFT, 0, 0, 0);
		EXPECT_BYTES(fd, PS2_ALWAYS, 0, 0, 1);
		expect_nothing(fd);
	}
}
