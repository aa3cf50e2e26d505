/* SPDX-License-Identifier: GPL-2.0 */
/* The static functions of kernel/kexec_file.c that the engine loads kernels with. */
#ifndef _KSU_ENGINE_KEXEC_H
#define _KSU_ENGINE_KEXEC_H

#include <linux/kexec.h>

int ksu_kimage_file_alloc_init(struct kimage **image, int kernel_fd, int initrd_fd,
			       const char __user *cmdline, unsigned long cmdline_len);
int ksu_kexec_calculate_store_digests(struct kimage *image);

#endif /* _KSU_ENGINE_KEXEC_H */
