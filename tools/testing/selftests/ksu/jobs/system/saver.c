// SPDX-License-Identifier: GPL-2.0
/*
 * saver check|update|fall-back FILE|lost|refused-load
 *
 * The one process that is not kept. It prints the blockers, and exits with 3 if there are any.
 * With fall-back, the new kernel's init deletes FILE, and the running kernel is the fallback.
 * Afterwards, lost lists the processes that the fallback has lost.
 */
#include <sys/utsname.h>

#include "harness.h"

#define MAX_BLOCKERS	1000
#define EXIT_BLOCKED	3
#define NEW_INIT	"init=/srv/job/new_init"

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

static int update(const char *parameters)
{
	struct ksu_save_attr attr = {};
	long count;

	ksu_load_next(parameters);
	ASSERT_OK(enable_save_state(&attr, sizeof(attr), KSU_SAVE_SYSTEM));
	ASSERT_ERRNO(ksu_reboot(), EBUSY);
	count = ASSERT_OK(ksu_refusal(blockers, MAX_BLOCKERS));
	ASSERT_OK(enable_save_state(&attr, sizeof(attr), KSU_SAVE_UNMARK));
	return print_blockers(count);
}

static int open_boot_file(const char *name)
{
	struct utsname running;

	ASSERT_OK(uname(&running));
	return ASSERT_OK(open(ksu_format("/boot/%s-%s", name, running.release),
			      O_RDONLY | O_CLOEXEC));
}

static int fall_back(const char *file)
{
	struct ksu_save_attr attr = {
		.kernel_fd = open_boot_file("vmlinuz"),
		.initrd_fd = open_boot_file("initrd.img"),
	};
	char *line = ksu_read_file("/proc/cmdline");

	line[strcspn(line, "\n")] = '\0';
	attr.cmdline = (uintptr_t)ksu_format("%s " NEW_INIT, line);
	ASSERT_OK(enable_save_state(&attr, sizeof(attr), KSU_SAVE_FALLBACK));
	return update(ksu_format(NEW_INIT " delete=%s", file));
}

static int print_lost(void)
{
	struct ksu_lost_process lost = {};

	while (ASSERT_OK(is_state_present((void *)&lost, sizeof(lost), KSU_STATE_LOST))) {
		printf("%d: %s\n", lost.pid, lost.reason);
		lost.index++;
	}
	return 0;
}

int main(int argc, char **argv)
{
	if (argc == 3 && !strcmp(argv[1], "fall-back"))
		return fall_back(argv[2]);
	ASSERT_EQ(argc, 2);
	if (!strcmp(argv[1], "check"))
		return check();
	if (!strcmp(argv[1], "update"))
		return update(NEW_INIT);
	if (!strcmp(argv[1], "lost"))
		return print_lost();
	ASSERT_ERRNO(load_saved_state(NULL, 0, 0), EPERM);
	return 0;
}
