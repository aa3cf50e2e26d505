/* SPDX-License-Identifier: GPL-2.0 */
/* What System V objects, and the two kinds of message queue, have in common. */
#ifndef _KSU_KINDS_IPC_H
#define _KSU_KINDS_IPC_H

#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/ipc_ns.h>
#include <ksu/schema/fs.h>

struct ipc_ids;
struct kern_ipc_perm;
struct msg_msg;

/* Emits an ipc_perm record as a child of the record @id. */
void ksu_ipc_save_perm(struct ksu_save *s, const struct kern_ipc_perm *perm, ksu_id_t id);
/* Sets the owners and the mode from @rec. The object must have its id and key already. */
void ksu_ipc_restore_perm(struct kern_ipc_perm *perm, const struct ksu_ipc_perm_rec *rec);

/*
 * Calls @save for every object in @ids of @ns, and adds an ipc_perm and the namespace to the
 * record that it returns. The rwsem of @ids is held meanwhile, so no object is removed.
 */
void ksu_ipc_save_all(struct ksu_save *s, struct ipc_namespace *ns, struct ipc_ids *ids,
		      ksu_id_t (*save)(struct ksu_save *s, struct kern_ipc_perm *perm));

/* Returns the ipc_perm record of @obj. Only a damaged image has none, and then it returns NULL. */
static inline const struct ksu_ipc_perm_rec *ksu_ipc_perm(const struct ksu_object *obj)
{
	const struct ksu_object *perm = ksu_first_child(obj, ipc_perm);

	return perm ? ksu_rec(perm, ipc_perm) : NULL;
}

/*
 * Calls @new to create an object as the system call would, but with the id, the key and
 * the permissions of @obj. Returns the object with a reference, or NULL. This does not
 * lock the object, so it must be called before any process runs in @ns.
 */
struct kern_ipc_perm *ksu_ipc_make(struct ipc_namespace *ns, struct ipc_ids *ids,
				   const struct ksu_object *obj,
				   int (*new)(struct ipc_namespace *ns, key_t key,
					      const struct ksu_object *obj));

/* Makes room so that @count messages, of @bytes in all, can be saved under a spinlock. */
static inline int ksu_messages_reserve(struct ksu_save *s, size_t bytes, size_t count)
{
	return ksu_blob_reserve(s, bytes + count * sizeof(u64));
}

void ksu_message_save(struct ksu_save *s, const struct msg_msg *msg, ksu_id_t queue);
/* Returns a new message with the contents of the ipc_message record @obj, or NULL. */
struct msg_msg *ksu_message_restore(const struct ksu_object *obj);

#endif /* _KSU_KINDS_IPC_H */
