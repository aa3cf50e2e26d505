/* SPDX-License-Identifier: GPL-2.0 */
/* Terminals. */
#if !defined(_KSU_SCHEMA_TTY_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_TTY_H

#include <ksu/image/schema.h>

/*
 * One side of a @pty, a virtual @console, or a serial line. The last two go by
 * their device number, and have nothing else if they are @hung_up. @size is a
 * struct winsize. @awaits_room is whether a writer with O_ASYNC is to be told
 * when it can go on.
 */
KSU_RECORD(tty, 448, none)
	KSU_OPT_REF(1, pty, pty)
	KSU_BOOL(2, is_master)
	KSU_OPT_REF(3, console, vt)
	KSU_ENUM(4, major, 0xfff)
	KSU_ENUM(5, minor, 0xfffff)
	KSU_BYTES(6, size, 8)
	KSU_OPT_REF(7, session, pid)
	KSU_OPT_REF(8, foreground, pid)
	KSU_BOOL(9, hung_up)
	KSU_BOOL(10, stopped)
	KSU_BOOL(11, stopped_by_tcflow)
	KSU_BOOL(12, throttled)
	KSU_BOOL(13, exclusive)
	KSU_BOOL(14, awaits_room)
	KSU_BOOL(15, failed)
	KSU_BOOL(16, other_side_closed)
KSU_END

/* As TCGETS2 gives them or, if @is_lock, TIOCGLCKTRMIOS. */
KSU_RECORD(termios, 449, tty)
	KSU_BOOL(1, is_lock)
	KSU_U32(2, iflag)
	KSU_U32(3, oflag)
	KSU_U32(4, cflag)
	KSU_U32(5, lflag)
	KSU_ENUM(6, line, 255)
	KSU_BYTES(7, cc, 32)
	KSU_U32(8, ispeed)
	KSU_U32(9, ospeed)
KSU_END

/* In @echo, this byte is followed by an operation, itself, or a control character. */
#define KSU_ECHO_ESCAPE		0xff
#define KSU_ECHO_BACK		0x80
#define KSU_ECHO_LINE_STARTS	0x81
#define KSU_ECHO_ERASE_TAB	0x82

/*
 * The standard line discipline. @line_ends has a bit for each byte of @input;
 * a NUL with its bit set is an end of file. The first @lines bytes are whole
 * lines, and the first @readable can be read outside canonical mode. The two
 * offsets into @echo say how much of it is due, and how much is complete.
 */
KSU_RECORD(n_tty, 450, tty)
	KSU_BYTES(1, input, 4096)
	KSU_BYTES(2, line_ends, 512)
	KSU_U32(3, lines)
	KSU_U32(4, readable)
	KSU_BYTES(5, echo, 4095)
	KSU_U32(6, echo_due)
	KSU_U32(7, echo_complete)
	KSU_U32(8, column)
	KSU_U32(9, line_column)
	KSU_BOOL(10, quotes_next)
	KSU_BOOL(11, erasing)
	KSU_U32(12, looked_ahead)
KSU_END

#define KSU_INPUT_NORMAL	0
#define KSU_INPUT_BREAK		1
#define KSU_INPUT_FRAME		2
#define KSU_INPUT_PARITY	3
#define KSU_INPUT_OVERRUN	4

/*
 * Input that the line discipline has yet to take. @flags is empty, or has a
 * KSU_INPUT_* for each byte. The first @looked_ahead have had their effect on
 * flow control.
 */
KSU_RECORD(tty_input, 451, tty)
	KSU_BYTES(1, data, 8192)
	KSU_BYTES(2, flags, 8192)
	KSU_U32(3, looked_ahead)
KSU_END

/* An open terminal. The slave of a pty has no @path of its own, but a @mount of devpts. */
KSU_RECORD(tty_file, 452, none)
	KSU_REF(1, tty, tty)
	KSU_OPT_REF(2, path, path)
	KSU_OPT_REF(3, mount, mount)
	KSU_BOOL(4, hung_up)
KSU_END

/* @last_foreground is the group that a session leader had when it was hung up. */
KSU_RECORD(process_tty, 453, process)
	KSU_OPT_REF(1, tty, tty)
	KSU_OPT_REF(2, last_foreground, pid)
	KSU_BOOL(3, audited)
	KSU_BOOL(4, passwords_audited)
KSU_END

/*
 * A pair, made by opening @ptmx with the O_ACCMODE @access. @packet_status has
 * TIOCPKT_* bits. The rest describes the slave's node; times are in seconds.
 */
KSU_RECORD(pty, 454, none)
	KSU_ENUM(1, index, 0xfffff)
	KSU_REF(2, ptmx, path)
	KSU_ENUM(3, access, 3)
	KSU_BOOL(4, locked)
	KSU_BOOL(5, packet_mode)
	KSU_FLAGS(6, packet_status, 0x7f)
	KSU_FLAGS(7, mode, 07777)
	KSU_U32(8, uid)
	KSU_U32(9, gid)
	KSU_S64(10, atime)
	KSU_S64(11, mtime)
KSU_END

/* @modem has TIOCM_* bits. The fields from @port to @closing_wait are TIOCGSERIAL's. */
KSU_RECORD(serial, 455, tty)
	KSU_U32(1, modem)
	KSU_U32(2, port)
	KSU_U32(3, flags)
	KSU_U32(4, baud_base)
	KSU_U32(5, custom_divisor)
	KSU_ENUM(6, close_delay, 0xffff)
	KSU_ENUM(7, closing_wait, 0xffff)
	KSU_BYTES(8, counts, 44)
	KSU_BLOB(9, output)
KSU_END

#endif /* _KSU_SCHEMA_TTY_H */
