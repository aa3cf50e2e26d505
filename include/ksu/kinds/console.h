/* SPDX-License-Identifier: GPL-2.0 */
/* What the code for terminals uses of the code for virtual consoles. */
#ifndef _KSU_KINDS_CONSOLE_H
#define _KSU_KINDS_CONSOLE_H

#include <ksu/engine/kind.h>

struct tty_struct;

/* Allocates the consoles that the image has. It exists only with CONFIG_VT. */
void ksu_consoles_allocate(struct ksu_restore *r);

#ifdef CONFIG_VT
/*
 * Saves the virtual console behind @tty once. Returns 0 if @tty is another type of
 * terminal. It may sleep.
 *
 * A restore must call ksu_restore_get() for the record before the terminal has a
 * foreground process group. That call may resize the console, which would send
 * SIGWINCH.
 */
ksu_id_t ksu_vt_save(struct ksu_save *s, struct tty_struct *tty);
#else
static inline ksu_id_t ksu_vt_save(struct ksu_save *s, struct tty_struct *tty)
{
	return 0;
}
#endif

#endif /* _KSU_KINDS_CONSOLE_H */
