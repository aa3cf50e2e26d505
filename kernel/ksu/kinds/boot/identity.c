// SPDX-License-Identifier: GPL-2.0
/*
 * Carries the boot id with the whole system, and the counters whose numbers programs
 * take to be unique within one boot: those of uevents and of login sessions.
 */

#include <linux/string.h>
#include <linux/uuid.h>
#include <ksu/compat/boot.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/boot.h>
#include <ksu/kinds/sandbox.h>
#include <ksu/schema/boot.h>

static void emit_identity(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct ksu_boot_identity_rec rec = {
		.id = { ksu_boot_id(), UUID_SIZE },
		.last_uevent = ksu_uevent_seqnum(),
		.last_session = IS_ENABLED(CONFIG_AUDIT) ? ksu_login_last_session() : 0,
	};

	ksu_emit(s, boot_identity, 0, 0, &rec);
}

/* The counter is read after the sockets' queues, so that no queued uevent is ahead of it. */
static void identity_save(struct ksu_save *s)
{
	if (s->whole_system)
		ksu_save_on_seal(s, emit_identity, NULL, 0);
}

static const char *identity_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	return ksu_rec(obj, boot_identity)->id.len != UUID_SIZE ? "the boot id is cut short" : NULL;
}

/* This boot has not used the counters yet. If the image is discarded, they merely start higher. */
static int identity_reserve(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_boot_identity_rec *rec = ksu_rec(obj, boot_identity);

	ksu_set_uevent_seqnum(rec->last_uevent);
	if (IS_ENABLED(CONFIG_AUDIT))
		ksu_login_reserve(rec->last_session);
	return 0;
}

/* The id is set only now, because a boot that discards the image needs one of its own. */
static void identity_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	memcpy(ksu_boot_id(), ksu_rec(obj, boot_identity)->id.data, UUID_SIZE);
}

static const struct ksu_kind identity_kind = {
	.stage		= KSU_STAGE_DEVICES,
	.save_all	= identity_save,
	.validate	= identity_validate,
	.reserve	= identity_reserve,
	.commit		= identity_commit,
};

ksu_register_kind(boot_identity, identity_kind);
