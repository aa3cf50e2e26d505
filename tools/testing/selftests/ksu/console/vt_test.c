// SPDX-License-Identifier: GPL-2.0
/* Virtual consoles that are not the active one. */

#include "console.h"

/* After <sys/wait.h>, whose names it defines too. */
#include <linux/keyboard.h>

#define MAX_SCREEN	(64 * 1024)
#define GLYPH_BYTES	32
#define NR_GLYPHS	512

/* What is written before the update and after. A twin gets both in one kernel. */
struct row {
	const char *name, *before, *after;
};

static const struct row rows[] = {
	{ "text", "one\ntwo \e[1;31;44mthree\e[5;7H", "four" },
	{ "attributes", "\e[2;3;5;7;35m", "a\e[23;22;4mb\e[K" },
	{ "default_colors", "\e[1;3]\e[2;5]\e[33;41m\e[8]\e[3;3H", "\e[0ma\e[4mb\e[24;2mc" },
	{ "saved_cursor", "\e[7;9H\e[32m\e7\e[0m\e[Hx", "y\e8z" },
	{ "scroll_region", "1\n2\n3\n4\n5\e[2;4r\e[?6h", "\e[Ha\n\n\nb" },
	{ "tab_stops", "\e[3g\e[4G\eH\e[13G\eH\r", "\ta\tb\tc" },
	{ "pending_wrap", "\e[999Cx", "y" },
	{ "no_wrap_insert", "abc\r\e[?7l\e[4h", "x\e[999Cyz" },
	{ "inverted", "a\e[?5h", "b\e[?5lc" },
	{ "line_drawing", "\e%@\e)0\016lq", "qk\017k\351" },
	{ "pc_map", "\e[12m", "AB\e[10mC" },
	{ "new_line_mode", "ab\e[20h", "c\vd" },
	{ "unicode", "snow \342\230\203", "\342\230\204" },
	{ "half_character", "\342\224", "\200." },
	{ "half_escape", "ab\e", "Ec" },
	{ "half_parameters", "\e[1;3", "4mblue" },
	{ "half_private_mode", "\e[999C\e[?", "7lxyz" },
	{ "half_palette", "\e]P1ab", "cdefx" },
	{ "half_title", "\e]0;ti", "tle\ax" },
	{ "half_charset", "\e%@\e(", "0lqk" },
};

struct screen {
	ssize_t size;
	char bytes[MAX_SCREEN];
};

/* "vcsa" has size, cursor, glyphs and attributes. "vcsu" has characters, in UTF-8 mode. */
static struct screen *read_screen(const char *device, int number)
{
	int fd = ASSERT_OK(open(ksu_format("/dev/%s%d", device, number), O_RDONLY));
	struct screen *screen = calloc(1, sizeof(*screen));

	screen->size = read(fd, screen->bytes, MAX_SCREEN);
	ASSERT_TRUE(screen->size > 0 || errno == ENODATA);
	close(fd);
	return screen;
}

static void assert_same(const struct screen *a, const struct screen *b)
{
	ASSERT_EQ(a->size, b->size);
	ASSERT_MEMEQ(a->bytes, b->bytes, MAX_SCREEN);
}

static int begin_row(int number, const struct row *row)
{
	int fd = open_console(number);

	/* The kernel notes the characters from the first such read on. */
	read_screen("vcsu", number);
	put_text(fd, row->before);
	return fd;
}

static void output_goes_on(void)
{
	const struct row *row = ksu_row;
	int number = TTY_FIRST_ROW + (row - rows), twin = TTY_FIRST_TWIN + (row - rows);
	int fd = begin_row(number, row);
	struct screen *before = read_screen("vcsa", number);

	ksu_update();
	assert_same(read_screen("vcsa", number), before);
	put_text(fd, row->after);
	put_text(begin_row(twin, row), row->after);
	assert_same(read_screen("vcsa", number), read_screen("vcsa", twin));
	assert_same(read_screen("vcsu", number), read_screen("vcsu", twin));
}

