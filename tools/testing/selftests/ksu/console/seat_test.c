// SPDX-License-Identifier: GPL-2.0
/* What an X server holds. There is one screen and one keyboard, so one case has them. */

#include <linux/fb.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <termios.h>

#include "console.h"

#define RELEASED	0x80
#define REPEAT_DELAY_MS	750
#define PAGE		4096

struct seat {
	int tty, keys, fb;
	char *picture;
	size_t size;
};

static int active_console(int fd)
{
	struct vt_stat state;

	ASSERT_OK(ioctl(fd, VT_GETSTATE, &state));
	return state.v_active;
}

static void await_signal(int number)
{
	struct timespec limit = { .tv_sec = KSU_WAIT_SECONDS };
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, number);
	ASSERT_EQ(sigtimedwait(&set, NULL, &limit), number);
}

/* Leaves a request to switch away unanswered. */
static void take_console(struct seat *seat)
{
	struct vt_mode mode = { .mode = VT_PROCESS, .relsig = SIGUSR1, .acqsig = SIGUSR2 };
	struct termios termios;
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	seat->tty = open_console(TTY_SEAT);
	ASSERT_OK(tcgetattr(seat->tty, &termios));
	cfmakeraw(&termios);
	ASSERT_OK(tcsetattr(seat->tty, TCSANOW, &termios));
	ASSERT_OK(ioctl(seat->tty, VT_ACTIVATE, TTY_SEAT));
	ASSERT_OK(ioctl(seat->tty, VT_WAITACTIVE, TTY_SEAT));
	ASSERT_OK(ioctl(seat->tty, VT_SETMODE, &mode));
	ASSERT_OK(ioctl(seat->tty, KDSETMODE, KD_GRAPHICS));
	ASSERT_OK(ioctl(seat->tty, KDSKBMODE, K_MEDIUMRAW));
	ASSERT_OK(ioctl(seat->tty, VT_ACTIVATE, TTY_SEAT_OTHER));
	await_signal(SIGUSR1);
}

static void check_console(const struct seat *seat)
{
	sigset_t pending;
	int mode;

	ASSERT_EQ(active_console(seat->tty), TTY_SEAT);
	ASSERT_OK(ioctl(seat->tty, KDGETMODE, &mode));
	ASSERT_EQ(mode, KD_GRAPHICS);
	ASSERT_OK(sigpending(&pending));
	ASSERT_TRUE(sigisemptyset(&pending));

	ASSERT_OK(ioctl(seat->tty, VT_RELDISP, 1));
	ASSERT_EQ(active_console(seat->tty), TTY_SEAT_OTHER);
	ASSERT_OK(ioctl(seat->tty, VT_ACTIVATE, TTY_SEAT));
	await_signal(SIGUSR2);
}

static void expect_scancode(int tty, int expected)
{
	unsigned char code;
	int waiting;

	WAIT_FOR(!ioctl(tty, FIONREAD, &waiting) && waiting);
	ASSERT_EQ(read(tty, &code, 1), 1);
	ASSERT_EQ(code, expected);
}

static void take_keyboard(struct seat *seat)
{
	unsigned int repeat[2] = { REPEAT_DELAY_MS, 100 };
	int fd = open_events(KEYBOARD_PORT);

	/* The next boot's keyboard has no key down. */
	inject(fd, EV_KEY, KEY_A, 1);
	expect_scancode(seat->tty, KEY_A);
	ASSERT_OK(ioctl(fd, EVIOCSREP, repeat));
	inject(fd, EV_LED, LED_CAPSL, 1);
	close(fd);

	seat->keys = open_events(KEYBOARD_PORT);
	ASSERT_OK(ioctl(seat->keys, EVIOCGRAB, 1));
}

static void check_keyboard(const struct seat *seat)
{
	int other = open_events(KEYBOARD_PORT);
	struct input_event event;
	unsigned int repeat[2];
	unsigned long leds = 0;

	expect_scancode(seat->tty, KEY_A | RELEASED);
	do
		ASSERT_EQ(read(seat->keys, &event, sizeof(event)), sizeof(event));
	while (event.type != EV_KEY);
	ASSERT_EQ(event.code, KEY_A);
	ASSERT_EQ(event.value, 0);

	ASSERT_ERRNO(ioctl(other, EVIOCGRAB, 1), EBUSY);
	ASSERT_OK(ioctl(other, EVIOCGLED(sizeof(leds)), &leds));
	ASSERT_EQ(leds, 1 << LED_CAPSL);
	ASSERT_OK(ioctl(other, EVIOCGREP, repeat));
	ASSERT_EQ(repeat[0], REPEAT_DELAY_MS);
	ASSERT_OK(ioctl(seat->keys, EVIOCGRAB, 0));
}

