/* SPDX-License-Identifier: GPL-2.0 */
/* The next kernel and the fallback. */
#ifndef KSU_KERNELS_H
#define KSU_KERNELS_H

#include "record/record.h"

/* A kernel and its initrd. Each is -1 if there is none. */
struct kernel_files {
	int kernel;
	int initrd;
};

int kernels_open(struct record *rec);
struct kernel_files kernels_next(void);
void kernels_check_sums(struct record *rec);
void kernels_check_command_lines(struct record *rec);
int kernels_load(struct record *rec);
void kernels_close(void);
void kernels_unload(struct record *rec);

#endif /* KSU_KERNELS_H */
