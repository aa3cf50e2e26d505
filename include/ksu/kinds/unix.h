/* SPDX-License-Identifier: GPL-2.0 */
/* Declares what the files that carry Unix sockets offer one another. */
#ifndef _KSU_KINDS_UNIX_H
#define _KSU_KINDS_UNIX_H

#include <ksu/compat/unix.h>
#include <ksu/kinds/socket.h>
#include <ksu/schema/unix.h>

/* kernel/ksu/kinds/net/unix.c */

bool ksu_unix_is_bound(struct sock *sk);
ksu_id_t ksu_unix_save_sender(struct ksu_save *s, struct sock *sender, struct sock *to);
ksu_id_t ksu_unix_save(struct ksu_save *s, struct sock *sk);
struct sock *ksu_unix_sock(struct ksu_restore *r, ksu_id_t id);

/* kernel/ksu/kinds/net/unix_queue.c */

void ksu_unix_save_queue(struct ksu_save *s, void *live, ksu_id_t id);
void ksu_unix_make_unaccepted(struct sock *sk, struct sock *listener);

/* net/unix/ksu_tail_af_unix.c */

struct unix_address *ksu_unix_create_addr(struct sockaddr_un *name, int len);
void ksu_unix_release_addr(struct unix_address *addr);
int ksu_unix_bind_abstract(struct sock *sk, struct sockaddr_un *name, int len);
int ksu_unix_bind_path(struct sock *sk, struct unix_address *addr, const struct path *path);
struct sock *ksu_unix_find_other(struct sockaddr_un *name, int len, int type);
void ksu_unix_set_destructor(struct sk_buff *skb);
void ksu_unix_scm_stat_add(struct sock *sk, struct sk_buff *skb);

#endif /* _KSU_KINDS_UNIX_H */
