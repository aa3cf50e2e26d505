// SPDX-License-Identifier: GPL-2.0
/* Lets the save read BTF as it was loaded. It needs the host's struct btf. */

#include <ksu/kinds/bpf.h>

const void *ksu_btf_data(const struct btf *btf, u32 *size)
{
	*size = btf->data_size;
	return btf->data;
}
