// SPDX-License-Identifier: GPL-2.0
/*
 * Carries the lockdown level with the whole system. Root writes the next kernel's command line
 * and its init, so the kernel itself raises the level, before the first initcall.
 *
 * From lockdown.c this needs kernel_locked_down and lockdown_levels[].
 */

#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/schema/sandbox.h>

static_assert(ARRAY_SIZE(lockdown_levels) == KSU_LOCKDOWN_CONFIDENTIALITY + 1);

/* A level has no effect if lsm= has left the module out. */
static bool ksu_lockdown_is_active(void)
{
	return lsm_names && strstr(lsm_names, "lockdown");
}

static void ksu_lockdown_emit(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct ksu_lockdown_rec rec = { .level = KSU_LOCKDOWN_CONFIDENTIALITY };

	while (lockdown_levels[rec.level] > kernel_locked_down)
		rec.level--;
	if (rec.level)
		ksu_emit(s, lockdown, 0, 0, &rec);
}

static void ksu_lockdown_save(struct ksu_save *s)
{
	if (s->whole_system && ksu_lockdown_is_active())
		ksu_save_on_seal(s, ksu_lockdown_emit, NULL, 0);
}

/* lock_kernel_down() never lowers the level. */
static int ksu_lockdown_reserve(struct ksu_restore *r, struct ksu_object *obj)
{
	if (!ksu_lockdown_is_active())
		return ksu_restore_fail(r, -EPERM,
					"the system is locked down, but lsm= turns that off");
	lock_kernel_down("the previous kernel", lockdown_levels[ksu_rec(obj, lockdown)->level]);
	return 0;
}

static const struct ksu_kind ksu_lockdown_kind = {
	.stage		= KSU_STAGE_TASKS,
	.save_all	= ksu_lockdown_save,
	.reserve	= ksu_lockdown_reserve,
};

ksu_register_kind(lockdown, ksu_lockdown_kind);
