// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps the ids of the families and groups of generic netlink, and carries the memberships
 * of sockets. This needs the statics genl_fam_idr and mc_groups, from which the ids come.
 *
 * A kernel gives the ids out in the order of registration, and programs look them up only
 * once. So the new kernel sets the old ones aside before its first initcall, and two hooks
 * hand them to the family of the same name.
 */

#include <linux/kmod.h>
#include <ksu/compat/genetlink.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/netlink.h>
#include <ksu/schema/netlink.h>

#include "af_netlink.h"

static void ksu_genl_save_family(struct ksu_save *s, const struct genl_family *family)
{
	struct ksu_genl_family_rec rec = {
		.name = family->name,
		.id = family->id,
		.first_group = family->n_mcgrps ? family->mcgrp_offset : 0,
		.nr_groups = family->n_mcgrps,
	};
	ksu_id_t id;

	if (ksu_save_once(s, genl_family, family, &id))
		ksu_emit(s, genl_family, id, 0, &rec);
}

/* A program may remember an id while it has no socket. */
static void ksu_genl_save_all(struct ksu_save *s)
{
	const struct genl_family *family;
	unsigned int id;

	if (!s->whole_system)
		return;
	guard(mutex)(&genl_mutex);
	idr_for_each_entry(&genl_fam_idr, family, id)
		ksu_genl_save_family(s, family);
}

/* Fills in the names of the group @rec->id. Returns false if no family has that group. */
static bool ksu_genl_name_group(struct ksu_genl_membership_rec *rec)
{
	const struct genl_family *family;
	unsigned int id;

	lockdep_assert_held(&genl_mutex);

	idr_for_each_entry(&genl_fam_idr, family, id) {
		if (rec->id - family->mcgrp_offset < family->n_mcgrps) {
			rec->family = family->name;
			rec->group = family->mcgrps[rec->id - family->mcgrp_offset].name;
			return true;
		}
	}
	return false;
}

static void ksu_genl_save_memberships(struct ksu_save *s, struct netlink_sock *nlk, ksu_id_t id)
{
	unsigned int bit;

	ksu_netlink_lock_table();
	for_each_set_bit(bit, nlk->groups, nlk->ngroups) {
		struct ksu_genl_membership_rec rec = { .id = bit + 1 };

		if (ksu_genl_name_group(&rec))
			ksu_emit(s, genl_membership, 0, id, &rec);
		else
			ksu_refuse(s, "a NETLINK_GENERIC socket is in the unknown group %u",
				   rec.id);
	}
	ksu_netlink_unlock_table();
}

void ksu_genl_save(struct ksu_save *s, struct sock *sk, ksu_id_t socket)
{
	const struct genl_family *family;
	unsigned int id;

	guard(mutex)(&genl_mutex);
	idr_for_each_entry(&genl_fam_idr, family, id) {
		ksu_genl_save_family(s, family);
		if (ksu_genl_has_state(family, sk))
			ksu_refuse(s, "a NETLINK_GENERIC socket with state in %s cannot be carried",
				   family->name);
	}
	ksu_genl_save_memberships(s, nlk_sk(sk), socket);
}

/**
 * struct ksu_genl_old - the ids that are set aside for one family
 * @node: Its place in ksu_genl_olds.
 * @rec: The record of the family.
 * @has_id: The id is still held, by an empty entry in genl_fam_idr.
 * @has_groups: The groups are still held, by their bits in mc_groups.
 */
struct ksu_genl_old {
	struct list_head node;
	const struct ksu_genl_family_rec *rec;
	bool has_id, has_groups;
};

/* This is static because the hooks consult it in any task. genl_mutex guards it. */
static LIST_HEAD(ksu_genl_olds);

static int ksu_genl_grow_groups(unsigned int nr_groups)
{
	unsigned long longs = BITS_TO_LONGS(nr_groups), *groups;

	if (longs <= mc_groups_longs)
		return 0;
	groups = kcalloc(longs, sizeof(*groups), GFP_KERNEL);
	if (!groups)
		return -ENOMEM;
	memcpy(groups, mc_groups, mc_groups_longs * sizeof(*groups));
	if (mc_groups != &mc_group_start)
		kfree(mc_groups);
	mc_groups = groups;
	mc_groups_longs = longs;
	return 0;
}

/* Marks the @count groups from @first on as used. Returns false if one of them is already. */
static bool ksu_genl_take_groups(unsigned int first, unsigned int count)
{
	if (ksu_genl_grow_groups(first + count) ||
	    find_next_bit(mc_groups, first + count, first) < first + count)
		return false;
	bitmap_set(mc_groups, first, count);
	return true;
}

