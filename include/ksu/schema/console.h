/* SPDX-License-Identifier: GPL-2.0 */
/* The records of virtual consoles, framebuffers and input devices. */
#if !defined(_KSU_SCHEMA_CONSOLE_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_CONSOLE_H

#include <ksu/image/schema.h>

/* The highest index of a console. Index 0 is tty1. */
#define KSU_VT_LAST		62
/* Red, green and blue for each of 16 colours. */
#define KSU_VT_PALETTE_BYTES	48
/* One bit for each KEY_*. */
#define KSU_KEY_BITMAP_BYTES	96

/* The state that all virtual consoles share. @user_map is what PIO_UNISCRNMAP sets. */
KSU_RECORD(consoles, 460, none)
	KSU_ENUM(1, active, KSU_VT_LAST)
	KSU_ENUM(2, previous, KSU_VT_LAST)
	KSU_BOOL(3, switch_locked)
	KSU_BOOL(4, blanked)
	KSU_BOOL(5, stays_blanked)
	KSU_U32(6, blank_seconds)
	KSU_U32(7, powerdown_seconds)
	KSU_ENUM(8, vesa_blank_mode, 3)
	KSU_BYTES(9, default_palette, KSU_VT_PALETTE_BYTES)
	KSU_BYTES(10, user_map, 512)
KSU_END

/* How far the parser has got with an escape sequence. */
#define KSU_VT_PLAIN		0
#define KSU_VT_ESC		1
#define KSU_VT_CSI		2
#define KSU_VT_CSI_PARAMETERS	3
#define KSU_VT_CSI_FUNCTION_KEY	4
#define KSU_VT_CSI_IGNORED	5
#define KSU_VT_HASH		6
#define KSU_VT_SET_G0		7
#define KSU_VT_SET_G1		8
#define KSU_VT_PERCENT		9
#define KSU_VT_OSC		10
#define KSU_VT_OSC_PALETTE	11
#define KSU_VT_OSC_STRING	12
#define KSU_VT_APC_STRING	13
#define KSU_VT_PM_STRING	14
#define KSU_VT_DCS_STRING	15

/*
 * A virtual console. @cells has the format of the text in /dev/vcsa. @unicode has the
 * format of /dev/vcsu, and is empty unless a program has read that device.
 * @high_font_mask is what VT_GETHIFONTMASK returns. @map, like the maps of a cursor,
 * is 0 for Latin-1, 1 for VT100 graphics, 2 for the IBM PC, or 3 for the user's map.
 */
KSU_RECORD(vt, 461, none)
	KSU_ENUM(1, index, KSU_VT_LAST)
	KSU_ENUM(2, cols, 32767)
	KSU_ENUM(3, rows, 32767)
	KSU_BLOB(4, cells)
	KSU_BLOB(5, unicode)
	KSU_FLAGS(6, high_font_mask, 0xff00)
	KSU_U32(7, region_top)
	KSU_U32(8, region_bottom)
	KSU_BYTES(9, tab_stops, 32)
	KSU_BYTES(10, palette, KSU_VT_PALETTE_BYTES)
	KSU_ENUM(11, default_color, 255)
	KSU_ENUM(12, underline_color, 255)
	KSU_ENUM(13, italic_color, 255)
	KSU_ENUM(14, dim_color, 255)
	KSU_ENUM(15, complement_mask, 65535)
	KSU_U32(16, cursor_type)
	KSU_ENUM(17, cursor_blink_ms, 65535)
	KSU_U32(18, bell_hz)
	KSU_U32(19, bell_ms)
	KSU_ENUM(20, map, 3)
	KSU_ENUM(21, mouse_reports, 2)
	KSU_BOOL(22, utf8)
	KSU_BOOL(23, shows_controls)
	KSU_BOOL(24, toggles_meta)
	KSU_BOOL(25, inverted)
	KSU_BOOL(26, origin_mode)
	KSU_BOOL(27, autowrap)
	KSU_BOOL(28, wrap_pending)
	KSU_BOOL(29, cursor_visible)
	KSU_BOOL(30, inserts)
	KSU_BOOL(31, graphics)
	KSU_REF(32, consoles, consoles)
