// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the serial lines of the 8250 driver.
 *
 * DTR stays raised throughout the update, so that a modem does not hang up. With
 * hardware flow control, RTS is lowered for the pause, so that the other end waits.
 */

#include <linux/ksu_tty.h>
#include <linux/serial_8250.h>
#include <linux/xarray.h>
#include <ksu/compat/tty.h>
#include <ksu/engine/feature.h>
#include <ksu/kinds/tty.h>

#define FIRST_MINOR	64
#define MODEM_OUTPUTS	(TIOCM_DTR | TIOCM_RTS | TIOCM_OUT1 | TIOCM_LOOP)

/*
 * For each kept serial line, by device number, the TIOCM_* lines that must stay
 * raised when the driver probes the port. This is static because the probe runs
 * early in the boot, in another task. The XArray's own lock guards it.
 */
static DEFINE_XARRAY(raised);

bool ksu_is_serial(struct tty_struct *tty)
{
	return IS_BUILTIN(CONFIG_SERIAL_8250) && tty->driver->major == TTY_MAJOR &&
	       tty->driver->minor_start == FIRST_MINOR &&
	       !strcmp(tty->driver->driver_name, "serial");
}

static struct uart_state *state_of(struct tty_struct *tty)
{
	return container_of(tty->port, struct uart_state, port);
}

static void start_output(struct ksu_save *s, void *live, ksu_id_t id)
{
	start_tty(live);
}

static void raise_rts(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct tty_struct *tty = live;

	tty->ops->tiocmset(tty, TIOCM_RTS, 0);
}

/*
 * Stops the output, so that bytes that are saved are not also sent. The UART's own
 * FIFO cannot be read back, so this waits for it to drain.
 */
static void pause_line(struct ksu_save *s, struct tty_struct *tty, unsigned int modem)
{
	if (!tty->flow.stopped && !ksu_save_on_undo(s, start_output, tty, 0))
		stop_tty(tty);
	if (C_CRTSCTS(tty) && modem & TIOCM_RTS && !ksu_save_on_undo(s, raise_rts, tty, 0))
		tty->ops->tiocmset(tty, 0, TIOCM_RTS);
	tty->ops->wait_until_sent(tty, HZ);
}

static void check_uart(struct ksu_save *s, struct uart_port *uart)
{
	lockdep_assert_held(&uart->state->port.mutex);

	if (uart->rs485.flags & SER_RS485_ENABLED)
		ksu_refuse(s, "terminal %s is in RS-485 mode, which cannot be carried", uart->name);
	if (up_to_u8250p(uart)->lcr & UART_LCR_SBC)
		ksu_refuse(s, "terminal %s is sending a break, which cannot be carried",
			   uart->name);
	if (!s->dry_run && uart->status & UPSTAT_AUTOCTS && !uart->ops->tx_empty(uart))
		ksu_refuse(s, "terminal %s has output in its UART that waits for CTS", uart->name);
}

static void save_output(struct ksu_save *s, struct uart_port *uart, struct ksu_blob *blob)
{
	u8 *output = ksu_save_alloc(s, UART_XMIT_SIZE);
	size_t len;

	lockdep_assert_held(&uart->state->port.mutex);

	if (!output)
		return;
	spin_lock_irq(&uart->lock);
	len = ksu_uart_peek(uart->state, output);
	spin_unlock_irq(&uart->lock);
	ksu_need_amount(s, "serial_queue", len ?: 1);
	ksu_blob_append(s, blob, output, len);
}

/* Returns a negative errno if it fails, and otherwise the modem lines. */
static int save_setup(struct tty_struct *tty, struct ksu_serial_rec *rec)
{
	int modem = tty->ops->tiocmget(tty);
	struct serial_struct setup = {};
	int err = tty->ops->get_serial(tty, &setup);

	rec->modem = modem & (MODEM_OUTPUTS | TIOCM_CAR);
	rec->port = setup.port;
	rec->flags = setup.flags & ASYNC_USR_MASK;
	rec->baud_base = setup.baud_base;
	rec->custom_divisor = setup.custom_divisor;
	rec->close_delay = setup.close_delay;
	rec->closing_wait = setup.closing_wait;
	return err ?: modem;
}

void ksu_serial_save(struct ksu_save *s, struct tty_struct *tty, ksu_id_t id)
{
	struct ksu_serial_rec rec = {};
	struct uart_port *uart;

	if (ksu_refuse_error(s, save_setup(tty, &rec), "read the serial line's setup") < 0)
		return;
	if (!s->dry_run)
		pause_line(s, tty, rec.modem);

	guard(mutex)(&tty->port->mutex);
	uart = state_of(tty)->uart_port;
	if (!uart) {
		ksu_refuse(s, "terminal %s has been unplugged", tty_name(tty));
		return;
	}
	check_uart(s, uart);
	save_output(s, uart, &rec.output);
	rec.counts = KSU_BYTES_OF(uart->icount);
	ksu_emit(s, serial, 0, id, &rec);
}

