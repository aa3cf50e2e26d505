// SPDX-License-Identifier: GPL-2.0
/*
 * Creates a classic BPF program from instructions in an image. This needs the static
 * functions bpf_check_basics_ok(), bpf_prog_store_orig_filter() and
 * bpf_prepare_filter().
 */

#include <ksu/kinds/filter.h>

struct bpf_prog *ksu_filter_create(const struct sock_filter *insns, unsigned short len,
				   bpf_aux_classic_check_t check)
{
	struct sock_fprog size = { .len = len };
	struct bpf_prog *prog;

	if (!bpf_check_basics_ok(insns, len))
		return ERR_PTR(-EINVAL);
	prog = bpf_prog_alloc(bpf_prog_size(len), 0);
	if (!prog)
		return ERR_PTR(-ENOMEM);

	memcpy(prog->insns, insns, bpf_classic_proglen((&size)));
	prog->len = len;
	if (bpf_prog_store_orig_filter(prog, &size)) {
		__bpf_prog_free(prog);
		return ERR_PTR(-ENOMEM);
	}
	return bpf_prepare_filter(prog, check);
}
