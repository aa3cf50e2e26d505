// SPDX-License-Identifier: GPL-2.0
/*
 * A need is something that the image requires of the kernel that restores it. The
 * old kernel has checked each against the manifest in this kernel's file. They are
 * checked again here, against the kernel that really runs.
 */

#include <ksu/engine/feature.h>
#include <ksu/engine/restore.h>
#include <ksu/schema/core.h>

static int need_reserve(struct ksu_restore *r, struct ksu_object *obj)
{
	return ksu_need_check(r, ksu_rec(obj, need));
}

static const struct ksu_kind need_kind = {
	.reserve = need_reserve,
};

ksu_register_kind(need, need_kind);
