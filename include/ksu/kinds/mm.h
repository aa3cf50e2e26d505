/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_KINDS_MM_H
#define _KSU_KINDS_MM_H

#include <ksu/engine/kind.h>

struct mm_struct;

/* The address space of the first kept process with an id from *@nr on, with a reference. */
struct mm_struct *ksu_next_kept_mm(pid_t *nr);

/* Saves the address space of a live task, once for all that share it. */
ksu_id_t ksu_mm_save(struct ksu_save *s, struct task_struct *task);
/* Moves the current task, which has the loader's until then, into address space @id. */
int ksu_mm_install(struct ksu_restore *r, ksu_id_t id);
/* Sets the dumpable flag of @id, which a change of credentials resets. */
void ksu_mm_restore_dumpable(struct ksu_restore *r, ksu_id_t id);

/* These exist only with CONFIG_MEMCG: test IS_ENABLED() first. */
int ksu_charges_begin(struct ksu_restore *r);
bool ksu_is_memory_limit(const char *file);

/* What the architecture keeps in an address space, as children of its record. */
void ksu_arch_mm_save(struct ksu_save *s, struct mm_struct *mm, ksu_id_t id);
int ksu_arch_mm_restore(struct ksu_restore *r, struct ksu_object *obj, struct mm_struct *mm);

#endif /* _KSU_KINDS_MM_H */
