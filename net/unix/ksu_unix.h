/* SPDX-License-Identifier: GPL-2.0 */
/* Between the files ksu_unix*.c, which are all compiled as part of af_unix.c. */
#ifndef _KSU_UNIX_H
#define _KSU_UNIX_H

#include <ksu/compat/unix.h>
#include <ksu/kinds/disconnect.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/socket.h>
#include <ksu/kinds/task.h>
#include <ksu/kinds/tie.h>
#include <ksu/schema/unix.h>

static ksu_id_t ksu_unix_mention_sender(struct ksu_save *s, struct sock *sender, struct sock *to);
static ksu_id_t ksu_unix_keep(struct ksu_save *s, struct sock *sk);
static struct sock *ksu_unix_sock(struct ksu_restore *r, ksu_id_t id);
static void ksu_unix_save_queue(struct ksu_save *s, void *live, ksu_id_t id);

#endif /* _KSU_UNIX_H */
