/* SPDX-License-Identifier: GPL-2.0 */
/* Kernel Seamless Update: what kexec_file_load() calls once a kernel is in memory. */
#ifndef _LINUX_KSU_TARGET_H
#define _LINUX_KSU_TARGET_H

struct kimage;

#ifdef CONFIG_KSU
void ksu_target_loaded(struct kimage *image);
#else
static inline void ksu_target_loaded(struct kimage *image) { }
#endif

#endif /* _LINUX_KSU_TARGET_H */