KSU_END

/*
 * A console has two of these: first its cursor, then the copy that ESC 7 has saved.
 * @intensity is 0 for dim, 1 for normal, or 2 for bold.
 */
KSU_RECORD(vt_cursor, 462, vt)
	KSU_ENUM(1, x, 32767)
	KSU_ENUM(2, y, 32767)
	KSU_ENUM(3, color, 255)
	KSU_ENUM(4, g0_map, 3)
	KSU_ENUM(5, g1_map, 3)
	KSU_BOOL(6, uses_g1)
	KSU_ENUM(7, intensity, 2)
	KSU_BOOL(8, italic)
	KSU_BOOL(9, underline)
	KSU_BOOL(10, blink)
	KSU_BOOL(11, reverse)
KSU_END

/*
 * An escape sequence or a UTF-8 character that is half written. @marker is 1, 2, 3 or
 * 4 if CSI was followed by "?", "=", ">" or "<", and otherwise 0. @count is the number
 * of finished @parameters, each a u32, or else the number of UTF-8 continuation bytes
 * so far.
 */
KSU_RECORD(vt_sequence, 463, vt)
	KSU_ENUM(1, state, KSU_VT_DCS_STRING)
	KSU_ENUM(2, marker, 4)
	KSU_ENUM(3, count, 15)
	KSU_BYTES(4, parameters, 64)
	KSU_ENUM(5, utf8_missing, 3)
	KSU_ENUM(6, utf8_bits, 0xffff)
KSU_END

/*
 * What VT_SETMODE has set. If a switch is waiting for @pid to release this console,
 * @target is the number of the console to switch to, with 1 for tty1. Otherwise it is
 * 0.
 */
KSU_RECORD(vt_switching, 464, vt)
	KSU_BOOL(1, by_process)
	KSU_OPT_REF(2, pid, pid)
	KSU_ENUM(3, waitv, 255)
	KSU_ENUM(4, release_signal, 65535)
	KSU_ENUM(5, acquire_signal, 65535)
	KSU_ENUM(6, target, 63)
KSU_END

/*
 * A console's font. @glyphs has the format of KDFONTOP, and is empty if the driver
 * could not provide a font. @unimap has the format of GIO_UNIMAP.
 */
KSU_RECORD(vt_font, 465, vt)
	KSU_ENUM(1, width, 32)
	KSU_ENUM(2, height, 32)
	KSU_ENUM(3, count, 512)
	KSU_BLOB(4, glyphs)
	KSU_BLOB(5, unimap)
KSU_END

/*
 * A console's keyboard settings. @mode is a K_* of KDSKBMODE. @flags and
 * @default_flags are as for KDSKBLED. @locks and @sticky_locks have a bit for each
 * KG_*. @held_keys has the keys that are down, if the console is active and in a raw
 * mode.
 */
KSU_RECORD(vt_keyboard, 466, vt)
	KSU_ENUM(1, mode, 4)
	KSU_FLAGS(2, flags, 0xf)
	KSU_FLAGS(3, default_flags, 0xf)
	KSU_BOOL(4, leds_are_set)
	KSU_FLAGS(5, locks, 0xff)
	KSU_FLAGS(6, sticky_locks, 0xff)
	KSU_BOOL(7, application_keypad)
	KSU_BOOL(8, application_cursor)
	KSU_BOOL(9, repeats)
	KSU_BOOL(10, sends_crlf)
	KSU_BOOL(11, meta_sends_escape)
	KSU_BYTES(12, held_keys, KSU_KEY_BITMAP_BYTES)
KSU_END

/*
 * The keymap. @tables is an array of struct ksu_key_table. @strings has the strings of
 * the 256 function keys, each with its NUL. @accents has the format of KDGKBDIACRUC.
 * @accent is a dead key that has been typed, and waits for the next key. @leds is what
 * KDSETLED sets.
 */
KSU_RECORD(keymap, 467, consoles)
	KSU_BLOB(1, tables)
	KSU_BLOB(2, strings)
	KSU_BLOB(3, accents)
	KSU_U32(4, accent)
	KSU_BOOL(5, composing)
	KSU_FLAGS(6, leds, 7)
