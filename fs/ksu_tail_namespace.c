// SPDX-License-Identifier: GPL-2.0
/*
 * Lets KSU list and change the mounts of a namespace. Implements <ksu/kinds/mount_tail.h>.
 *
 * From namespace.c this needs namespace_sem, sysctl_mount_max, and the static
 * functions that lock, clone, attach, detach and list mounts, allocate and touch a
 * namespace, and number a peer group.
 */

#include <ksu/compat/mount.h>
#include <ksu/kinds/mount_tail.h>
#include <ksu/kinds/without_limit.h>

struct rw_semaphore *ksu_namespace_sem(void)
{
	return &namespace_sem;
}

void ksu_namespace_lock(void)
{
	namespace_lock();
}

void ksu_namespace_unlock(void)
{
	namespace_unlock();
}

struct mnt_namespace *ksu_alloc_mnt_ns(struct user_namespace *owner)
{
	return alloc_mnt_ns(owner, false);
}

struct mnt_namespace *ksu_alloc_anon_mnt_ns(struct user_namespace *owner)
{
	return alloc_mnt_ns(owner, true);
}

void ksu_mnt_ns_add_root(struct mnt_namespace *ns, struct mount *root)
{
	lockdep_assert_held_write(&namespace_sem);
	ksu_mnt_ns_set_root(ns, root);
	if (!is_anon_ns(ns))
		mnt_ns_tree_add(ns);
}

void ksu_mnt_ns_clear(struct mnt_namespace *ns)
{
	struct list_head *children = &ns->root->mnt_mounts;

	lockdep_assert_held_write(&namespace_sem);

	lock_mount_hash();
	while (!list_empty(children))
		umount_tree(list_first_entry(children, struct mount, mnt_child), UMOUNT_CONNECTED);
	unlock_mount_hash();
}

void ksu_mnt_ns_notify(struct mnt_namespace *ns)
{
	lock_mount_hash();
	touch_mnt_namespace(ns);
	unlock_mount_hash();
}

struct mount *ksu_mnt_ns_next(struct mnt_namespace *ns, struct mount *prev)
{
	lockdep_assert_held(&namespace_sem);
	return ksu_next_listed(ns, prev);
}

struct mount *ksu_next_below(struct mount *prev, struct mount *top)
{
	lockdep_assert_held(&namespace_sem);
	return next_mnt(prev, top);
}

void ksu_mnt_ns_move_last(struct mount *mnt)
{
	lockdep_assert_held_write(&namespace_sem);
	ksu_list_last(mnt);
}

int ksu_invent_group_id(struct mount *mnt)
{
	lockdep_assert_held_write(&namespace_sem);
	return invent_group_ids(mnt, false);
}

struct mount *ksu_clone_mount(const struct path *root, unsigned int mnt_flags)
{
	struct mount *mnt;

	lockdep_assert_held_write(&namespace_sem);

	if (root->mnt->mnt_sb->s_flags & SB_NOUSER)
		return ERR_PTR(-EINVAL);
	mnt = clone_mnt(real_mount(root->mnt), root->dentry, CL_PRIVATE);
	if (!IS_ERR(mnt))
		mnt->mnt.mnt_flags = mnt_flags;
	return mnt;
}

int ksu_attach_mount(struct mount *mnt, struct mount *parent, struct dentry *dentry)
{
	struct mountpoint *mp;
	int err;

	lockdep_assert_held_write(&d_inode(dentry)->i_rwsem);
	lockdep_assert_held_write(&namespace_sem);

	if (cant_mount(dentry) || !is_mounted(&parent->mnt))
		return -ENOENT;
	mp = get_mountpoint(dentry);
	if (IS_ERR(mp))
		return PTR_ERR(mp);

	lock_mount_hash();
	err = __lookup_mnt(&parent->mnt, dentry) ? -EBUSY :
	      ksu_without_limit(sysctl_mount_max, INT_MAX, count_mounts(parent->mnt_ns, mnt));
	if (!err) {
		mntget(&mnt->mnt);
		mnt_set_mountpoint(parent, mp, mnt);
		commit_tree(mnt);
	}
	put_mountpoint(mp);
	unlock_mount_hash();
	return err;
}

void ksu_detach_mount(struct mount *mnt)
{
	lockdep_assert_held_write(&namespace_sem);

	lock_mount_hash();
	umount_tree(mnt, 0);
	unlock_mount_hash();
}

void ksu_mount_set_root(struct mount *mnt, struct dentry *root)
{
	lockdep_assert_held_write(&namespace_sem);

	dget(root);
	lock_mount_hash();
	if (!mnt_has_parent(mnt))
		mnt->mnt_mountpoint = root;
	swap(mnt->mnt.mnt_root, root);
	unlock_mount_hash();
	dput(root);
}

int ksu_bind_mount(const struct path *root, const struct path *where, unsigned int mnt_flags)
{
	struct path point = *where;
	struct mountpoint *mp;
	struct mount *mnt;
	int err;

	path_get(&point);
	mp = lock_mount(&point);
	err = PTR_ERR_OR_ZERO(mp);
	if (err)
		goto put;
	/* lock_mount() has moved @point if user space has mounted something there first. */
	if (!path_equal(&point, where))
		goto unlock;
	if (real_mount(point.mnt)->mnt_ns != init_nsproxy.mnt_ns) {
		err = -EINVAL;
		goto unlock;
	}
	mnt = ksu_clone_mount(root, mnt_flags);
	err = PTR_ERR_OR_ZERO(mnt);
	if (err)
		goto unlock;
	err = graft_tree(mnt, real_mount(point.mnt), mp);
	if (err)
		mntput(&mnt->mnt);
unlock:
	unlock_mount(mp);
put:
	path_put(&point);
	return err;
}
