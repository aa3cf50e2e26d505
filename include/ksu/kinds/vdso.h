/* SPDX-License-Identifier: GPL-2.0 */
/* The vDSO and its data pages, which the architecture carries apart from other mappings. */
#ifndef _KSU_KINDS_VDSO_H
#define _KSU_KINDS_VDSO_H

#include <ksu/engine/kind.h>

struct mm_struct;
struct vm_area_struct;

/* Returns whether ksu_vdso_save() takes care of @vma. The caller must hold the mmap lock. */
bool ksu_vdso_owns(struct vm_area_struct *vma);
/* Saves the vDSOs of @mm as children of the record @mm_id. This takes the mmap lock. */
void ksu_vdso_save(struct ksu_save *s, struct mm_struct *mm, ksu_id_t mm_id);
/* Maps the vDSOs into current->mm, whose other mappings must exist. This takes the mmap lock. */
int ksu_vdso_restore(struct ksu_restore *r, struct ksu_object *mm_obj);

#endif /* _KSU_KINDS_VDSO_H */
