// SPDX-License-Identifier: GPL-2.0
/* Saves and restores which BPF programs are attached to each cgroup, and in which order. */

#include <linux/cgroup.h>
#include <linux/fdtable.h>
#include <linux/file.h>
#include <ksu/compat/bpf.h>
#include <ksu/kinds/task_parts.h>

#include "../../../cgroup/cgroup-internal.h"
#include "internal.h"

/* Returns the uapi's name for an index of &cgroup_bpf.progs, or an errno if it is not carried. */
static int attach_type_of(enum cgroup_bpf_attach_type list)
{
	switch (list) {
	case CGROUP_DEVICE:
		return BPF_CGROUP_DEVICE;
	case CGROUP_INET_EGRESS:
		return BPF_CGROUP_INET_EGRESS;
	case CGROUP_INET_INGRESS:
		return BPF_CGROUP_INET_INGRESS;
	case CGROUP_INET4_BIND:
		return BPF_CGROUP_INET4_BIND;
	case CGROUP_INET6_BIND:
		return BPF_CGROUP_INET6_BIND;
	default:
		return -EOPNOTSUPP;
	}
}

static void save_entry(struct ksu_save *s, struct cgroup *cgroup, int list,
		       const struct bpf_prog_list *entry)
{
	struct ksu_bpf_attachment_rec rec = { .flags = cgroup->bpf.flags[list] };
	struct bpf_prog *prog = entry->link ? entry->link->link.prog : entry->prog;
	ksu_id_t parent = ksu_save_find(s, cgroup, cgroup);
	int type = attach_type_of(list);
	char name[64];

	lockdep_assert_held(&cgroup_mutex);

	if (entry->link) {
		rec.link = ksu_save_find(s, bpf_link, &entry->link->link);
		/* No kept process holds it, so stray.c refuses it. */
		if (!rec.link)
			return;
	}
	if (!parent || type < 0 || ksu_bpf_is_preorder(entry)) {
		cgroup_name(cgroup, name, sizeof(name));
		ksu_refuse(s, "the BPF program \"%s\" of cgroup %s cannot be carried%s",
			   prog->aux->name, name,
			   ksu_bpf_is_preorder(entry) ? " with BPF_F_PREORDER" : "");
		return;
	}
	rec.type = type;
	rec.prog = ksu_bpf_prog_save(s, prog);
	ksu_emit(s, bpf_attachment, 0, parent, &rec);
}

static void save_cgroup(struct ksu_save *s, struct cgroup *cgroup)
{
	const struct bpf_prog_list *entry;

	for (int list = 0; list < ARRAY_SIZE(cgroup->bpf.progs); list++)
		hlist_for_each_entry(entry, &cgroup->bpf.progs[list], node)
			save_entry(s, cgroup, list, entry);
}

/*
 * Every cgroup must have been saved already. Descendants come first, because a program
 * may forbid later attachments below it. A cgroup that has been removed keeps its programs
 * until its last socket is closed, and socket_cgroup.c checks whether they matter.
 */
void ksu_bpf_attachments_save(struct ksu_save *s)
{
	struct cgroup_subsys_state *css;

	guard(mutex)(&cgroup_mutex);
	css_for_each_descendant_post(css, &cgrp_dfl_root.cgrp.self)
		if (!cgroup_is_dead(css->cgroup))
			save_cgroup(s, css->cgroup);
}

/* Counts the references that cgroups have to each program, those of removed cgroups too. */
void ksu_bpf_attachments_count(struct ksu_save *s, struct xarray *counts)
{
	const struct bpf_prog_list *entry;
	struct cgroup_subsys_state *css;

	lockdep_assert_held(&cgroup_mutex);

	css_for_each_descendant_post(css, &cgrp_dfl_root.cgrp.self)
		for (int list = 0; list < ARRAY_SIZE(css->cgroup->bpf.progs); list++)
			hlist_for_each_entry(entry, &css->cgroup->bpf.progs[list], node)
				if (entry->prog)
					ksu_bpf_count(s, counts, entry->prog->aux->id);
}

static bool fits(const struct ksu_bpf_prog_rec *prog, u32 type)
{
	switch (type) {
	case BPF_CGROUP_DEVICE:
		return prog->type == BPF_PROG_TYPE_CGROUP_DEVICE;
	case BPF_CGROUP_INET_EGRESS:
	case BPF_CGROUP_INET_INGRESS:
		return prog->type == BPF_PROG_TYPE_CGROUP_SKB;
	case BPF_CGROUP_INET4_BIND:
	case BPF_CGROUP_INET6_BIND:
		return prog->type == BPF_PROG_TYPE_CGROUP_SOCK_ADDR &&
		       prog->expected_attach_type == type;
	default:
		return false;
	}
}

const char *ksu_bpf_validate_attach_type(const struct ksu_image *image, ksu_id_t prog, u32 type)
{
	if (!fits(ksu_rec(ksu_image_object(image, prog), bpf_prog), type))
		return "its program is of another type";
	return NULL;
}

static const char *attachment_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_bpf_attachment_rec *rec = ksu_rec(obj, bpf_attachment);

	if (rec->flags & BPF_F_ALLOW_OVERRIDE && rec->flags & BPF_F_ALLOW_MULTI)
		return "its flags exclude each other";
	return ksu_bpf_validate_attach_type(image, rec->prog, rec->type);
}

static int attach_link(struct ksu_restore *r, ksu_id_t id, int dir_fd)
{
	struct file *file = ksu_restore_get(r, id);
	struct cgroup *cgroup = IS_ERR(file) ? ERR_CAST(file) : cgroup_get_from_fd(dir_fd);
	int err;

	if (IS_ERR(cgroup))
		return PTR_ERR(cgroup);
	err = ksu_bpf_link_attach(file->private_data, cgroup);
	cgroup_put(cgroup);
	return err;
}

static int attach(struct ksu_restore *r, const struct ksu_bpf_attachment_rec *rec, int dir_fd)
{
	int prog_fd = ksu_bpf_lend_fd(ksu_restore_get(r, rec->prog));
	union bpf_attr attr;
	int err;

	if (prog_fd < 0)
		return prog_fd;

	memset(&attr, 0, sizeof(attr));
	attr.target_fd = dir_fd;
	attr.attach_bpf_fd = prog_fd;
	attr.attach_type = rec->type;
	attr.attach_flags = rec->flags;
	err = ksu_bpf(BPF_PROG_ATTACH, &attr);
	close_fd(prog_fd);
	return err;
}

/*
 * Programs are attached after the files have been opened, because a task may have a
 * device open that its filter would no longer let it open. The gate is still closed.
 */
static int attachment_link(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_bpf_attachment_rec *rec = ksu_rec(obj, bpf_attachment);
	const struct path *path = ksu_cgroup_path(obj->parent);
	struct file *dir = dentry_open(path, O_RDONLY | __FMODE_NONOTIFY, current_cred());
	int fd = ksu_bpf_lend_fd(dir), err = fd;

	if (!IS_ERR(dir))
		fput(dir);
	if (fd >= 0) {
		err = rec->link ? attach_link(r, rec->link, fd) : attach(r, rec, fd);
		close_fd(fd);
	}
	if (err)
		ksu_restore_fail(r, err,
				 "cannot attach the BPF program \"%s\" to the cgroup %pd: %pe",
				 ksu_rec(ksu_image_object(&r->image, rec->prog), bpf_prog)->name,
				 path->dentry, ERR_PTR(err));
	return err;
}

static const struct ksu_kind attachment_kind = {
	.validate	= attachment_validate,
	.link		= attachment_link,
};

ksu_register_kind(bpf_attachment, attachment_kind);
