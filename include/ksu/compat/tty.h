/* SPDX-License-Identifier: GPL-2.0 */
/* What terminals need that depends on the kernel's series or configuration. */
#ifndef _KSU_COMPAT_TTY_H
#define _KSU_COMPAT_TTY_H

#include <linux/sched/signal.h>
#include <linux/serial_core.h>
#include <linux/tty_buffer.h>
#include <ksu/compat/core.h>

#if KSU_LINUX_6_12

/* Whether a flip buffer has a flag for each byte. */
#define ksu_flip_has_flags(buffer) ((buffer)->flags)
#define ksu_flip_set_has_flags(buffer, has) ((buffer)->flags = (has))

/* Copies what waits to be sent. @data has room for UART_XMIT_SIZE bytes. */
static inline size_t ksu_uart_peek(struct uart_state *state, u8 *data)
{
	if (!state->port.xmit_buf)
		return 0;
	return kfifo_out_peek(&state->port.xmit_fifo, data, UART_XMIT_SIZE);
}

#else /* 6.1 */

#define ksu_flip_has_flags(buffer) (!((buffer)->flags & TTYB_NORMAL))
#define ksu_flip_set_has_flags(buffer, has) ((buffer)->flags = (has) ? 0 : TTYB_NORMAL)

static inline size_t ksu_uart_peek(struct uart_state *state, u8 *data)
{
	size_t len = state->xmit.buf ? uart_circ_chars_pending(&state->xmit) : 0;

	for (size_t i = 0; i < len; i++)
		data[i] = state->xmit.buf[(state->xmit.tail + i) % UART_XMIT_SIZE];
	return len;
}

#endif /* 6.1 */

/* The AUDIT_TTY_* bits of a process. */
#ifdef CONFIG_AUDIT
#define ksu_tty_audit(signal) READ_ONCE((signal)->audit_tty)
#define ksu_tty_set_audit(signal, bits) WRITE_ONCE((signal)->audit_tty, bits)
#else
#define ksu_tty_audit(signal) ((void)(signal), 0)
#define ksu_tty_set_audit(signal, bits) ((void)(signal), (void)(bits))
#endif

#endif /* _KSU_COMPAT_TTY_H */
