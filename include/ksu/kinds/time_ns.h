/* SPDX-License-Identifier: GPL-2.0 */
/* Time namespaces, for the kinds whose objects refer to one. */
#ifndef _KSU_KINDS_TIME_NS_H
#define _KSU_KINDS_TIME_NS_H

#include <linux/nsproxy.h>
#include <linux/time_namespace.h>
#include <ksu/engine/restore.h>
#include <ksu/schema/time_ns.h>

/* These two exist only with CONFIG_TIME_NS. */
ksu_id_t __ksu_time_ns_save(struct ksu_save *s, struct time_namespace *ns);
/* Moves the current task to the namespaces of the task @obj. */
int ksu_time_ns_install(struct ksu_restore *r, const struct ksu_object *obj);

/* Saves @ns and returns its id, or 0 for the initial namespace. */
static inline ksu_id_t ksu_time_ns_save(struct ksu_save *s, struct time_namespace *ns)
{
	if (!IS_ENABLED(CONFIG_TIME_NS) || ns == init_nsproxy.time_ns)
		return 0;
	return __ksu_time_ns_save(s, ns);
}

/*
 * Returns the namespace @id, or the initial one for 0, or an ERR_PTR(). The caller must take
 * its own reference.
 */
static inline struct time_namespace *ksu_time_ns_get(struct ksu_restore *r, ksu_id_t id)
{
	struct time_namespace *ns = id ? ksu_restore_get(r, id) : init_nsproxy.time_ns;

	return ns ?: ERR_PTR(-EOPNOTSUPP);
}

#endif /* _KSU_KINDS_TIME_NS_H */
