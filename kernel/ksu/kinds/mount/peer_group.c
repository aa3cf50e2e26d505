// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the propagation to and from the mounts of kept namespaces.
 *
 * If a peer group had a mount in the initial mount namespace, the kept mounts join the
 * group which that mount has in the new boot. If no mount of a group is restored, its
 * slaves pass to its master, just as when the last mount of a group is unmounted.
 *
 * With the whole system, the initial mount namespace is kept like any other, and no group
 * takes anything from the new boot.
 */

#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/path.h>
#include <ksu/schema/mount.h>

#include "internal.h"

#define MAX_MASTERS 64

static struct mount *next_peer(struct mount *mnt)
{
	return list_next_entry(mnt, mnt_share);
}

/*
 * Returns a member of the peer group of @mnt that is in the initial mount namespace, or
 * NULL. It prefers one that shows its whole file system.
 */
static struct vfsmount *find_init_peer(struct mount *mnt)
{
	struct vfsmount *found = NULL;
	struct mount *peer = mnt;

	lockdep_assert_held(ksu_namespace_sem());

	do {
		if (ksu_in_init_mnt_ns(&peer->mnt) &&
		    (!found || ksu_mount_rank(&peer->mnt) > ksu_mount_rank(found)))
			found = &peer->mnt;
		peer = next_peer(peer);
	} while (peer != mnt);
	return found;
}

static void save_init_group(struct ksu_save *s, void *peer, ksu_id_t id)
{
	struct ksu_peer_group_rec rec = { .host = ksu_init_mount_save(s, peer) };

	ksu_emit(s, peer_group, id, 0, &rec);
}

static const void *group_key(struct mount *mnt)
{
	return (const void *)(unsigned long)mnt->mnt_group_id;
}

/*
 * Saves the peer group of @mnt once, and returns its id. It also saves the chain of
 * masters, up to the first group that has a mount in the initial mount namespace.
 */
ksu_id_t ksu_peer_group_save(struct ksu_save *s, struct mount *mnt)
{
	ksu_id_t first, id;
	bool is_new = ksu_save_once(s, peer_group, group_key(mnt), &first);

	lockdep_assert_held(ksu_namespace_sem());

	for (id = first; is_new; mnt = mnt->mnt_master) {
		struct vfsmount *peer = s->whole_system ? NULL : find_init_peer(mnt);
		struct ksu_peer_group_rec rec = {};

		if (peer) {
			struct path root = ksu_root_of(peer);

			if (ksu_save_path_get(s, &root))
				ksu_save_later(s, save_init_group, peer, id);
			break;
		}
		is_new = mnt->mnt_master &&
			 ksu_save_once(s, peer_group, group_key(mnt->mnt_master), &rec.master);
		ksu_emit(s, peer_group, id, 0, &rec);
		id = rec.master;
	}
	return first;
}

static const char *group_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	for (int i = 0; obj; i++) {
		if (i == MAX_MASTERS)
			return "its chain of master peer groups is too long";
		obj = ksu_image_object(image, ksu_rec(obj, peer_group)->master);
	}
	return NULL;
}

/*
 * Tells the group of @member, an ns_mount, that this mount has been restored. The live
 * object of a group is the first such record that is a peer in it.
 */
void ksu_peer_group_add(struct ksu_restore *r, struct ksu_object *member)
{
	const struct ksu_ns_mount_rec *rec = ksu_rec(member, ns_mount);
	struct ksu_object *group = ksu_image_object(&r->image, rec->group);

	if (group && !rec->slave && !group->live)
		group->live = member;
}

/* Returns the mount of @obj, or NULL if it was left out or has been unmounted since. */
static struct mount *attached_mount(const struct ksu_object *obj)
{
	lockdep_assert_held(ksu_namespace_sem());

	return obj && obj->live && is_mounted(obj->live) ? real_mount(obj->live) : NULL;
}

/*
 * Returns the leader of @group, which is the mount that the other members become peers
 * of; or NULL if the group has no mount.
 */
