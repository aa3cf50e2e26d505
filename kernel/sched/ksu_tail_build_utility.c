// SPDX-License-Identifier: GPL-2.0
/*
 * The scheduler gives each session a group of its own, and so a fair share.
 * Compiled as part of kernel/sched/build_utility.c, which holds autogroup.c.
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

/* Before @leader enters @session. */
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
