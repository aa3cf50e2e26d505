// SPDX-License-Identifier: GPL-2.0
/*
 * Lets KSU load a kernel without making it the one that kexec starts. This needs the
 * static kimage_file_alloc_init() and kexec_calculate_store_digests().
 */

#include <ksu/engine/kexec.h>

int ksu_kimage_file_alloc_init(struct kimage **image, int kernel_fd, int initrd_fd,
			       const char __user *cmdline, unsigned long cmdline_len)
{
	return kimage_file_alloc_init(image, kernel_fd, initrd_fd, cmdline, cmdline_len,
				      initrd_fd == -1 ? KEXEC_FILE_NO_INITRAMFS : 0);
}

int ksu_kexec_calculate_store_digests(struct kimage *image)
{
	return kexec_calculate_store_digests(image);
}
