// SPDX-License-Identifier: GPL-2.0
/*
 * Fails an update on request, through fail_ksu/ in debugfs. Each phase that the
 * old kernel completes uses up one unit of "space". With "reset", the failure is
 * as sudden as a power cut.
 */

#include <linux/debugfs.h>
#include <linux/fault-inject.h>
#include <linux/reboot.h>
#include <linux/sched.h>

#include "fault.h"

static DECLARE_FAULT_ATTR(fail_ksu);
static bool reset;

bool __ksu_should_fail(void)
{
	/* A countdown in fail-nth would override this, and let the update jump. */
	unsigned int nth = xchg(&current->fail_nth, 0);
	bool fail = should_fail(&fail_ksu, 1);

	WRITE_ONCE(current->fail_nth, nth);
	if (fail && reset)
		emergency_restart();
	return fail;
}

static int __init fail_ksu_init(void)
{
	struct dentry *dir = fault_create_debugfs_attr("fail_ksu", NULL, &fail_ksu);

	debugfs_create_bool("reset", 0600, dir, &reset);
	return PTR_ERR_OR_ZERO(dir);
}
late_initcall(fail_ksu_init);
