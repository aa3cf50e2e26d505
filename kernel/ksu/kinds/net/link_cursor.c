// SPDX-License-Identifier: GPL-2.0
/*
 * Carries the place at which each network namespace goes on giving out the indexes of links.
 * A program that remembers the index of a deleted link would otherwise take a new one for it.
 */

#include <linux/rtnetlink.h>
#include <ksu/compat/ifindex.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/schema/link.h>

#include "net_ns.h"

void ksu_link_cursor_save(struct ksu_save *s, const struct net *net, ksu_id_t id)
{
	struct ksu_link_cursor_rec rec = { .ns = id };

	rtnl_lock();
	rec.last = ksu_last_ifindex(net);
	rtnl_unlock();
	ksu_emit(s, link_cursor, 0, 0, &rec);
}

/* The loader has made the links by now. Any value is safe, as the kernel skips those in use. */
static int cursor_link(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_link_cursor_rec *rec = ksu_rec(obj, link_cursor);
	struct net *net = ksu_net_ns_get(r, rec->ns);

	if (IS_ERR(net))
		return PTR_ERR(net);
	rtnl_lock();
	ksu_set_last_ifindex(net, rec->last);
	rtnl_unlock();
	return 0;
}

static const struct ksu_kind cursor_kind = {
	.link = cursor_link,
};

ksu_register_kind(link_cursor, cursor_kind);