KSU_END

/* The parent task gets @signal for the key "KeyboardSignal", as set with KDSIGACCEPT. */
KSU_RECORD(keyboard_signal, 544, task)
	KSU_ENUM(1, signal, 64)
KSU_END

/*
 * A framebuffer. @mode is a struct fb_var_screeninfo. @colors is the colour map as u16
 * values: all the red ones, then all the green ones, then all the blue ones.
 */
KSU_RECORD(framebuffer, 468, none)
	KSU_BYTES(1, mode, 160)
	KSU_U32(2, line_length)
	KSU_U32(3, size)
	KSU_BLOB(4, colors)
	KSU_BLOB(5, picture)
KSU_END

KSU_RECORD(framebuffer_file, 469, none)
	KSU_REF(1, path, path)
	KSU_REF(2, framebuffer, framebuffer)
KSU_END

KSU_RECORD(vga_arbiter, 470, none)
	KSU_REF(1, directory, path)
KSU_END

/*
 * An open file of /dev/input. @node is set for a node whose number is fixed, which is
 * /dev/input/mice. Otherwise the fields from @node_name on identify a device, and
 * @directory contains its node. If neither is set, the device has been unplugged.
 */
KSU_RECORD(input_file, 471, none)
	KSU_OPT_REF(1, node, path)
	KSU_OPT_REF(2, directory, path)
	KSU_STRING(3, node_name, 31)
	KSU_STRING(4, name, 1023)
	KSU_STRING(5, phys, 1023)
	KSU_STRING(6, uniq, 1023)
	KSU_ENUM(7, bus, 65535)
	KSU_ENUM(8, vendor, 65535)
	KSU_ENUM(9, product, 65535)
KSU_END

/*
 * The state of an open event device. @clock is a CLOCK_*. @events is an array of
 * struct input_event, and @masks an array of struct ksu_evdev_mask. The fields from
 * @held_keys on belong to the device, and not to the file.
 */
KSU_RECORD(evdev, 472, input_file)
	KSU_ENUM(1, clock, 7)
	KSU_BOOL(2, grabbed)
	KSU_BOOL(3, revoked)
	KSU_BYTES(4, events, 0x1000000)
	KSU_BYTES(5, masks, 4096)
	KSU_BYTES(6, held_keys, KSU_KEY_BITMAP_BYTES)
	KSU_U32(7, leds)
	KSU_S32(8, repeat_delay_ms)
	KSU_S32(9, repeat_period_ms)
KSU_END

/*
 * The state of an open mouse. @protocol is 0 for PS/2, 1 for ImPS/2, or 2 for
 * ExplorerPS/2. A program selects one of the last two by writing a fixed sequence of
 * bytes, and @imps_knocks and @explorer_knocks count how many of those it has written.
 * @motions is an array of at least one struct ksu_mouse_motion. @has_news says that a
 * new packet can be read. @unread is the rest of a packet or a reply that has been
 * partly read.
 */
KSU_RECORD(mousedev, 473, input_file)
	KSU_ENUM(1, protocol, 2)
	KSU_ENUM(2, imps_knocks, 5)
	KSU_ENUM(3, explorer_knocks, 5)
	KSU_BYTES(4, motions, 256)
	KSU_BOOL(5, has_news)
	KSU_BYTES(6, unread, 6)
	KSU_U32(7, reported_buttons)
	KSU_S32(8, x)
	KSU_S32(9, y)
KSU_END

#ifndef KSU_SCHEMA_TABLES
/* The keysyms of KDGKBENT for one combination of modifiers. */
struct ksu_key_table {
	u16 modifiers;
	u16 keysyms[256];
};

/* What EVIOCSMASK has set for one EV_*. */
struct ksu_evdev_mask {
	u32 type;
	u32 codes[KSU_KEY_BITMAP_BYTES / 4];
};

struct ksu_mouse_motion {
	s32 dx, dy, dz;
	u32 buttons;
};
#endif

#endif /* _KSU_SCHEMA_CONSOLE_H */
