/* SPDX-License-Identifier: GPL-2.0 */
/* KSU's hooks in the terminal layer. */
#ifndef _LINUX_KSU_TTY_H
#define _LINUX_KSU_TTY_H

#include <linux/idr.h>

struct file;

#if defined(CONFIG_KSU) && defined(CONFIG_TTY) && !defined(MODULE)

/* Whether the current task is opening a kept terminal, which ksu_tty_reopen() then does. */
bool ksu_tty_is_reopening(void);
int ksu_tty_reopen(struct inode *inode, struct file *file);
/* As ida_alloc_max(), but keeps the numbers of kept ptys for them. */
int ksu_pty_alloc_index(struct ida *ida, unsigned int max);
/* The modem lines that a kept serial line has raised. */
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
