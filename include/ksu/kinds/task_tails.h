/* SPDX-License-Identifier: GPL-2.0 */
/* The private parts of kernel files that tails make available to kernel/ksu/kinds/task/. */
#ifndef _KSU_KINDS_TASK_TAILS_H
#define _KSU_KINDS_TASK_TAILS_H

#include <linux/mutex.h>
#include <linux/signal_types.h>
#include <linux/spinlock.h>

struct key;
struct task_struct;
struct uid_gid_extent;
struct uid_gid_map;
struct user_namespace;

/* kernel/ksu_tail_signal.c */
struct sigqueue *ksu_sigqueue_alloc(int sig, struct task_struct *task);
void ksu_flush_shared_signals(struct task_struct *task, sigset_t *mask);

/* kernel/ksu_tail_user_namespace.c, with CONFIG_USER_NS */
struct mutex *ksu_userns_state_mutex(void);
int ksu_id_map_add(struct uid_gid_map *map, struct uid_gid_map *parent,
		   struct uid_gid_extent *extent);
int ksu_id_map_sort(struct uid_gid_map *map);

/* security/keys/ksu_tail_keyring.c, with CONFIG_KEYS */
struct key *ksu_keyring_ptr_to_key(const void *object);
rwlock_t *ksu_keyring_name_lock(void);

/* security/keys/ksu_tail_persistent.c, with CONFIG_PERSISTENT_KEYRINGS */
struct key *ksu_persistent_keyrings(struct user_namespace *ns);
struct key *ksu_get_persistent_keyring(const char *description);

#endif /* _KSU_KINDS_TASK_TAILS_H */
