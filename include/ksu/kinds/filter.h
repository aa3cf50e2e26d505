/* SPDX-License-Identifier: GPL-2.0 */
/* Classic BPF programs, for the kinds that restore seccomp and socket filters. */
#ifndef _KSU_KINDS_FILTER_H
#define _KSU_KINDS_FILTER_H

#include <linux/filter.h>

/*
 * Works like bpf_prog_create_from_user() with save_orig set, but takes the
 * instructions from kernel memory. Returns the program, or an ERR_PTR().
 */
struct bpf_prog *ksu_filter_create(const struct sock_filter *insns, unsigned short len,
				   bpf_aux_classic_check_t check);

#endif /* _KSU_KINDS_FILTER_H */
