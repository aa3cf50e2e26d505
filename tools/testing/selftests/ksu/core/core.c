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

void shell(const char *command)
{
	ksu_join(CHILD(ASSERT_OK(execlp("sh", "sh", "-c", command, NULL))));
}

struct ksu_blocker refused_reboot(void)
{
	struct ksu_blocker blocker;

	ASSERT_ERRNO(ksu_reboot(), EBUSY);
	ASSERT_EQ(ksu_refusal(&blocker, 1), 1);
	ksu_log("refused: %s", blocker.reason);
	return blocker;
}
