/* SPDX-License-Identifier: GPL-2.0 */
/* What the code for address spaces offers the other kinds, and asks of the architecture. */
#ifndef _KSU_KINDS_MM_H
#define _KSU_KINDS_MM_H

#include <ksu/engine/kind.h>

struct mm_struct;

/*
 * Returns the address space of the first kept process whose pid is at least *@nr, or
 * NULL, and moves *@nr past that pid. The caller must call mmput().
 */
struct mm_struct *ksu_next_kept_mm(pid_t *nr);

/* Saves the address space of a live task, unless that has been done, and returns its id. */
ksu_id_t ksu_mm_save(struct ksu_save *s, struct task_struct *task);
/* Moves the current task out of the loader's address space, and into the one with this @id. */
int ksu_mm_install(struct ksu_restore *r, ksu_id_t id);
/* Sets the dumpable flag of address space @id. Call it after any change of credentials. */
void ksu_mm_restore_dumpable(struct ksu_restore *r, ksu_id_t id);

/* These exist only with CONFIG_MEMCG: test IS_ENABLED() first. */
int ksu_charges_begin(struct ksu_restore *r);
bool ksu_is_memory_limit(const char *file);

/* These carry the architecture's state of an address space, as children of its record. */
void ksu_arch_mm_save(struct ksu_save *s, struct mm_struct *mm, ksu_id_t id);
int ksu_arch_mm_restore(struct ksu_restore *r, struct ksu_object *obj, struct mm_struct *mm);

#endif /* _KSU_KINDS_MM_H */
