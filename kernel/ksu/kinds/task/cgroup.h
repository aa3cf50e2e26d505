/* SPDX-License-Identifier: GPL-2.0 */
/* What the files that save and restore cgroups share with each other. */
#ifndef _KSU_TASK_CGROUP_H
#define _KSU_TASK_CGROUP_H

#include <ksu/kinds/task_parts.h>

struct dentry;

/* cgroup.c */
bool ksu_cgroup_is_setting(const char *file);
int ksu_cgroup_read(const struct path *dir, const char *name, char *text);

/* cgroup_freeze.c */
void ksu_cgroup_freeze_save(struct ksu_save *s, struct cgroup *cgroup, ksu_id_t id);

/* cgroup_system.c */
struct cgroup *ksu_cgroup_get(struct ksu_restore *r, ksu_id_t id);
void ksu_cgroup_save_rest(struct ksu_save *s, struct cgroup *cgroup, const struct path *dir,
			  ksu_id_t id, char *text);
int ksu_cgroup_restore_id(const struct ksu_object *obj, struct dentry *parent);

/* cgroup_memory.c, which exists only with CONFIG_MEMCG */
void ksu_memory_events_save(struct ksu_save *s, struct dentry *dir, ksu_id_t id);

#endif /* _KSU_TASK_CGROUP_H */
