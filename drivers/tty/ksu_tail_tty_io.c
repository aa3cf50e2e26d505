// SPDX-License-Identifier: GPL-2.0
/*
 * Gives drivers/tty/ksu/ access to the private parts of tty_io.c: the target of
 * TIOCCONS, tty_open_by_driver() and hung_up_tty_fops.
 */

#include <ksu/kinds/tty.h>

bool ksu_tty_is_redirected(struct tty_struct *tty)
{
	bool is_target;

	spin_lock(&redirect_lock);
	is_target = redirect && file_tty(redirect) == tty;
	spin_unlock(&redirect_lock);
	return is_target;
}

struct tty_struct *ksu_tty_open_by_driver(dev_t device, struct file *file)
{
	return tty_open_by_driver(device, file);
}

void ksu_tty_set_hung_up(struct file *file)
{
	file->f_op = &hung_up_tty_fops;
}
