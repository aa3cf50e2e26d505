// SPDX-License-Identifier: GPL-2.0
/* What the core tests share. */
#include "core.h"

void open_blocker(void)
{
	int fd = ASSERT_OK(syscall(SYS_userfaultfd, 0));

	ASSERT_OK(dup2(fd, BLOCKING_FD));
	close(fd);
}

pid_t blocked_child(void)
{
	return IDLE_CHILD(open_blocker());
}

long save_one(pid_t pid, __u32 flags)
{
	struct ksu_save_attr attr = { .pids = (uintptr_t)&pid, .nr_pids = !!pid };

	return enable_save_state(&attr, sizeof(attr), flags);
}