static void ksu_genl_release_id(struct ksu_genl_old *old)
{
	if (old->has_id)
		idr_remove(&genl_fam_idr, old->rec->id);
	old->has_id = false;
}

static void ksu_genl_release_groups(struct ksu_genl_old *old)
{
	if (old->has_groups)
		bitmap_clear(mc_groups, old->rec->first_group, old->rec->nr_groups);
	old->has_groups = false;
}

/* A few families have fixed ids, which lie below the others, and fixed groups, which are taken. */
static int ksu_genl_reserve(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_genl_family_rec *rec = ksu_rec(obj, genl_family);
	struct ksu_genl_old *old = kzalloc(sizeof(*old), GFP_KERNEL);
	int id;

	if (!old)
		return -ENOMEM;
	old->rec = rec;
	obj->live = old;

	guard(mutex)(&genl_mutex);
	list_add(&old->node, &ksu_genl_olds);
	old->has_groups = rec->nr_groups && ksu_genl_take_groups(rec->first_group, rec->nr_groups);
	if (rec->id < GENL_START_ALLOC)
		return 0;
	id = idr_alloc(&genl_fam_idr, NULL, rec->id, rec->id + 1, GFP_KERNEL);
	old->has_id = id >= 0;
	return min(id, 0);
}

static struct ksu_genl_old *ksu_genl_find_old(const struct genl_family *family)
{
	struct ksu_genl_old *old;

	lockdep_assert_held(&genl_mutex);

	list_for_each_entry(old, &ksu_genl_olds, node)
		if (!strcmp(old->rec->name, family->name))
			return old;
	return NULL;
}

void ksu_genl_use_old_id(const struct genl_family *family, int *start, int *end)
{
	struct ksu_genl_old *old = ksu_genl_find_old(family);

	if (!old || !old->has_id || *start == *end)
		return;
	ksu_genl_release_id(old);
	*start = old->rec->id;
	*end = old->rec->id;
}

/* The family may have more groups in this kernel, for which there may be no room. */
bool ksu_genl_use_old_groups(const struct genl_family *family, int *first)
{
	struct ksu_genl_old *old = ksu_genl_find_old(family);

	if (!old || !old->has_groups)
		return false;
	ksu_genl_release_groups(old);
	*first = old->rec->first_group;
	return ksu_genl_take_groups(*first, family->n_mcgrps);
}

/*
 * A request by id loads no module, as one by name does. With the whole system, the loader
 * has loaded them all. This kernel may lack the family, and such a request then fails.
 */
static int ksu_genl_load_family(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_genl_old *old = obj->live;

	if (!r->whole_system && READ_ONCE(old->has_id))
		request_module("net-pf-%d-proto-%d-family-%s", PF_NETLINK, NETLINK_GENERIC,
			       old->rec->name);
	return 0;
}

static void ksu_genl_put(struct ksu_restore *r, struct ksu_object *obj)
{
	struct ksu_genl_old *old = obj->live;

	if (!old)
		return;
	guard(mutex)(&genl_mutex);
	ksu_genl_release_id(old);
	ksu_genl_release_groups(old);
	list_del(&old->node);
	kfree(old);
}

static const struct ksu_kind ksu_genl_family_kind = {
	.stage		= KSU_STAGE_SOCKETS,
	.save_all	= ksu_genl_save_all,
	.reserve	= ksu_genl_reserve,
	.link		= ksu_genl_load_family,
	.put		= ksu_genl_put,
};

ksu_register_kind(genl_family, ksu_genl_family_kind);

static bool ksu_genl_has_group(const struct ksu_genl_membership_rec *rec)
{
	struct ksu_genl_membership_rec own = { .id = rec->id };

	guard(mutex)(&genl_mutex);
	return ksu_genl_name_group(&own) && !strcmp(own.family, rec->family) &&
	       !strcmp(own.group, rec->group);
}

/* The program tells its groups apart by their ids, so the same group under another will not do. */
static int ksu_genl_join(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_genl_membership_rec *rec = ksu_rec(obj, genl_membership);
	struct socket *sock = obj->parent->live;

	if (!sock->file || sock->sk->sk_protocol != NETLINK_GENERIC)
		return -EINVAL;
	if (!ksu_genl_has_group(rec))
		return ksu_restore_fail(r, -ENOENT, "the netlink family %s has no group %s as %u",
					rec->family, rec->group, rec->id);
	return ksu_netlink_add_membership(sock, rec->id);
}

static const struct ksu_kind ksu_genl_membership_kind = {
	.link = ksu_genl_join,
};

ksu_register_kind(genl_membership, ksu_genl_membership_kind);
