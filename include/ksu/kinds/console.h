/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_KINDS_CONSOLE_H
#define _KSU_KINDS_CONSOLE_H

#include <ksu/engine/kind.h>

struct tty_struct;

#ifdef CONFIG_VT
/*
 * Saves the virtual console behind @tty once. 0 if it is another kind of terminal.
 * Ask ksu_restore_get() for it before the terminal has a foreground process
 * group, since it may be resized. May sleep.
 */
ksu_id_t ksu_vt_save(struct ksu_save *s, struct tty_struct *tty);
#else
static inline ksu_id_t ksu_vt_save(struct ksu_save *s, struct tty_struct *tty)
{
	return 0;
}
#endif

#endif /* _KSU_KINDS_CONSOLE_H */
