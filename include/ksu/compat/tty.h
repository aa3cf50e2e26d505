/* SPDX-License-Identifier: GPL-2.0 */
/* Hides how terminals differ between kernels and configurations. */
#ifndef _KSU_COMPAT_TTY_H
#define _KSU_COMPAT_TTY_H

#include <linux/sched/signal.h>
#include <linux/serial_core.h>
#include <linux/tty_buffer.h>
#include <ksu/compat/core.h>

/*
 * These get and set whether a flip buffer has a flag for each byte. That is a bool in
 * newer kernels. Older ones set the bit TTYB_NORMAL if it has none.
 */
#ifndef TTYB_NORMAL
#define ksu_flip_has_flags(buffer) ((buffer)->flags)
#define ksu_flip_set_has_flags(buffer, has) ((buffer)->flags = (has))
#else
#define ksu_flip_has_flags(buffer) (!((buffer)->flags & TTYB_NORMAL))
#define ksu_flip_set_has_flags(buffer, has) ((buffer)->flags = (has) ? 0 : TTYB_NORMAL)
#endif

/*
 * Copies the bytes that wait to be sent to @data, which must have room for
 * UART_XMIT_SIZE, and returns their number. The caller must hold the port's lock.
 * The queue is a kfifo, or in older kernels a struct circ_buf.
 */
#ifdef CONFIG_KSU_HAS_UART_XMIT_FIFO
static inline size_t ksu_uart_peek(struct uart_state *state, u8 *data)
{
	lockdep_assert_held(&state->uart_port->lock);
	if (!state->port.xmit_buf)
		return 0;
	return kfifo_out_peek(&state->port.xmit_fifo, data, UART_XMIT_SIZE);
}
#else
static inline size_t ksu_uart_peek(struct uart_state *state, u8 *data)
{
	size_t len = state->xmit.buf ? uart_circ_chars_pending(&state->xmit) : 0;

	lockdep_assert_held(&state->uart_port->lock);
	for (size_t i = 0; i < len; i++)
		data[i] = state->xmit.buf[(state->xmit.tail + i) % UART_XMIT_SIZE];
	return len;
}
#endif

/* These get and set the AUDIT_TTY_* bits of a process. */
#ifdef CONFIG_AUDIT
#define ksu_tty_audit(signal) READ_ONCE((signal)->audit_tty)
#define ksu_tty_set_audit(signal, bits) WRITE_ONCE((signal)->audit_tty, bits)
#else
#define ksu_tty_audit(signal) ((void)(signal), 0)
#define ksu_tty_set_audit(signal, bits) ((void)(signal), (void)(bits))
#endif

#endif /* _KSU_COMPAT_TTY_H */
