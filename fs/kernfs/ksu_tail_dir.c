// SPDX-License-Identifier: GPL-2.0
/*
 * Lets the restore choose the id of a kernfs node. From dir.c this needs kernfs_idr_lock.
 *
 * The low half of an id is its index in the IDR of the hierarchy. A reserved index is a
 * NULL entry there, which a lookup by id treats as unused.
 */

#include <ksu/kinds/kernfs_tail.h>

static u64 ksu_kernfs_cursor(const struct kernfs_root *root)
{
	lockdep_assert_held(&kernfs_idr_lock);

	return (u64)root->id_highbits << 32 | root->last_id_lowbits;
}

u64 ksu_kernfs_last_id(struct kernfs_root *root)
{
	u64 last;

	spin_lock(&kernfs_idr_lock);
	last = ksu_kernfs_cursor(root);
	spin_unlock(&kernfs_idr_lock);
	return last;
}

void ksu_kernfs_skip_ids(struct kernfs_root *root, u64 last)
{
	spin_lock(&kernfs_idr_lock);
	if (last > ksu_kernfs_cursor(root)) {
		root->id_highbits = upper_32_bits(last);
		root->last_id_lowbits = lower_32_bits(last);
		idr_set_cursor(&root->ino_idr, root->last_id_lowbits + 1);
	}
	spin_unlock(&kernfs_idr_lock);
}

/* Gives @kn the next free id, and leaves its old index reserved. */
static int ksu_kernfs_move_aside(struct kernfs_root *root, struct kernfs_node *kn)
{
	int index;

	lockdep_assert_held(&kernfs_idr_lock);

	index = idr_alloc_cyclic(&root->ino_idr, kn, 1, 0, GFP_ATOMIC);
	if (index < 0)
		return index;
	idr_replace(&root->ino_idr, NULL, lower_32_bits(kn->id));
	root->id_highbits += index < root->last_id_lowbits;
	root->last_id_lowbits = index;
	kn->id = ksu_kernfs_cursor(root);
	return 0;
}

int ksu_kernfs_reserve_id(struct kernfs_root *root, u64 id)
{
	u32 index = lower_32_bits(id);
	struct kernfs_node *kn;
	int err;

	idr_preload(GFP_KERNEL);
	spin_lock(&kernfs_idr_lock);
	kn = idr_find(&root->ino_idr, index);
	if (!kn)
		err = idr_alloc_u32(&root->ino_idr, NULL, &index, index, GFP_ATOMIC);
	else if (kernfs_type(kn) == KERNFS_FILE)
		err = ksu_kernfs_move_aside(root, kn);
	else
		err = -EBUSY;
	spin_unlock(&kernfs_idr_lock);
	idr_preload_end();
	return err;
}

void ksu_kernfs_release_id(struct kernfs_root *root, u64 id)
{
	spin_lock(&kernfs_idr_lock);
	if (!idr_find(&root->ino_idr, lower_32_bits(id)))
		idr_remove(&root->ino_idr, lower_32_bits(id));
	spin_unlock(&kernfs_idr_lock);
}

int ksu_kernfs_set_id(struct kernfs_node *kn, u64 id)
{
	struct idr *ids = &kernfs_root(kn)->ino_idr;
	int err = -EBUSY;

	spin_lock(&kernfs_idr_lock);
	if (!idr_find(ids, lower_32_bits(id)) && !IS_ERR(idr_replace(ids, kn, lower_32_bits(id)))) {
		idr_remove(ids, lower_32_bits(kn->id));
		kn->id = id;
		err = 0;
	}
	spin_unlock(&kernfs_idr_lock);
	return err;
}
