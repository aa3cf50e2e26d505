// SPDX-License-Identifier: GPL-2.0
/* Who may use KSU, and how callers take turns. */

#include <linux/capability.h>
#include <linux/pid_namespace.h>
#include <ksu/engine/access.h>

DEFINE_MUTEX(ksu_lock);

bool ksu_is_privileged(void)
{
	return task_active_pid_ns(current) == &init_pid_ns && capable(CAP_SYS_BOOT) &&
	       capable(CAP_SYS_ADMIN);
}
