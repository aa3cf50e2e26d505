/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_KINDS_DISCONNECT_H
#define _KSU_KINDS_DISCONNECT_H

#include <linux/compiler.h>
#include <linux/types.h>

struct ksu_save;

/*
 * For a socket or pipe whose other end is not kept. True if the descriptor at
 * &ksu_save.where may come back as if that end had been closed. Otherwise
 * blocks the update as ksu_refuse() does. Only once all tasks have been walked.
 */
__printf(2, 3) bool ksu_disconnect_or_refuse(struct ksu_save *s, const char *fmt, ...);

#endif /* _KSU_KINDS_DISCONNECT_H */
