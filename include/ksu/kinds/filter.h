/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_KINDS_FILTER_H
#define _KSU_KINDS_FILTER_H

#include <linux/filter.h>

/* As bpf_prog_create_from_user() with save_orig, for a program in kernel memory. */
struct bpf_prog *ksu_filter_create(const struct sock_filter *insns, unsigned short len,
				   bpf_aux_classic_check_t check);

#endif /* _KSU_KINDS_FILTER_H */
