/* SPDX-License-Identifier: GPL-2.0 */
/* Only in newer kernels can an open memory.peak have a peak of its own. */
#ifndef _KSU_COMPAT_PEAK_H
#define _KSU_COMPAT_PEAK_H

/* Returns where a struct cgroup_file_ctx has that peak, in pages or as ULONG_MAX; or NULL. */
#ifdef CONFIG_KSU_HAS_CGROUP_OF_PEAK
#define ksu_own_peak(ctx)	(&(ctx)->peak.value)
#else
#define ksu_own_peak(ctx)	((void)(ctx), (unsigned long *)NULL)
#endif

#endif /* _KSU_COMPAT_PEAK_H */
