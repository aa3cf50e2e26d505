// SPDX-License-Identifier: GPL-2.0
/*
 * Carries the counter behind SO_COOKIE, so that no new socket gets the cookie of a
 * kept one. It needs the static variable sock_cookie of sock_diag.c.
 */

#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/schema/net.h>

static void ksu_cookie_counter_save(struct ksu_save *s)
{
	struct ksu_cookie_counter_rec rec = {
		.highest = atomic64_read(&sock_cookie.forward_last),
		.lowest = atomic64_read(&sock_cookie.reverse_last),
	};

	if (rec.highest)
		ksu_emit(s, cookie_counter, 0, 0, &rec);
}

/* This runs before the first initcall, so no socket has taken a cookie yet. */
static int ksu_cookie_counter_reserve(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_cookie_counter_rec *rec = ksu_rec(obj, cookie_counter);

	atomic64_set(&sock_cookie.forward_last, ALIGN(rec->highest, COOKIE_LOCAL_BATCH));
	atomic64_set(&sock_cookie.reverse_last, rec->lowest);
	return 0;
}

static const struct ksu_kind ksu_cookie_counter_kind = {
	.stage		= KSU_STAGE_CONNECTIONS,
	.save_all	= ksu_cookie_counter_save,
	.reserve	= ksu_cookie_counter_reserve,
};

ksu_register_kind(cookie_counter, ksu_cookie_counter_kind);
