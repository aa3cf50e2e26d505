// SPDX-License-Identifier: GPL-2.0
/* Carries the load average with the whole system. Mail servers and monitors act on it. */

#include <linux/sched/loadavg.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/schema/boot.h>

static void load_save(struct ksu_save *s)
{
	struct ksu_load_average_rec rec = {
		.one_minute = READ_ONCE(avenrun[0]),
		.five_minutes = READ_ONCE(avenrun[1]),
		.fifteen_minutes = READ_ONCE(avenrun[2]),
	};

	if (s->whole_system)
		ksu_emit(s, load_average, 0, 0, &rec);
}

static void load_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_load_average_rec *rec = ksu_rec(obj, load_average);

	WRITE_ONCE(avenrun[0], rec->one_minute);
	WRITE_ONCE(avenrun[1], rec->five_minutes);
	WRITE_ONCE(avenrun[2], rec->fifteen_minutes);
}

static const struct ksu_kind load_kind = {
	.stage		= KSU_STAGE_TASKS,
	.save_all	= load_save,
	.commit		= load_commit,
};

ksu_register_kind(load_average, load_kind);
