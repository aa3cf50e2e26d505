/* SPDX-License-Identifier: GPL-2.0 */
/* How the code for locks saves the leases that it finds. */
#ifndef _KSU_KINDS_LEASE_H
#define _KSU_KINDS_LEASE_H

#include <ksu/compat/fs.h>
#include <ksu/engine/kind.h>

/* Saves @lease as a child of the record @id of its file. The caller must hold flc_lock. */
void ksu_lease_save(struct ksu_save *s, struct file_lease *lease, ksu_id_t id);

#endif /* _KSU_KINDS_LEASE_H */
