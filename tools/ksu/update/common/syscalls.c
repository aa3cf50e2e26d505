// SPDX-License-Identifier: GPL-2.0
/* The system calls of the new kernel. A failure is -1, with errno set. */
#include <string.h>
#include <unistd.h>

#include "common/update.h"

int ksu_state(struct ksu_state_info *info)
{
	memset(info, 0, sizeof(*info));
	return syscall(KSU_NR_is_state_present, info, sizeof(*info), 0);
}

int ksu_load(void)
{
	return syscall(KSU_NR_load_saved_state, NULL, 0, 0);
}

int ksu_release(void)
{
	return syscall(KSU_NR_load_saved_state, NULL, 0, KSU_LOAD_RELEASE);
}

bool ksu_fell_back(struct ksu_failure *failure)
{
	return syscall(KSU_NR_is_state_present, failure, sizeof(*failure), KSU_STATE_FAILURE) > 0;
}

bool ksu_lost_process(__u32 index, struct ksu_lost_process *lost)
{
	*lost = (struct ksu_lost_process){ .index = index };
	return syscall(KSU_NR_is_state_present, lost, sizeof(*lost), KSU_STATE_LOST) > 0;
}
