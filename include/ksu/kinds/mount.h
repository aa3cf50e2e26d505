/* SPDX-License-Identifier: GPL-2.0 */
/* Saves and restores the mount namespace of a task. */
#ifndef _KSU_KINDS_MOUNT_H
#define _KSU_KINDS_MOUNT_H

#include <ksu/engine/kind.h>

struct mnt_namespace;

/*
 * Saves a namespace once. Returns 0 for the initial mount namespace. Without the whole system,
 * a namespace must first be saved along with its tasks, and not from deferred work.
 */
ksu_id_t ksu_mnt_ns_save(struct ksu_save *s, struct mnt_namespace *ns);
/* Moves the current task to the namespace @id. Its root and working directory stay the same. */
int ksu_mnt_ns_install(struct ksu_restore *r, ksu_id_t id);

/* Notes in a child of the record @id that closing @file unmounts a tree, if that is so. */
void ksu_tree_handle_save(struct ksu_save *s, struct file *file, ksu_id_t id);

/* Builds the initial mount namespace, if the image holds the whole system. */
int ksu_init_ns_restore(struct ksu_restore *r);

#endif /* _KSU_KINDS_MOUNT_H */
