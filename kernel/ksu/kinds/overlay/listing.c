// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores how far a directory on an overlay has been read.
 *
 * An overlay merges the entries of all layers when the reading begins, and the position is an
 * index into that list. A new list might differ, and the reader would then miss entries or see
 * them twice. So the list itself is carried.
 */

#include "internal.h"

struct entry_writer {
	struct ksu_save *s;
	struct ksu_blob *blob;
};

static void write_entry(void *context, const struct ksu_overlay_entry *entry, const char *name)
{
	struct entry_writer *out = context;

	ksu_blob_append(out->s, out->blob, entry, sizeof(*entry));
	ksu_blob_append(out->s, out->blob, name, entry->len);
	cond_resched();
}

void ksu_overlay_listing_save(struct ksu_save *s, struct file *dir, ksu_id_t id)
{
	struct ksu_overlay_listing_rec rec = {};
	struct entry_writer out = { s, &rec.entries };

	/* A deleted directory cannot be read any further. */
	if (IS_DEADDIR(file_inode(dir)))
		return;
	overlay_driver()->describe_listing(dir, &rec, write_entry, &out);
	if (rec.is_real || rec.entries.len)
		ksu_emit(s, overlay_listing, 0, id, &rec);
}

static const char *listing_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_blob *entries = &ksu_rec(obj, overlay_listing)->entries;

	for (size_t at = 0; at < entries->len;) {
		const struct ksu_overlay_entry *entry = entries->data + at;
		size_t left = entries->len - at;

		if (left <= sizeof(*entry) || !entry->len || entry->len > left - sizeof(*entry))
			return "an entry is cut short";
		at += sizeof(*entry) + entry->len;
	}
	return NULL;
}

static void *listing_create(struct ksu_restore *r, struct ksu_object *obj)
{
	struct file *dir = ksu_restore_get(r, obj->parent->id);

	if (IS_ERR(dir))
		return dir;
	if (!is_overlay_file(dir, S_IFDIR))
		return ERR_PTR(-EINVAL);
	return ERR_PTR(overlay_driver()->resume_listing(dir, ksu_rec(obj, overlay_listing)));
}

static const struct ksu_kind listing_kind = {
	.validate	= listing_validate,
	.create		= listing_create,
};

ksu_register_kind(overlay_listing, listing_kind);
