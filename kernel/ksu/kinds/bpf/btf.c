// SPDX-License-Identifier: GPL-2.0
/* Saves and restores the BTF that libbpf loads with its programs and maps. */

#include "internal.h"

/* Returns 0 for NULL. */
ksu_id_t ksu_btf_save(struct ksu_save *s, const struct btf *btf)
{
	struct ksu_bpf_btf_rec rec = {};
	const void *data;
	ksu_id_t id = 0;
	u32 size;

	if (!btf || !ksu_save_once(s, bpf_btf, btf, &id))
		return id;
	data = ksu_btf_data(btf, &size);
	ksu_blob_append(s, &rec.data, data, size);
	return ksu_emit(s, bpf_btf, id, 0, &rec);
}

static const char *btf_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	return ksu_rec(obj, bpf_btf)->data.len > U32_MAX ? "it is too long" : NULL;
}

static void *btf_create(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_bpf_btf_rec *rec = ksu_rec(obj, bpf_btf);
	union bpf_attr attr;
	struct file *file;

	memset(&attr, 0, sizeof(attr));
	attr.btf = (unsigned long)rec->data.data;
	attr.btf_size = rec->data.len;
	file = ksu_bpf_take_fd(ksu_bpf(BPF_BTF_LOAD, &attr));
	if (IS_ERR(file))
		ksu_restore_fail(r, PTR_ERR(file), "cannot load BTF: %pe", file);
	return file;
}

static const struct ksu_kind bpf_btf_kind = {
	.validate	= btf_validate,
	.create		= btf_create,
	.put		= ksu_bpf_put,
	.is_common	= ksu_always_common,
};

ksu_register_kind(bpf_btf, bpf_btf_kind);
