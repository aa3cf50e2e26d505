/* SPDX-License-Identifier: GPL-2.0 */
/* Mount namespaces. The initial one is called the host's. */
#ifndef _KSU_KINDS_MOUNT_H
#define _KSU_KINDS_MOUNT_H

#include <ksu/engine/kind.h>

struct mnt_namespace;

/* Saves the namespace of a kept task once, while the tasks are walked. 0 for the host's. */
ksu_id_t ksu_mnt_ns_save(struct ksu_save *s, struct mnt_namespace *ns);
/* Moves the current task there, but for its root and working directory. */
int ksu_mnt_ns_install(struct ksu_restore *r, ksu_id_t id);

#endif /* _KSU_KINDS_MOUNT_H */
