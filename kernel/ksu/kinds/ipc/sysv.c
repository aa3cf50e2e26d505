// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the ids, keys and permissions of System V objects.
 *
 * The kernel cannot tell which process remembers which id, so every semaphore set
 * and message queue is carried. Those of the initial namespace are created before the
 * first process of the new boot runs, while their ids and keys are still free.
 */

#include <linux/ipc.h>
#include <linux/rhashtable.h>
#include <linux/user_namespace.h>
#include <ksu/kinds/ipc.h>

#include "../../../../ipc/util.h"

void ksu_ipc_save_perm(struct ksu_save *s, const struct kern_ipc_perm *perm, ksu_id_t id)
{
	struct ksu_ipc_perm_rec rec = {
		.id = perm->id,
		.key = perm->key,
		.uid = from_kuid(&init_user_ns, perm->uid),
		.gid = from_kgid(&init_user_ns, perm->gid),
		.cuid = from_kuid(&init_user_ns, perm->cuid),
		.cgid = from_kgid(&init_user_ns, perm->cgid),
		.mode = perm->mode & 0777,
	};

	ksu_emit(s, ipc_perm, 0, id, &rec);
}

void ksu_ipc_restore_perm(struct kern_ipc_perm *perm, const struct ksu_ipc_perm_rec *rec)
{
	perm->uid = make_kuid(&init_user_ns, rec->uid);
	perm->gid = make_kgid(&init_user_ns, rec->gid);
	perm->cuid = make_kuid(&init_user_ns, rec->cuid);
	perm->cgid = make_kgid(&init_user_ns, rec->cgid);
	perm->mode = rec->mode;
}

void ksu_ipc_save_all(struct ksu_save *s, struct ipc_namespace *ns, struct ipc_ids *ids,
		      ksu_id_t (*save)(struct ksu_save *s, struct kern_ipc_perm *perm))
{
	struct kern_ipc_perm *perm;
	int idx;

	guard(rwsem_read)(&ids->rwsem);
	idr_for_each_entry(&ids->ipcs_idr, perm, idx) {
		ksu_id_t id = save(s, perm);

		ksu_ipc_save_perm(s, perm, id);
		ksu_ipc_ns_save_for(s, ns, id);
		cond_resched();
	}
}

struct kern_ipc_perm *ksu_ipc_make(struct ipc_namespace *ns, struct ipc_ids *ids,
				   const struct ksu_object *obj,
				   int (*new)(struct ipc_namespace *ns, key_t key,
					      const struct ksu_object *obj))
{
	const struct ksu_ipc_perm_rec *rec = ksu_ipc_perm(obj);
	struct kern_ipc_perm *perm;
	int id;

	guard(rwsem_write)(&ids->rwsem);
	if (idr_find(&ids->ipcs_idr, ipcid_to_idx(rec->id)) ||
	    rhashtable_lookup_fast(&ids->key_ht, &rec->key, ids->key_ht.p))
		return NULL;

	ids->next_id = rec->id;
	id = new(ns, rec->key, obj);
	ids->next_id = -1;
	if (id != rec->id)
		return NULL;

	perm = idr_find(&ids->ipcs_idr, ipcid_to_idx(id));
	ksu_ipc_restore_perm(perm, rec);
	refcount_inc(&perm->refcount);
	return perm;
}
