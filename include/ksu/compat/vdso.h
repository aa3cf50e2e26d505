/* SPDX-License-Identifier: GPL-2.0 */
/* What differs between kernel series in the x86 vDSO's data. */
#ifndef _KSU_COMPAT_VDSO_H
#define _KSU_COMPAT_VDSO_H

#include <linux/mm.h>
#include <linux/time_namespace.h>
#include <vdso/datapage.h>
#include <asm/vdso.h>
#include <asm/vvar.h>
#include <ksu/compat/core.h>

/* The first of the pages that lie before the text. */
static inline void *ksu_vvar_page(void)
{
	return &__vvar_page;
}

static inline unsigned long ksu_vvar_size(void)
{
	return -vdso_image_64.sym_vvar_start;
}

/* The CS_BASES clock bases within that page. */
static inline struct vdso_data *ksu_vdso_data(void)
{
	return _vdso_data;
}

/* Where @live, which lies in that page, is in a @copy of it. */
static inline void *ksu_vvar_in_copy(void *copy, const void *live)
{
	return copy + offset_in_page(live);
}

/* Sends the getrandom() that reads @copy to the system call. 6.1 has none. */
static inline void ksu_vvar_stop_rng(void *copy)
{
#if KSU_LINUX_6_12
	struct vdso_rng_data *rng = ksu_vvar_in_copy(copy, &_vdso_rng_data);

	rng->is_ready = false;
#endif
}

#endif /* _KSU_COMPAT_VDSO_H */
