// SPDX-License-Identifier: GPL-2.0
/*
 * Does what cgroup_bpf_link_attach() does, in two steps. The descriptors of a link are restored
 * long before its turn among the attachments, and it may have lost its cgroup altogether.
 *
 * From cgroup.c this needs bpf_cgroup_link_lops and cgroup_bpf_attach().
 */

#include <ksu/compat/bpf.h>
#include <ksu/kinds/bpf.h>

int ksu_bpf_link_create(struct bpf_prog *prog, u32 attach_type)
{
	struct bpf_cgroup_link *link = kzalloc(sizeof(*link), GFP_USER);
	struct bpf_link_primer primer;
	int err;

	if (!link)
		return -ENOMEM;
	bpf_link_init(&link->link, BPF_LINK_TYPE_CGROUP, &bpf_cgroup_link_lops, prog);
	link->type = attach_type;
	err = bpf_link_prime(&link->link, &primer);
	if (err) {
		kfree(link);
		return err;
	}
	bpf_prog_inc(prog);
	return bpf_link_settle(&primer);
}

int ksu_bpf_link_attach(struct bpf_link *base, struct cgroup *cgroup)
{
	struct bpf_cgroup_link *link = container_of(base, struct bpf_cgroup_link, link);
	int err;

	if (link->cgroup)
		return -EBUSY;
	link->cgroup = cgroup;
	err = ksu_cgroup_bpf_attach_link(cgroup, link);
	if (err)
		link->cgroup = NULL;
	else
		cgroup_get(cgroup);
	return err;
}
