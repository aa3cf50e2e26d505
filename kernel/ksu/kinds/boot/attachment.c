// SPDX-License-Identifier: GPL-2.0
/*
 * Carries the attachment: bytes that the process which makes an update of the whole system
 * leaves for the next kernel's init. The kernel gives them no meaning.
 */

#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/schema/boot.h>

#include "attachment.h"

DEFINE_KSU_SAVE_SLOT(attachment_of, struct ksu_attachment_rec, NULL, NULL);

/* Nothing else may add a blob between two calls. */
void ksu_attachment_append(struct ksu_save *s, const void *data, size_t len)
{
	ksu_blob_append(s, &attachment_of(s)->bytes, data, len);
}

static void emit_attachment(struct ksu_save *s, void *live, ksu_id_t id)
{
	ksu_emit(s, attachment, 0, 0, attachment_of(s));
}

/* A dry run has an empty one, and so finds out whether the next kernel knows the record. */
static void attachment_save(struct ksu_save *s)
{
	if (s->whole_system)
		ksu_save_on_seal(s, emit_attachment, NULL, 0);
}

struct ksu_blob ksu_attachment_get(const struct ksu_restore *r)
{
	const struct ksu_object *obj = ksu_image_next(&r->image, NULL, KSU_TYPE_attachment);

	return obj ? ksu_rec(obj, attachment)->bytes : (struct ksu_blob){};
}

static const struct ksu_kind attachment_kind = {
	.stage		= KSU_STAGE_DEVICES,
	.save_all	= attachment_save,
};

ksu_register_kind(attachment, attachment_kind);
