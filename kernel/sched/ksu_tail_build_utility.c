// SPDX-License-Identifier: GPL-2.0
/*
 * Restores autogroups, by which the scheduler gives each session a fair share. This
 * needs the static functions of autogroup.c, which the host includes.
 */

#include <ksu/kinds/task_parts.h>

#ifdef CONFIG_SCHED_AUTOGROUP

void ksu_autogroup_check(struct ksu_save *s, struct task_struct *task)
{
	struct autogroup *group = autogroup_task_get(task);

	if (READ_ONCE(group->nice))
		ksu_refuse(s, "an autogroup with a nice value cannot be carried");
	autogroup_kref_put(group);
}

/*
 * Moves @leader to the autogroup of @session, or to a new one if the session has no
 * member yet. The caller must not have added @leader to @session yet.
 */
void ksu_autogroup_join(struct task_struct *leader, struct pid *session)
{
	struct task_struct *member = get_pid_task(session, PIDTYPE_SID);
	struct autogroup *group;

	if (!member) {
		sched_autogroup_create_attach(leader);
		return;
	}
	group = autogroup_task_get(member);
	autogroup_move_group(leader, group);
	autogroup_kref_put(group);
	put_task_struct(member);
}

#endif
