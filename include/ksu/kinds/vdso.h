/* SPDX-License-Identifier: GPL-2.0 */
/* The vDSO and its data pages, which the architecture carries apart from other mappings. */
#ifndef _KSU_KINDS_VDSO_H
#define _KSU_KINDS_VDSO_H

#include <ksu/engine/kind.h>

struct mm_struct;
struct vm_area_struct;

/* Whether ksu_vdso_save() takes care of @vma. The caller holds the mmap lock. */
bool ksu_vdso_owns(struct vm_area_struct *vma);
/* Emits children of the record @mm_id. Takes the mmap lock. */
void ksu_vdso_save(struct ksu_save *s, struct mm_struct *mm, ksu_id_t mm_id);
/* For current->mm, once all its other mappings exist. Takes the mmap lock. */
int ksu_vdso_restore(struct ksu_restore *r, struct ksu_object *mm_obj);

#endif /* _KSU_KINDS_VDSO_H */
