/* SPDX-License-Identifier: GPL-2.0 */
/* The records of terminals: ptys, serial lines, and what virtual consoles share with them. */
#if !defined(_KSU_SCHEMA_TTY_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_TTY_H

#include <ksu/image/schema.h>

/*
 * A terminal: one side of a @pty, a virtual @console, or a serial line. The last two
 * are identified by @major and @minor. If they are @hung_up, the record has nothing
 * else. @size is a struct winsize. @awaits_room says that a writer with O_ASYNC gets a
 * signal when it can write again. @failed is the flag TTY_IO_ERROR of a pty.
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

/* A terminal's settings as TCGETS2 returns them or, if @is_lock, as TIOCGLCKTRMIOS does. */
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

/*
 * In the @echo of an n_tty record, KSU_ECHO_ESCAPE is followed by one of the
 * operations below, by a second KSU_ECHO_ESCAPE, or by a control character.
 */
#define KSU_ECHO_ESCAPE		0xff
#define KSU_ECHO_BACK		0x80
#define KSU_ECHO_LINE_STARTS	0x81
#define KSU_ECHO_ERASE_TAB	0x82

/*
 * The state of the standard line discipline.
 *
 * @line_ends has a bit for each byte of @input. A NUL whose bit is set is an end of
 * file. The first @lines bytes of @input are whole lines, and the first @readable
 * bytes can be read outside canonical mode. The first @echo_due bytes of @echo are
 * ready to be sent, and the first @echo_complete bytes consist of whole operations.
 * @looked_ahead counts the bytes in the flip buffers that have already had their
 * effect on flow control.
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
 * One flip buffer of input that the line discipline has not yet taken. @flags is
 * empty, or has a KSU_INPUT_* for each byte of @data. The first @looked_ahead bytes
 * have already had their effect on flow control.
 */
KSU_RECORD(tty_input, 451, tty)
	KSU_BYTES(1, data, 8192)
	KSU_BYTES(2, flags, 8192)
	KSU_U32(3, looked_ahead)
KSU_END

/*
 * An open file of a terminal. A slave that was opened through devpts has the @mount of
 * that devpts, and no @path. A master has neither, since its pty record has the path.
 */
KSU_RECORD(tty_file, 452, none)
	KSU_REF(1, tty, tty)
	KSU_OPT_REF(2, path, path)
	KSU_OPT_REF(3, mount, mount)
	KSU_BOOL(4, hung_up)
KSU_END

/*
 * The controlling terminal of a process, and its settings for terminal auditing. If
 * the process leads a session whose terminal was hung up, @last_foreground is the
 * group that was in the foreground then.
 */
KSU_RECORD(process_tty, 453, process)
	KSU_OPT_REF(1, tty, tty)
	KSU_OPT_REF(2, last_foreground, pid)
	KSU_BOOL(3, audited)
	KSU_BOOL(4, passwords_audited)
KSU_END

/*
 * A pty pair, which is created by opening @ptmx with the O_ACCMODE bits @access.
 * @packet_status has TIOCPKT_* bits. The fields from @mode on describe the slave's
 * node in devpts. The times are in seconds.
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

/*
 * A serial line. @modem has TIOCM_* bits. The fields from @port to @closing_wait are
 * those of TIOCGSERIAL. @counts is a struct uart_icount, and @output has not been sent
 * yet.
 */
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
