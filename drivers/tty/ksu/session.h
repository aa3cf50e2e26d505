/* SPDX-License-Identifier: GPL-2.0 */
/* The part of a tty record that concerns job control. */
#ifndef _KSU_TTY_SESSION_H
#define _KSU_TTY_SESSION_H

#include <ksu/kinds/tty.h>

/*
 * Adds the session and the foreground group of @tty to @rec, if the session's leader
 * is kept. It refuses a pty whose leader is not kept.
 */
void ksu_session_save(struct ksu_save *s, struct tty_struct *tty, struct ksu_tty_rec *rec);
/* Gives @tty the session and the foreground group in @rec, if there are any. */
void ksu_session_commit(struct ksu_restore *r, struct tty_struct *tty,
			const struct ksu_tty_rec *rec);

#endif /* _KSU_TTY_SESSION_H */
