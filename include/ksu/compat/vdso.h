/* SPDX-License-Identifier: GPL-2.0 */
/* Hides how the data of the x86 vDSO differs between kernels. */
#ifndef _KSU_COMPAT_VDSO_H
#define _KSU_COMPAT_VDSO_H

#include <linux/mm.h>
#include <linux/time_namespace.h>
#include <vdso/datapage.h>
#include <asm/vdso.h>
#include <asm/vvar.h>
#include <ksu/compat/core.h>

/* Returns the vvar page, the first of the data pages that are mapped before the vDSO's text. */
static inline void *ksu_vvar_page(void)
{
	return &__vvar_page;
}

/* Returns the size of all those data pages, in bytes. */
static inline unsigned long ksu_vvar_size(void)
{
	return -vdso_image_64.sym_vvar_start;
}

/* In a time namespace, the vvar page is mapped at this offset, and the namespace's own first. */
static inline unsigned long ksu_vvar_time_ns_offset(void)
{
	return vdso_image_64.sym_timens_page - vdso_image_64.sym_vvar_start;
}

/* Returns the array of CS_BASES clock bases, which lies in the vvar page. */
static inline struct vdso_data *ksu_vdso_data(void)
{
	return _vdso_data;
}

/* Translates the address @live in the vvar page to the same place in a @copy of that page. */
static inline void *ksu_vvar_in_copy(void *copy, const void *live)
{
	return copy + offset_in_page(live);
}

/*
 * Makes a vDSO that reads this @copy of the vvar page use the system call for
 * getrandom(). In older kernels, the vDSO has no getrandom().
 */
static inline void ksu_vvar_stop_rng(void *copy)
{
#ifdef CONFIG_VDSO_GETRANDOM
	struct vdso_rng_data *rng = ksu_vvar_in_copy(copy, &_vdso_rng_data);

	rng->is_ready = false;
#endif
}

#endif /* _KSU_COMPAT_VDSO_H */
