/* SPDX-License-Identifier: GPL-2.0 */
/* Pid namespaces, for the kinds whose objects refer to one. */
#ifndef _KSU_KINDS_PID_NS_H
#define _KSU_KINDS_PID_NS_H

#include <linux/pid_namespace.h>
#include <ksu/engine/restore.h>
#include <ksu/schema/pid.h>

/* These two exist only with CONFIG_PID_NS. */
ksu_id_t __ksu_pid_ns_save(struct ksu_save *s, struct pid_namespace *ns);
struct pid_namespace *ksu_create_pid_ns(struct user_namespace *owner, struct pid_namespace *parent);

/* Saves @ns and returns its id, or 0 for the initial namespace. */
static inline ksu_id_t ksu_pid_ns_save(struct ksu_save *s, struct pid_namespace *ns)
{
	return IS_ENABLED(CONFIG_PID_NS) && ns != &init_pid_ns ? __ksu_pid_ns_save(s, ns) : 0;
}

/*
 * Returns the namespace @id, or the initial one for 0, or an ERR_PTR(). It works before any
 * task exists. The caller must take its own reference.
 */
static inline struct pid_namespace *ksu_pid_ns_get(struct ksu_restore *r, ksu_id_t id)
{
	if (!id)
		return &init_pid_ns;
	return ksu_restore_get(r, id) ?: ERR_PTR(-EOPNOTSUPP);
}

/*
 * Returns a pid of @ns that has no task, or NULL. Its numbers are 0, and no lookup finds it.
 * Its pidfds get the inode number @ino, or a new one if that is 0.
 */
struct pid *ksu_pid_new(struct pid_namespace *ns, u64 ino);
/*
 * Allocates the numbers of such a @pid. It takes the outermost over from @reserved, a pid of
 * the initial namespace that has never had a task, and which thereby counts as freed.
 */
int ksu_pid_take_over(struct pid *pid, struct pid *reserved);

#endif /* _KSU_KINDS_PID_NS_H */
