/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_TTY_SESSION_H
#define _KSU_TTY_SESSION_H

#include <ksu/kinds/tty.h>

/* The session and foreground group of a terminal, if the session's leader is kept. */
void ksu_session_save(struct ksu_save *s, struct tty_struct *tty, struct ksu_tty_rec *rec);
void ksu_session_commit(struct ksu_restore *r, struct tty_struct *tty,
			const struct ksu_tty_rec *rec);

#endif /* _KSU_TTY_SESSION_H */
