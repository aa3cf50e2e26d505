// SPDX-License-Identifier: GPL-2.0
/* What the running kernel says of itself and of the image. A failure is -1, with errno set. */
#include <string.h>
#include <unistd.h>

#include "lib/syscalls.h"

int ksu_state(struct ksu_state_info *info)
{
	memset(info, 0, sizeof(*info));
	return syscall(KSU_NR_is_state_present, info, sizeof(*info), 0);
}

/* Whether it has the first version of the interface, which cannot carry the whole system. */
bool ksu_is_too_old(void)
{
	return syscall(KSU_NR_is_state_present, NULL, 0, KSU_STATE_ABI_VERSION) == 1;
}

/* NULL if the kernel has none, or does not tell. */
char *ksu_kernel_id(void)
{
	static const __u8 none[KSU_ID_LEN];
	struct ksu_state_info info;
	char *id = NULL;

	if (ksu_state(&info) < 0 || !memcmp(info.kernel_id, none, KSU_ID_LEN))
		return NULL;
	for (int i = 0; i < KSU_ID_LEN; i++) {
		bool dash = i == 4 || i == 6 || i == 8 || i == 10;

		append(&id, "%s%02x", dash ? "-" : "", info.kernel_id[i]);
	}
	return id;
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

int ksu_load(void)
{
	return syscall(KSU_NR_load_saved_state, NULL, 0, 0);
}

/* Does not return if there is a fallback. */
int ksu_fail_load(const char *reason)
{
	struct ksu_load_attr attr = {};

	snprintf(attr.reason, sizeof(attr.reason), "%s", reason);
	return syscall(KSU_NR_load_saved_state, &attr, sizeof(attr), KSU_LOAD_FAIL);
}
