/* SPDX-License-Identifier: GPL-2.0 */
/* Cgroup namespaces, for the kinds whose objects are in one. */
#ifndef _KSU_KINDS_CGROUP_NS_H
#define _KSU_KINDS_CGROUP_NS_H

#include <ksu/engine/kind.h>

struct cgroup;
struct cgroup_namespace;

/*
 * Saves @ns, and notes in a child of the record @id that its object is in there. It does
 * nothing for the initial namespace. Only the whole system is saved with any other.
 */
void ksu_cgroup_ns_save_for(struct ksu_save *s, struct cgroup_namespace *ns, ksu_id_t id);
/* Replaces the reference in @slot with one to the namespace of @obj, unless that is the initial. */
int ksu_cgroup_ns_assign(struct ksu_restore *r, const struct ksu_object *obj,
			 struct cgroup_namespace **slot);
/* Moves the current task to the namespace of the task @obj. */
int ksu_cgroup_ns_install(struct ksu_restore *r, const struct ksu_object *obj);

/* kernel/cgroup/ksu_tail_cgroup.c */
int ksu_cgroup_ns_set_root(struct cgroup_namespace *ns, struct cgroup *root);

#endif /* _KSU_KINDS_CGROUP_NS_H */
