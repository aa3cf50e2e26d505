// SPDX-License-Identifier: GPL-2.0
/*
 * Carries the terminals /dev/hvc* with the whole system. On x86 outside Xen, they are virtio
 * consoles. That driver hands all output to the host at once, and has no settings.
 */

#include <linux/delay.h>
#include <linux/kmod.h>
#include <ksu/engine/feature.h>
#include <ksu/kinds/tty.h>

/* The host adds a console some time after the driver has found its device. */
#define WAIT_MS	5000
#define POLL_MS	4

bool ksu_hvc_save(struct ksu_save *s, struct tty_struct *tty)
{
	if (!s->whole_system || tty->driver->major != KSU_HVC_MAJOR)
		return false;
	ksu_need(s, "virtio_ports");
	if (tty_chars_in_buffer(tty))
		ksu_refuse(s, "terminal %s has output that the host has not taken", tty_name(tty));
	return true;
}

static bool exists(dev_t device)
{
	struct tty_struct *tty = tty_kopen_exclusive(device);

	if (IS_ERR(tty))
		return PTR_ERR(tty) != -ENODEV;
	tty_unlock(tty);
	tty_kclose(tty);
	return true;
}

void ksu_hvc_await(unsigned int minor)
{
	dev_t device = MKDEV(KSU_HVC_MAJOR, minor);

	if (!exists(device))
		request_module("virtio_console");
	for (unsigned int ms = 0; ms < WAIT_MS && !exists(device); ms += POLL_MS)
		msleep(POLL_MS);
}
