// SPDX-License-Identifier: GPL-2.0
/*
 * saver check|update|refused-load
 *
 * The one process that is not kept. It prints the blockers, and exits with 3 if there are any.
 */
#include "harness.h"

#define MAX_BLOCKERS	1000
#define EXIT_BLOCKED	3

static struct ksu_blocker blockers[MAX_BLOCKERS];

static int print_blockers(long count)
{
	for (long i = 0; i < count && i < MAX_BLOCKERS; i++)
		printf("pid %d (%s), fd %d: %s\n", blockers[i].pid, blockers[i].comm,
		       blockers[i].fd, blockers[i].reason);
	return count ? EXIT_BLOCKED : 0;
}

static int check(void)
{
	struct ksu_save_attr attr = {
		.blockers = (uintptr_t)blockers,
		.nr_blockers = MAX_BLOCKERS,
		.blocker_size = sizeof(*blockers),
	};

	return print_blockers(ASSERT_OK(enable_save_state(&attr, sizeof(attr),
							  KSU_SAVE_SYSTEM | KSU_SAVE_CHECK)));
}

static int update(void)
{
	struct ksu_save_attr attr = {};
	long count;

	ksu_load_next("init=/srv/job/new_init");
	ASSERT_OK(enable_save_state(&attr, sizeof(attr), KSU_SAVE_SYSTEM));
	ASSERT_ERRNO(ksu_reboot(), EBUSY);
	count = ASSERT_OK(ksu_refusal(blockers, MAX_BLOCKERS));
	ASSERT_OK(enable_save_state(&attr, sizeof(attr), KSU_SAVE_UNMARK));
	return print_blockers(count);
}

int main(int argc, char **argv)
{
	ASSERT_EQ(argc, 2);
	if (!strcmp(argv[1], "check"))
		return check();
	if (!strcmp(argv[1], "update"))
		return update();
	ASSERT_ERRNO(load_saved_state(NULL, 0, 0), EPERM);
	return 0;
}