static void __attribute__((constructor)) add_rows(void)
{
	_Static_assert(TTY_FIRST_TWIN + ARRAY_SIZE(rows) <= MAX_NR_CONSOLES + 1, "too many rows");

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		ksu_add_case(rows[i].name, KSU_CASE_CARRY, output_goes_on, &rows[i]);
}

static int get_int(int fd, unsigned long request)
{
	int value = 0;

	ASSERT_OK(ioctl(fd, request, &value));
	return value;
}

TEST_CARRY(keyboard_settings)
{
	int fd = open_console(TTY_KEYBOARD), flags = K_CAPSLOCK | K_NUMLOCK << 4;

	ASSERT_OK(ioctl(fd, KDSKBMODE, K_XLATE));
	ASSERT_OK(ioctl(fd, KDSKBMETA, K_METABIT));
	ASSERT_OK(ioctl(fd, KDSKBLED, flags));
	ksu_update();
	ASSERT_EQ(get_int(fd, KDGKBMODE), K_XLATE);
	ASSERT_EQ(get_int(fd, KDGKBMETA), K_METABIT);
	ASSERT_EQ(get_int(fd, KDGKBLED), flags);
}

static int keysym_of(int fd, int table, int key)
{
	struct kbentry entry = { .kb_table = table, .kb_index = key };

	ASSERT_OK(ioctl(fd, KDGKBENT, &entry));
	return entry.kb_value;
}

TEST_CARRY(keymap)
{
	const int new_table = 0x83, gone_table = 1 << KG_CTRL | 1 << KG_SHIFT, snowman = 0xd603;
	struct kbsentry string = { .kb_func = 200, .kb_string = "typed for you" };
	struct kbdiacrsuc accents = { 1, { { '^', 'w', 0x175 } } };
	int fd = open_console(TTY_KEYMAP);

	ASSERT_OK(ioctl(fd, KDSKBENT, &(struct kbentry){ 0, KEY_Y, K(KT_LETTER, 'z') }));
	ASSERT_OK(ioctl(fd, KDSKBENT, &(struct kbentry){ new_table, KEY_S, snowman }));
	ASSERT_OK(ioctl(fd, KDSKBENT, &(struct kbentry){ gone_table, 0, K_NOSUCHMAP }));
	ASSERT_OK(ioctl(fd, KDSKBSENT, &string));
	ASSERT_OK(ioctl(fd, KDSKBDIACRUC, &accents));
	memset(string.kb_string, 0, sizeof(string.kb_string));
	memset(&accents, 0, sizeof(accents));

	ksu_update();
	ASSERT_EQ(keysym_of(fd, 0, KEY_Y), K(KT_LETTER, 'z'));
	ASSERT_EQ(keysym_of(fd, 0, KEY_X), K(KT_LETTER, 'x'));
	ASSERT_EQ(keysym_of(fd, new_table, KEY_S), snowman);
	ASSERT_EQ(keysym_of(fd, gone_table, 0), K_NOSUCHMAP);
	ASSERT_OK(ioctl(fd, KDGKBSENT, &string));
	ASSERT_STREQ((char *)string.kb_string, "typed for you");
	ASSERT_OK(ioctl(fd, KDGKBDIACRUC, &accents));
	ASSERT_EQ(accents.kb_cnt, 1);
	ASSERT_EQ(accents.kbdiacruc[0].result, 0x175);
}

static struct console_font_op font_op(int fd, int op, int height, void *glyphs)
{
	struct console_font_op font = {
		.op = op, .width = 8, .height = height, .charcount = NR_GLYPHS, .data = glyphs,
	};

	ASSERT_OK(ioctl(fd, KDFONTOP, &font));
	return font;
}