static struct mount *group_leader(struct ksu_restore *r, const struct ksu_object *group)
{
	return attached_mount(ksu_image_object(&r->image, ksu_rec(group, peer_group)->host)) ?:
	       attached_mount(group->live);
}

/* Returns the leader of the group @id, or else of its nearest master that has one, or NULL. */
static struct mount *find_master(struct ksu_restore *r, ksu_id_t id)
{
	struct mount *master = NULL;
	struct ksu_object *group;

	while (!master && (group = ksu_image_object(&r->image, id))) {
		master = group_leader(r, group);
		id = ksu_rec(group, peer_group)->master;
	}
	return master;
}

static int make_shared(struct mount *mnt)
{
	int err = ksu_invent_group_id(mnt);

	if (err)
		return err;
	write_seqlock(&mount_lock);
	set_mnt_shared(mnt);
	write_sequnlock(&mount_lock);
	return 0;
}

static bool can_receive_from(struct mount *mnt, struct mount *other)
{
	return mnt != other && mnt->mnt.mnt_sb == other->mnt.mnt_sb && !IS_MNT_SLAVE(mnt);
}

static int make_slave(struct mount *mnt, struct mount *master)
{
	struct mount *above = master;
	int err;

	lockdep_assert_held_write(ksu_namespace_sem());

	while (above && above != mnt)
		above = above->mnt_master;
	if (above || !can_receive_from(mnt, master) || !list_empty(&mnt->mnt_share))
		return -EINVAL;
	err = make_shared(master);
	if (err)
		return err;
	list_add_tail(&mnt->mnt_slave, &master->mnt_slave_list);
	mnt->mnt_master = master;
	return 0;
}

/* As in clone_mnt(), peers must be neighbours in the list of the slaves of their master. */
static int make_peer(struct mount *mnt, struct mount *leader)
{
	int err;

	lockdep_assert_held_write(ksu_namespace_sem());

	if (!can_receive_from(mnt, leader) || IS_MNT_SHARED(mnt))
		return -EINVAL;
	err = make_shared(leader);
	if (err)
		return err;
	write_seqlock(&mount_lock);
	mnt->mnt_group_id = leader->mnt_group_id;
	set_mnt_shared(mnt);
	list_add(&mnt->mnt_share, &leader->mnt_share);
	if (IS_MNT_SLAVE(leader))
		list_add(&mnt->mnt_slave, &leader->mnt_slave);
	mnt->mnt_master = leader->mnt_master;
	write_sequnlock(&mount_lock);
	return 0;
}

/* By now every kept namespace is complete, and the initial one has its mounts back. */
static int group_link(struct ksu_restore *r, struct ksu_object *obj)
{
	struct mount *leader, *master;
	int err = 0;

	ksu_namespace_lock();
	leader = group_leader(r, obj);
	master = find_master(r, ksu_rec(obj, peer_group)->master);
	if (leader && master && (r->whole_system || !ksu_in_init_mnt_ns(&leader->mnt)))
		err = make_slave(leader, master);
	if (leader && !err)
		err = make_shared(leader);
	ksu_namespace_unlock();
	return err;
}

static const struct ksu_kind group_kind = {
	.validate	= group_validate,
	.link		= group_link,
	.is_common	= ksu_always_common,
};

ksu_register_kind(peer_group, group_kind);

static int ns_mount_link(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_ns_mount_rec *rec = ksu_rec(obj, ns_mount);
	struct mount *mnt, *other;
	int err = 0;

	ksu_namespace_lock();
	mnt = attached_mount(obj);
	other = find_master(r, rec->group);
	/*
	 * The superblocks can differ if only user space can mount this file system, and
	 * the new boot has created two instances where there was one.
	 */
	if (mnt && other && mnt != other && mnt->mnt.mnt_sb == other->mnt.mnt_sb)
		err = rec->slave ? make_slave(mnt, other) : make_peer(mnt, other);
	ksu_namespace_unlock();
	return err;
}

static const struct ksu_kind ns_mount_kind = {
	.link		= ns_mount_link,
	.is_common	= ksu_always_common,
};

ksu_register_kind(ns_mount, ns_mount_kind);
