/* SPDX-License-Identifier: GPL-2.0 */
/* Connections that an update may close: see &struct ksu_disconnect. */
#ifndef _KSU_KINDS_DISCONNECT_H
#define _KSU_KINDS_DISCONNECT_H

#include <linux/compiler.h>
#include <linux/types.h>

struct ksu_save;

/*
 * Call this for a socket or a pipe whose other end is not kept, once all tasks have
 * been saved. It returns true if the admin lets the descriptor at &ksu_save.where come
 * back as if that end had been closed. Otherwise it blocks the update as ksu_refuse()
 * does.
 */
__printf(2, 3) bool ksu_disconnect_or_refuse(struct ksu_save *s, const char *fmt, ...);

#endif /* _KSU_KINDS_DISCONNECT_H */
