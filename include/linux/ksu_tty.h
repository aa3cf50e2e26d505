/* SPDX-License-Identifier: GPL-2.0 */
/* KSU's hooks in the terminal layer. */
#ifndef _LINUX_KSU_TTY_H
#define _LINUX_KSU_TTY_H

#include <linux/idr.h>

struct file;

#if defined(CONFIG_KSU) && defined(CONFIG_TTY) && !defined(MODULE)

/*
 * Returns whether the current task is opening a kept terminal for a restore. If so,
 * tty_open() must leave the work to ksu_tty_reopen().
 */
bool ksu_tty_is_reopening(void);
int ksu_tty_reopen(struct inode *inode, struct file *file);
/* Works like ida_alloc_max(), but gives the number of a kept pty only to that pty. */
int ksu_pty_alloc_index(struct ida *ida, unsigned int max);
/* Returns the TIOCM_* lines that must stay raised when a port is probed; 0 unless it is kept. */
unsigned int ksu_serial_raised(unsigned int major, unsigned int minor);

#else

static inline bool ksu_tty_is_reopening(void) { return false; }
static inline int ksu_tty_reopen(struct inode *inode, struct file *file) { return 0; }
static inline unsigned int ksu_serial_raised(unsigned int major, unsigned int minor) { return 0; }

static inline int ksu_pty_alloc_index(struct ida *ida, unsigned int max)
{
	return ida_alloc_max(ida, max, GFP_KERNEL);
}

#endif
#endif /* _LINUX_KSU_TTY_H */
