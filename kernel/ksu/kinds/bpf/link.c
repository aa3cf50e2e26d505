// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the links of cgroups, as behind SocketBindDeny=, and their descriptors. A
 * link comes back detached, and attachment.c attaches it in its turn, if it still had a cgroup.
 */

#include <linux/bpf-cgroup.h>
#include <linux/filter.h>

#include "internal.h"

static ksu_id_t link_save_file(struct ksu_save *s, struct file *file)
{
	struct bpf_link *link = file->private_data;
	struct ksu_bpf_link_rec rec;
	ksu_id_t id = 0;

	if (!ksu_bpf_admit_file(s, file) || !ksu_save_once(s, bpf_link, link, &id))
		return id;
	if (!link->prog) {
		ksu_refuse(s, "the BPF link %u cannot be carried: it has no program", link->id);
		return id;
	}

	ksu_bpf_count_holder(s, link->prog);
	rec.prog = ksu_bpf_prog_save(s, link->prog);
	/* Any other type of program has just been refused. */
	if (!ksu_bpf_is_carried(link->prog->type))
		return id;
	rec.type = container_of(link, struct bpf_cgroup_link, link)->type;
	return ksu_emit(s, bpf_link, id, 0, &rec);
}

static const char *link_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_bpf_link_rec *rec = ksu_rec(obj, bpf_link);

	return ksu_bpf_validate_attach_type(image, rec->prog, rec->type);
}

static void *link_create(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_bpf_link_rec *rec = ksu_rec(obj, bpf_link);
	struct file *file = ksu_restore_get(r, rec->prog);
	struct bpf_prog *prog;

	if (IS_ERR(file))
		return file;
	prog = file->private_data;
	if (prog->enforce_expected_attach_type && prog->expected_attach_type != rec->type)
		return ERR_PTR(-EINVAL);
	return ksu_bpf_take_fd(ksu_bpf_link_create(prog, rec->type));
}

static struct file *link_open_file(struct ksu_restore *r, struct ksu_object *obj,
				   unsigned int flags, const struct cred *cred)
{
	struct file *first = ksu_restore_get(r, obj->id);

	return IS_ERR(first) ? first : ksu_bpf_link_open(first->private_data);
}

static const struct ksu_kind link_kind = {
	.owns_file	= ksu_is_bpf_link,
	.save_file	= link_save_file,
	.validate	= link_validate,
	.create		= link_create,
	.open_file	= link_open_file,
	.put		= ksu_bpf_put,
	.outlives_users	= true,
};

ksu_register_kind(bpf_link, link_kind);
