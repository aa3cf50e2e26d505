// SPDX-License-Identifier: GPL-2.0
/*
 * Gives namespaces and kept files in /proc their old inode numbers, which come from one
 * pool.
 *
 * From generic.c this needs proc_inum_ida and PROC_DYNAMIC_FIRST.
 */

#include <linux/ns_common.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/number.h>
#include <ksu/schema/sandbox.h>

static int ksu_proc_take_ino(u64 ino)
{
	unsigned int index = ino - PROC_DYNAMIC_FIRST;

	if (ino < PROC_DYNAMIC_FIRST || ino > UINT_MAX)
		return -ERANGE;
	return min(ida_alloc_range(&proc_inum_ida, index, index, GFP_KERNEL), 0);
}

/* The entry of /proc that gets the number frees it, should it ever be removed. */
int ksu_proc_reserve_ino(u64 ino)
{
	return ksu_proc_take_ino(ino) == -ENOMEM ? -ENOMEM : 0;
}

/*
 * A file without a proc_dir_entry, such as those in /proc/PID, keeps the number only as
 * long as its inode stays in memory.
 */
void ksu_proc_set_ino(struct inode *inode, u64 ino)
{
	if (PDE(inode) && ino >= PROC_DYNAMIC_FIRST && ino <= UINT_MAX)
		PDE(inode)->low_ino = ino;
	ksu_set_ino(inode, ino);
}

void ksu_ns_number_save(struct ksu_save *s, const struct ns_common *ns, ksu_id_t id)
{
	ksu_emit(s, ns_number, 0, id, &(struct ksu_ns_number_rec){ .ino = ns->inum });
}

/* The live object is not NULL as long as the number is reserved and no namespace has it. */
static int ksu_ns_number_reserve(struct ksu_restore *r, struct ksu_object *obj)
{
	int err = ksu_proc_take_ino(ksu_rec(obj, ns_number)->ino);

	obj->live = err ? NULL : obj;
	return err == -ENOMEM ? err : 0;
}

void ksu_ns_number_restore(const struct ksu_object *obj, struct ns_common *ns)
{
	struct ksu_object *number = ksu_first_child(obj, ns_number);

	if (!number || !number->live)
		return;
	proc_free_inum(ns->inum);
	ns->inum = ksu_rec(number, ns_number)->ino;
	number->live = NULL;
}

static void ksu_ns_number_put(struct ksu_restore *r, struct ksu_object *obj)
{
	if (obj->live)
		proc_free_inum(ksu_rec(obj, ns_number)->ino);
}

static const struct ksu_kind ksu_ns_number_kind = {
	.reserve	= ksu_ns_number_reserve,
	.put		= ksu_ns_number_put,
};

ksu_register_kind(ns_number, ksu_ns_number_kind);
