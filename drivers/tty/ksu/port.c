// SPDX-License-Identifier: GPL-2.0
/*
 * Carries the settings of serial ports with the whole system. A driver keeps them while a
 * port is closed. User space cannot carry them, because opening a port raises DTR.
 *
 * Open ports are included, because terminal.c leaves out those whose files are all hung up
 * or belong to processes that are lost. It has set up the others before the commit.
 */

#include <linux/serial_core.h>
#include <linux/slab.h>
#include <linux/tty.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/schema/tty_port.h>

static bool keeps_settings(const struct tty_driver *driver, unsigned int index)
{
	lockdep_assert_held(&tty_mutex);

	if (!driver->termios || driver->flags & TTY_DRIVER_RESET_TERMIOS || index >= driver->num)
		return false;
	/* A port that is unplugged, or that belongs to a serdev driver, has no device. */
	return driver->flags & TTY_DRIVER_DYNAMIC_ALLOC || driver->cdevs[index];
}

static struct ktermios settings_of(struct tty_driver *driver, unsigned int index)
{
	struct tty_struct *tty = driver->ttys[index];

	if (!tty)
		return *(driver->termios[index] ?: &driver->init_termios);
	guard(rwsem_read)(&tty->termios_rwsem);
	return tty->termios;
}

/* Returns whether setserial has changed one of the values of an 8250 whose defaults are known. */
static bool has_been_set_up(struct tty_driver *driver, unsigned int index)
{
	struct tty_port *port;
	struct uart_port *uart;

	if (driver->major != TTY_MAJOR || strcmp(driver->driver_name ?: "", "serial"))
		return false;
	port = driver->ports[index];
	guard(mutex)(&port->mutex);
	uart = container_of(port, struct uart_state, port)->uart_port;
	return uart && (uart->flags & (UPF_SPD_MASK | UPF_LOW_LATENCY) || uart->custom_divisor ||
			port->close_delay != HZ / 2 || port->closing_wait != 30 * HZ);
}

static void save_port(struct ksu_save *s, struct tty_driver *driver, unsigned int index)
{
	struct ktermios termios = settings_of(driver, index);
	struct ksu_port_settings_rec rec = {
		.name = driver->name,
		.number = driver->name_base + index,
		.iflag = termios.c_iflag,
		.oflag = termios.c_oflag,
		.cflag = termios.c_cflag,
		.lflag = termios.c_lflag,
		.cc = KSU_BYTES_OF(termios.c_cc),
		.ispeed = termios.c_ispeed,
		.ospeed = termios.c_ospeed,
	};

	if (!driver->ttys[index] && has_been_set_up(driver, index))
		ksu_refuse(s, "the serial port %s%u has settings from setserial, which are carried only while it is open. Have a process hold it open",
			   rec.name, rec.number);
	/* The line discipline does not outlast a close. */
	termios.c_line = driver->init_termios.c_line;
	if (memcmp(&termios, &driver->init_termios, sizeof(termios)))
		ksu_emit(s, port_settings, 0, 0, &rec);
}

static void ports_save(struct ksu_save *s)
{
	struct tty_driver *driver;
	unsigned int index;

	if (!s->whole_system)
		return;
	guard(mutex)(&tty_mutex);
	list_for_each_entry(driver, &tty_drivers, tty_drivers)
		for (index = 0; index < driver->num; index++)
			if (keeps_settings(driver, index))
				save_port(s, driver, index);
}

/* The last close stores the settings of an open port, such as the console that the loader has. */
static void set_open_port(struct tty_struct *tty, struct ktermios *termios)
{
	/* Without a file, it is the kernel that uses the port and has set it up. */
	if (list_empty(&tty->tty_files))
		return;
	if (tty_port_initialized(tty->port)) {
		tty_set_termios(tty, termios);
		return;
	}
	guard(rwsem_write)(&tty->termios_rwsem);
	tty->termios = *termios;
}

static int restore_port(struct tty_driver *driver, unsigned int index,
			const struct ksu_port_settings_rec *rec)
{
	struct ktermios now = settings_of(driver, index);
	struct ktermios termios = {
		.c_iflag = rec->iflag,
		.c_oflag = rec->oflag,
		.c_cflag = rec->cflag,
		.c_lflag = rec->lflag,
		.c_line = now.c_line,
		.c_ispeed = rec->ispeed,
		.c_ospeed = rec->ospeed,
	};

	memcpy(termios.c_cc, rec->cc.data, min(rec->cc.len, sizeof(termios.c_cc)));
	if (!memcmp(&termios, &now, sizeof(termios)))
		return 0;
	if (driver->ttys[index]) {
		set_open_port(driver->ttys[index], &termios);
		return 0;
	}
	kfree(driver->termios[index]);
	driver->termios[index] = kmemdup(&termios, sizeof(termios), GFP_KERNEL);
	return driver->termios[index] ? 0 : -ENOMEM;
}

static int find_and_restore(const struct ksu_port_settings_rec *rec)
{
	struct tty_driver *driver;

	guard(mutex)(&tty_mutex);
	list_for_each_entry(driver, &tty_drivers, tty_drivers) {
		unsigned int index = rec->number - driver->name_base;

		if (keeps_settings(driver, index) && !strcmp(driver->name, rec->name))
			return restore_port(driver, index, rec);
	}
	return -ENODEV;
}

static void port_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_port_settings_rec *rec = ksu_rec(obj, port_settings);
	int err = find_and_restore(rec);

	if (err)
		ksu_not_carried("the settings of the serial port %s%u: %pe", rec->name, rec->number,
				ERR_PTR(err));
}

static const struct ksu_kind port_kind = {
	.stage		= KSU_STAGE_TERMINALS,
	.save_all	= ports_save,
	.commit		= port_commit,
};

ksu_register_kind(port_settings, port_kind);
