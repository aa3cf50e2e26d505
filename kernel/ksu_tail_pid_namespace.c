// SPDX-License-Identifier: GPL-2.0
/*
 * Creates a pid namespace below any other. This needs the static create_pid_namespace(),
 * because copy_pid_ns() insists that the parent is the caller's own.
 */

#include <ksu/kinds/pid_ns.h>

struct pid_namespace *ksu_create_pid_ns(struct user_namespace *owner, struct pid_namespace *parent)
{
	return create_pid_namespace(owner, parent);
}