static __u16 red[] = { 0x1100 }, green[] = { 0x2200 }, blue[] = { 0x3300 };

static void take_screen(struct seat *seat)
{
	struct fb_fix_screeninfo fix;

	seat->fb = ASSERT_OK(open("/dev/fb0", O_RDWR));
	ASSERT_OK(ioctl(seat->fb, FBIOGET_FSCREENINFO, &fix));
	seat->size = fix.smem_len;
	seat->picture = ASSERT_OK(mmap(NULL, seat->size, PROT_READ | PROT_WRITE, MAP_SHARED,
				       seat->fb, 0));
	ksu_fill(seat->picture, seat->size, 1);
	/* This makes three mappings, at three offsets. */
	ASSERT_OK(mprotect(seat->picture + 2 * PAGE, PAGE, PROT_READ));
	ASSERT_OK(ioctl(seat->fb, FBIOPUTCMAP, &(struct fb_cmap){ 3, 1, red, green, blue }));
	ASSERT_EQ(lseek(seat->fb, 5 * PAGE, SEEK_SET), 5 * PAGE);
}

static void check_screen(const struct seat *seat)
{
	__u16 color[3];
	char page[PAGE];

	ksu_verify(seat->picture, seat->size, 1);
	ksu_fill(seat->picture + 5 * PAGE, PAGE, 2);
	ASSERT_EQ(read(seat->fb, page, PAGE), PAGE);
	ksu_verify(page, PAGE, 2);

	ASSERT_OK(ioctl(seat->fb, FBIOGETCMAP,
			&(struct fb_cmap){ 3, 1, &color[0], &color[1], &color[2] }));
	ASSERT_EQ(color[0], red[0]);
	ASSERT_EQ(color[1], green[0]);
	ASSERT_EQ(color[2], blue[0]);
}

TEST_CARRY(seat)
{
	struct seat seat;

	take_console(&seat);
	take_keyboard(&seat);
	take_screen(&seat);
	ksu_update();
	check_screen(&seat);
	check_keyboard(&seat);
	check_console(&seat);
}

TEST_CARRY(arbiter_and_mtrr)
{
	int arbiter = ASSERT_OK(open("/dev/vga_arbiter", O_RDWR));
	int mtrr = ASSERT_OK(open("/proc/mtrr", O_RDONLY));
	char before[256] = "", after[256] = "";

	ASSERT_GT(read(arbiter, before, sizeof(before) - 1), 0);
	ksu_update();
	ASSERT_GT(read(arbiter, after, sizeof(after) - 1), 0);
	ASSERT_STREQ(after, before);
	ASSERT_OK(read(mtrr, after, sizeof(after)));
}

static void assert_fd_refused(int fd, const char *reason)
{
	pid_t child = CHILD(ksu_idle());

	close(fd);
	ksu_assert_refused(child, KSU_BLOCKER_FD, fd, reason);
}

TEST_ALONE(arbiter_with_a_lock_is_refused)
{
	int fd = ASSERT_OK(open("/dev/vga_arbiter", O_RDWR));

	put_text(fd, "lock io");
	assert_fd_refused(fd, "/dev/vga_arbiter holds a lock");
}

TEST(other_device_is_refused_with_its_driver)
{
	assert_fd_refused(ASSERT_OK(open("/dev/vcs1", O_RDONLY)),
			  "device /dev/vcs1 cannot be carried (driver vcs)");
}

TEST(private_mapping_of_the_screen_is_refused)
{
	int fd = ASSERT_OK(open("/dev/fb0", O_RDONLY));
	void *map = ASSERT_OK(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, 0));

	ksu_assert_refused(CHILD(ksu_idle()), KSU_BLOCKER_MAPPING, map, "fb0 cannot be carried");
}

TEST(input_node_of_ones_own_is_refused)
{
	struct stat st;

	ASSERT_OK(fstat(open_events(KEYBOARD_PORT), &st));
	close_range(3, ~0U, 0);
	ASSERT_OK(mknod("keys", S_IFCHR | 0600, st.st_rdev));
	assert_fd_refused(ASSERT_OK(open("keys", O_RDONLY)), "not the node that the kernel made");
}

TEST(input_file_that_is_shared_is_refused)
{
	int fd = open_events(KEYBOARD_PORT);

	ksu_assert_refused(CHILD(ksu_idle()), KSU_BLOCKER_FD, fd, "input device is shared with");
}