/* Another height gives more rows, and 512 glyphs another layout of the attributes. */
TEST_CARRY(font_and_size)
{
	static char glyphs[NR_GLYPHS][GLYPH_BYTES], found[NR_GLYPHS][GLYPH_BYTES];
	struct unipair pairs[] = { { 'a', 1 }, { 0x2603, 300 } }, found_pairs[4];
	struct unimapdesc map = { ARRAY_SIZE(found_pairs), found_pairs };
	int fd = open_console(TTY_FONT), height = 10;
	struct winsize size, found_size;
	struct screen *before;

	for (int i = 0; i < NR_GLYPHS; i++)
		ksu_fill(glyphs[i], height, i);
	font_op(fd, KD_FONT_OP_SET, height, glyphs);
	ASSERT_OK(ioctl(fd, PIO_UNIMAPCLR, &(struct unimapinit){}));
	ASSERT_OK(ioctl(fd, PIO_UNIMAP, &(struct unimapdesc){ ARRAY_SIZE(pairs), pairs }));
	put_text(fd, "\e[999B\e[32ma\342\230\203");
	before = read_screen("vcsa", TTY_FONT);
	ASSERT_OK(ioctl(fd, TIOCGWINSZ, &size));

	ksu_update();
	assert_same(read_screen("vcsa", TTY_FONT), before);
	ASSERT_OK(ioctl(fd, TIOCGWINSZ, &found_size));
	ASSERT_MEMEQ(&found_size, &size, sizeof(size));
	ASSERT_EQ(font_op(fd, KD_FONT_OP_GET, GLYPH_BYTES, found).height, height);
	ASSERT_MEMEQ(found, glyphs, sizeof(glyphs));
	ASSERT_OK(ioctl(fd, GIO_UNIMAP, &map));
	ASSERT_EQ(map.entry_ct, ARRAY_SIZE(pairs));
	ASSERT_MEMEQ(found_pairs, pairs, sizeof(pairs));
}

static const struct vt_mode by_process = {
	.mode = VT_PROCESS, .waitv = 1, .relsig = SIGUSR1, .acqsig = SIGUSR2,
};

TEST_CARRY(switcher_has_closed_its_console)
{
	int fd = open_console(TTY_CLOSED);
	struct vt_mode mode;

	ASSERT_OK(ioctl(fd, VT_SETMODE, &by_process));
	close(fd);
	ksu_update();
	ASSERT_OK(ioctl(open_console(TTY_CLOSED), VT_GETMODE, &mode));
	ASSERT_MEMEQ(&mode, &by_process, sizeof(mode));
}

TEST(switcher_that_is_not_kept_is_refused)
{
	int fd = open_console(TTY_SWITCHED);
	pid_t child = CHILD(ksu_idle());

	ASSERT_OK(ioctl(fd, VT_SETMODE, &by_process));
	close(fd);
	ksu_assert_refused(child, KSU_BLOCKER_FD, fd, ksu_format("switched by pid %d", getpid()));
}

static void wait_outlasts_pause(unsigned long request, unsigned long argument)
{
	pid_t child = CHILD(ioctl(open_console(TTY_WAITED), request, argument); _exit(1));

	ksu_wait_blocked(child, SYS_ioctl);
	ksu_pause(child);
	ksu_wait_blocked(child, SYS_ioctl);
	ksu_kill(child);
}

/* Alone, since nothing may happen to any console. */
TEST_ALONE(waits_outlast_a_pause)
{
	struct vt_event event = { .event = VT_EVENT_SWITCH };

	wait_outlasts_pause(VT_WAITACTIVE, TTY_WAITED);
	wait_outlasts_pause(VT_WAITEVENT, (unsigned long)&event);
}

TEST_ALONE(keyboard_signal_is_refused)
{
	pid_t child = CHILD(int fd = open_console(TTY_SIGNAL);

			    ASSERT_OK(ioctl(fd, KDSIGACCEPT, SIGUSR1));
			    close(fd);
			    ksu_post("accepting");
			    ksu_idle());

	ksu_await("accepting");
	ksu_assert_refused(child, KSU_BLOCKER_TASK, 0, "KDSIGACCEPT");
}
