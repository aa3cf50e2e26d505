/* SPDX-License-Identifier: GPL-2.0 */
/* The file of a kernel. */
#ifndef KSU_BZIMAGE_H
#define KSU_BZIMAGE_H

#include <linux/ksu.h>
#include <sys/types.h>

#include "lib/util.h"

struct kernel_image {
	char release[KSU_RELEASE_LEN];
	bool is_running;
	bool has_ksu;
	size_t max_cmdline;
	/* Without any signature. */
	off_t size;
};

const char *kernel_image_read(int fd, struct kernel_image *image);
bool kernel_image_load(const char *path, struct kernel_image *image);
bool kernel_image_is_damaged(const char *path);
bool started_without_initrd(void);

#endif /* KSU_BZIMAGE_H */
