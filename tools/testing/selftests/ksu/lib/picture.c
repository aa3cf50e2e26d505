// SPDX-License-Identifier: GPL-2.0
/* Where a pause has found a tree, as its image tells. */
#include <byteswap.h>
#include <stddef.h>
#include <sys/user.h>

#include "harness.h"

/* The general registers are the regset NT_PRSTATUS. */
#define REGISTERS "    note: 1\n    data: "

char *ksu_pause_and_show(pid_t pid)
{
	struct ksu_save_attr attr = { .pids = (uintptr_t)&pid, .nr_pids = 1 };
	long blockers;

	attr.dump_fd = ASSERT_OK(open("image", O_CREAT | O_TRUNC | O_WRONLY | O_CLOEXEC, 0600));
	blockers = ASSERT_OK(enable_save_state(&attr, sizeof(attr), KSU_SAVE_CHECK | KSU_SAVE_DUMP));
	close(attr.dump_fd);
	if (blockers) {
		/* This one names them, if they are still there. */
		ksu_pause(pid);
		FAIL("a pause met %ld blockers", blockers);
	}
	ASSERT_EQ(system("exec ksu-image --data image >image.txt"), 0);
	return ksu_read_file("image.txt");
}

int ksu_count_records(const char *image, const char *type)
{
	char *head = ksu_format("\n%s #", type);
	int count = 0;

	for (const char *at = image; (at = strstr(at, head)); at++)
		count++;
	free(head);
	return count;
}

long ksu_paused_in(const char *image)
{
	const char *registers = strstr(image, REGISTERS);
	unsigned long nr;

	ASSERT_TRUE(registers);
	registers += strlen(REGISTERS) + 2 * offsetof(struct user_regs_struct, orig_rax);
	ASSERT_EQ(sscanf(registers, "%16lx", &nr), 1);
	return bswap_64(nr);
}
