// SPDX-License-Identifier: GPL-2.0
#include "calls.h"

#define MAX_BLOCKERS 256

void pause_tree(pid_t pid)
{
	static struct ksu_blocker blockers[MAX_BLOCKERS];
	long count = ASSERT_OK(ksu_check(&pid, 1, blockers, MAX_BLOCKERS));

	for (long i = 0; i < count && i < MAX_BLOCKERS; i++) {
		if (strstr(blockers[i].reason, "resumed"))
			FAIL("pid %d: %s", blockers[i].pid, blockers[i].reason);
	}
}

void pause_in(pid_t child, long nr, int times)
{
	ksu_wait_blocked(child, nr);
	while (times--) {
		pause_tree(child);
		ksu_wait_blocked(child, nr);
	}
}
