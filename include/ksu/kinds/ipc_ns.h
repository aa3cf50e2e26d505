/* SPDX-License-Identifier: GPL-2.0 */
/* IPC namespaces, for the kinds whose objects are in one. */
#ifndef _KSU_KINDS_IPC_NS_H
#define _KSU_KINDS_IPC_NS_H

#include <linux/nsproxy.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/schema/ipc.h>

struct super_block;
struct vfsmount;

/* These two exist only with CONFIG_IPC_NS. */
void __ksu_ipc_ns_save_for(struct ksu_save *s, struct ipc_namespace *ns, ksu_id_t id);
/* Moves the current task to the namespace of the task @obj. */
int ksu_ipc_ns_install(struct ksu_restore *r, const struct ksu_object *obj);

/*
 * Saves @ns, and notes in a child of the record @id that its object is in there. It does
 * nothing for the initial namespace. Only the whole system is saved with any other.
 */
static inline void ksu_ipc_ns_save_for(struct ksu_save *s, struct ipc_namespace *ns, ksu_id_t id)
{
	if (IS_ENABLED(CONFIG_IPC_NS) && ns != init_nsproxy.ipc_ns)
		__ksu_ipc_ns_save_for(s, ns, id);
}

static inline bool ksu_in_init_ipc_ns(const struct ksu_object *obj)
{
	return !ksu_first_child(obj, in_ipc_ns);
}

/*
 * Returns the namespace that @obj is in, or an ERR_PTR(). The restore's reference lasts until
 * every &ksu_kind.put has run.
 */
static inline struct ipc_namespace *ksu_ipc_ns_of(struct ksu_restore *r,
						  const struct ksu_object *obj)
{
	const struct ksu_object *in = ksu_first_child(obj, in_ipc_ns);
	struct ipc_namespace *ns = in ? ksu_restore_get(r, ksu_rec(in, in_ipc_ns)->ns) :
					init_nsproxy.ipc_ns;

	return ns ?: ERR_PTR(-EOPNOTSUPP);
}

/* Each of these saves all the objects of one type in @ns. They need CONFIG_SYSVIPC. */
void ksu_msg_save_ns(struct ksu_save *s, struct ipc_namespace *ns);
void ksu_sem_save_ns(struct ksu_save *s, struct ipc_namespace *ns);
void ksu_shm_save_ns(struct ksu_save *s, struct ipc_namespace *ns);

/* The rest needs CONFIG_POSIX_MQUEUE. */
void ksu_mq_save_ns(struct ksu_save *s, struct ipc_namespace *ns);
/* Does as ksu_ipc_ns_save_for(), with the namespace of the mqueue @sb. False if that has ended. */
bool ksu_mq_save_ns_for(struct ksu_save *s, struct super_block *sb, ksu_id_t id);
/* Returns a detached mqueue of the namespace of the mount @obj, or an ERR_PTR(). */
struct vfsmount *ksu_mq_mount(struct ksu_restore *r, const struct ksu_object *obj);

#endif /* _KSU_KINDS_IPC_NS_H */
