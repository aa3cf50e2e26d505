/* SPDX-License-Identifier: GPL-2.0 */
#ifndef KSU_SELFTESTS_CONSOLE_H
#define KSU_SELFTESTS_CONSOLE_H

#include <linux/input.h>
#include <linux/kd.h>
#include <linux/vt.h>
#include <sys/ioctl.h>

#include "harness.h"

/* Each case has consoles of its own. Only the case "seat" changes the active one. */
enum {
	TTY_SEAT = 8,
	TTY_SEAT_OTHER,
	TTY_KEYBOARD,
	TTY_KEYMAP,
	TTY_FONT,
	TTY_CLOSED,
	TTY_SWITCHED,
	TTY_WAITED,
	TTY_SIGNAL,
	TTY_FIRST_ROW = 20,
	TTY_FIRST_TWIN = 42,
};

#define KEYBOARD_PORT	"isa0060/serio0/input0"
#define MOUSE_PORT	"isa0060/serio1/input0"

int open_console(int number);
void put_text(int fd, const char *text);

/* The event device that is plugged in at @port. It does not block. */
int open_events(const char *port);
/* Has the device behind @fd report one event. */
void inject(int fd, int type, int code, int value);
/* Reads that event and the report that ends it, and returns the first. */
struct input_event expect_event(int fd, int type, int code, int value);
void expect_nothing(int fd);

#endif /* KSU_SELFTESTS_CONSOLE_H */
