// SPDX-License-Identifier: GPL-2.0
/* Saves and restores the x86 part of an address space, apart from the vDSO. */
#include <linux/mm.h>
#include <ksu/compat/x86_mm.h>
#include <ksu/engine/feature.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/mm.h>
#include <ksu/schema/mm.h>

void ksu_arch_mm_save(struct ksu_save *s, struct mm_struct *mm, ksu_id_t id)
{
	unsigned long flags = mm->context.flags;
	struct ksu_x86_mm_rec rec = {
		.no_vsyscall = !(flags & KSU_CONTEXT_VSYSCALL),
		.lam_locked = flags & KSU_CONTEXT_LOCK_LAM,
		.pkeys = ksu_mm_pkeys(mm),
		.execute_only_pkey = ksu_mm_execute_only_pkey(mm),
	};

	if (ksu_mm_has_ldt(mm))
		ksu_refuse(s, "a local descriptor table cannot be carried");
	if (rec.pkeys)
		ksu_need(s, "pkeys");
	flags &= ~(KSU_CONTEXT_VSYSCALL | KSU_CONTEXT_LOCK_LAM);
	if (mm_lam_cr3_mask(mm) || (flags & KSU_CONTEXT_TAGGED_SVA))
		ksu_refuse(s, "tagged addresses cannot be carried");
	else if (flags & ~KSU_CONTEXT_UPROBE_IA32)
		ksu_refuse(s, "the x86 address space flags %#lx cannot be carried", flags);
	ksu_emit(s, x86_mm, 0, id, &rec);
}

int ksu_arch_mm_restore(struct ksu_restore *r, struct ksu_object *obj, struct mm_struct *mm)
{
	struct ksu_object *child = ksu_first_child(obj, x86_mm);
	const struct ksu_x86_mm_rec *rec;

	if (!child)
		return ksu_restore_fail(r, -EINVAL, "an address space lacks its x86 state");
	rec = ksu_rec(child, x86_mm);
	mm->context.flags = (rec->no_vsyscall ? 0 : KSU_CONTEXT_VSYSCALL) |
			    (rec->lam_locked ? KSU_CONTEXT_LOCK_LAM : 0);
	if (!rec->pkeys)
		return 0;
	if (!arch_pkeys_enabled())
		return ksu_restore_fail(r, -EOPNOTSUPP,
					"this kernel or CPU has no memory protection keys");
	ksu_mm_set_pkeys(mm, rec->pkeys, rec->execute_only_pkey);
	return 0;
}