static const char *serial_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_serial_rec *rec = ksu_rec(obj, serial);

	if (ksu_rec(obj->parent, tty)->minor < FIRST_MINOR || ksu_rec(obj->parent, tty)->pty)
		return "its terminal is not a serial line";
	if (rec->output.len > UART_XMIT_SIZE || rec->counts.len != sizeof(struct uart_icount))
		return "its lengths are wrong";
	return NULL;
}

static dev_t device_of(const struct ksu_object *serial)
{
	return MKDEV(TTY_MAJOR, ksu_rec(serial->parent, tty)->minor);
}

static int serial_reserve(struct ksu_restore *r, struct ksu_object *obj)
{
	unsigned int lines = TIOCM_DTR;

	if (!(ksu_termios_of(obj->parent)->cflag & CRTSCTS))
		lines |= TIOCM_RTS;
	lines &= ksu_rec(obj, serial)->modem;
	return xa_err(xa_store(&raised, device_of(obj), xa_mk_value(lines), GFP_KERNEL));
}

unsigned int ksu_serial_raised(unsigned int major, unsigned int minor)
{
	void *lines = xa_load(&raised, MKDEV(major, minor));

	return lines ? xa_to_value(lines) : 0;
}

static int restore_setup(struct tty_struct *tty, const struct ksu_serial_rec *rec)
{
	struct serial_struct now = {}, setup;
	int err = tty->ops->get_serial(tty, &now);

	if (err || now.port != rec->port || tty_io_error(tty))
		return err ?: -ENODEV;
	memcpy(&setup, &now, sizeof(setup));
	setup.flags = (now.flags & ~ASYNC_USR_MASK) | (rec->flags & ASYNC_USR_MASK);
	setup.baud_base = rec->baud_base;
	setup.custom_divisor = rec->custom_divisor;
	setup.close_delay = rec->close_delay;
	setup.closing_wait = rec->closing_wait;
	return memcmp(&setup, &now, sizeof(setup)) ? tty->ops->set_serial(tty, &setup) : 0;
}

static void restore_counts(struct tty_struct *tty, const struct ksu_serial_rec *rec)
{
	struct uart_port *uart;

	guard(mutex)(&tty->port->mutex);
	uart = state_of(tty)->uart_port;
	if (!uart)
		return;
	spin_lock_irq(&uart->lock);
	memcpy(&uart->icount, rec->counts.data, sizeof(uart->icount));
	spin_unlock_irq(&uart->lock);
}

/* Queues the saved output with the terminal stopped, so nothing is sent before the commit. */
static int restore_output(struct tty_struct *tty, const struct ksu_blob *output)
{
	/* This line may be the new kernel's console, and have boot messages queued. */
	if (tty_write_room(tty) < output->len)
		tty_wait_until_sent(tty, 5 * HZ);
	stop_tty(tty);
	if (output->len && tty->ops->write(tty, output->data, output->len) != output->len)
		return -ENOSPC;
	return 0;
}

int ksu_serial_restore(struct tty_struct *tty, const struct ksu_serial_rec *rec)
{
	int err = ksu_is_serial(tty) ? restore_setup(tty, rec) : -ENODEV;

	if (err)
		return err;
	restore_counts(tty, rec);
	err = tty->ops->tiocmset(tty, rec->modem & MODEM_OUTPUTS, ~rec->modem & MODEM_OUTPUTS);
	if (err)
		return err;
	return restore_output(tty, &rec->output);
}

/*
 * Returns whether the other end has hung up during the pause. The line must then be
 * hung up too, or whoever dials in next would get the previous user's login.
 */
static bool carrier_has_dropped(struct tty_struct *tty, const struct ksu_serial_rec *rec)
{
	return rec->modem & TIOCM_CAR && !C_CLOCAL(tty) && !(tty->ops->tiocmget(tty) & TIOCM_CAR);
}

void ksu_serial_release(struct ksu_restore *r, struct tty_struct *tty,
			const struct ksu_object *serial)
{
	bool hang_up;

	if (!ksu_is_serial(tty))
		return;
	hang_up = r->committed && carrier_has_dropped(tty, serial->rec);
	if (hang_up || !r->committed)
		tty_driver_flush_buffer(tty);
	if (hang_up || !ksu_rec(serial->parent, tty)->stopped)
		start_tty(tty);
	if (hang_up)
		tty_hangup(tty);
}

static void serial_put(struct ksu_restore *r, struct ksu_object *obj)
{
	xa_erase(&raised, device_of(obj));
}

static const struct ksu_kind serial_kind = {
	.validate	= serial_validate,
	.reserve	= serial_reserve,
	.put		= serial_put,
};

ksu_register_kind(serial, serial_kind);
