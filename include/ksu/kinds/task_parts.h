/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The functions that save and restore the parts of a task. tree.c sets their order.
 *
 * A function with "install" in its name runs in the restored task. Its @obj is the
 * task's record, except that ksu_seccomp_install() takes the seccomp record.
 */
#ifndef _KSU_KINDS_TASK_PARTS_H
#define _KSU_KINDS_TASK_PARTS_H

#include <linux/sched/signal.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/task.h>
#include <ksu/schema/task.h>

struct cgroup;
struct cred;
struct path;
struct user_namespace;
struct uts_namespace;

/*
 * Returns the restored task that @obj is a child of. If @obj is the child of a
 * process, it returns a live thread of that process, or the leader of a zombie.
 */
static inline struct task_struct *ksu_owner(const struct ksu_object *obj)
{
	return obj->parent->live;
}

/* The caller must make sure that @task cannot exit or exec while it uses the result. */
static inline struct sighand_struct *ksu_sighand(const struct task_struct *task)
{
	return unrcu_pointer(task->sighand);
}

/* Returns whether the task record @obj is the main thread of PID 1. */
static inline bool ksu_is_init(const struct ksu_object *obj)
{
	return ksu_first_child(obj->parent, init) && obj == ksu_first_child(obj->parent, task);
}

/* init.c */
bool ksu_init_is_replaceable(void);
int ksu_init_reset(struct ksu_restore *r, struct ksu_object *obj);
void ksu_reboot_if_init(struct ksu_object *lost);

/* puppet.c */
int ksu_puppet_spawn(struct ksu_restore *r, struct ksu_object *obj);
void ksu_puppet_wait_asleep(struct task_struct *task);
void ksu_puppet_exit(struct ksu_restore *r, struct ksu_object *obj, int status);
void ksu_puppet_release(struct ksu_restore *r, struct ksu_object *obj);

/* process.c */
void ksu_process_save(struct ksu_save *s, struct task_struct *leader, struct task_struct *live);
void ksu_process_reparent(struct task_struct *leader, struct task_struct *parent, bool has_execed);
int ksu_process_place(struct ksu_restore *r, struct ksu_object *obj);
int ksu_process_set_exit_signal(struct ksu_restore *r, struct ksu_object *obj);

/* task.c */
void ksu_task_save(struct ksu_save *s, struct task_struct *task);
int ksu_task_restore_identity(struct ksu_restore *r, struct ksu_object *obj);
int ksu_task_install_resources(struct ksu_restore *r, struct ksu_object *obj);

int ksu_attributes_install(struct ksu_restore *r, struct ksu_object *obj);

ksu_id_t ksu_cgroup_save(struct ksu_save *s, struct task_struct *task);
int ksu_cgroup_join(struct ksu_restore *r, ksu_id_t id, struct task_struct *task);
const struct path *ksu_cgroup_path(const struct ksu_object *obj);
void ksu_cgroup_xattrs_save(struct ksu_save *s, const struct path *dir, ksu_id_t id);

int ksu_cred_install(struct ksu_restore *r, struct ksu_object *obj);

bool ksu_in_initial_namespaces(void);
int ksu_namespaces_install(struct ksu_restore *r, struct ksu_object *obj);

int ksu_registers_restore(struct ksu_restore *r, struct ksu_object *obj);

void ksu_scheduling_save(struct ksu_save *s, struct task_struct *task, ksu_id_t id);
int ksu_scheduling_install(struct ksu_restore *r, struct ksu_object *obj);

void ksu_signals_reset(struct task_struct *task);
int ksu_signals_restore_process(struct ksu_restore *r, struct ksu_object *obj);
int ksu_signals_install(struct ksu_restore *r, struct ksu_object *obj);

void ksu_usage_save_task(struct ksu_save *s, struct task_struct *task, ksu_id_t id);
void ksu_usage_save_process(struct ksu_save *s, struct task_struct *leader, ksu_id_t id);
int ksu_usage_restore_task(struct ksu_restore *r, struct ksu_object *obj);
int ksu_usage_restore_process(struct ksu_restore *r, struct ksu_object *obj);

/* These exist only if the kernel has the feature, so the caller must test IS_ENABLED(). */
void ksu_autogroup_check(struct ksu_save *s, struct task_struct *task);
void ksu_autogroup_join(struct task_struct *leader, struct pid *session);
void ksu_device_filters_save(struct ksu_save *s, struct cgroup *cgroup, const struct path *dir,
			     ksu_id_t id);
ksu_id_t __ksu_user_ns_save(struct ksu_save *s, struct user_namespace *ns);
ksu_id_t ksu_uts_ns_save(struct ksu_save *s, struct uts_namespace *ns);
void ksu_user_keyrings_save(struct ksu_save *s, struct user_namespace *ns);
void ksu_keyrings_save(struct ksu_save *s, const struct cred *cred, ksu_id_t id);
int ksu_keyrings_restore(struct ksu_restore *r, struct ksu_object *obj, struct cred *cred);
int ksu_seccomp_install(struct ksu_restore *r, struct ksu_object *obj);

#endif /* _KSU_KINDS_TASK_PARTS_H */
