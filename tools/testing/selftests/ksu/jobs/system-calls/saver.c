// SPDX-License-Identifier: GPL-2.0
/*
 * saver update|fall-back FILE|lost|unmark|refused-load
 * saver pause close|die|reload|hang|attach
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

static int save(__u32 flags)
{
	struct ksu_save_attr attr = {};

	return enable_save_state(&attr, sizeof(attr), flags);
}

/* Returns only if the update is refused. @pause is its descriptor, or -1. */
static int jump(int pause)
{
	long count;

	ASSERT_ERRNO(ksu_reboot(), EBUSY);
	count = ASSERT_OK(ksu_refusal(blockers, MAX_BLOCKERS));
	if (pause >= 0) {
		/* This one would lack the attachment. */
		ASSERT_ERRNO(ksu_reboot(), EBUSY);
		ASSERT_ERRNO(write(pause, "x", 1), ECANCELED);
		ASSERT_OK(close(pause));
	}
	ASSERT_OK(save(KSU_SAVE_UNMARK));
	return print_blockers(count);
}

static int update(const char *parameters)
{
	ksu_load_next(parameters);
	ASSERT_OK(save(KSU_SAVE_SYSTEM));
	return jump(-1);
}

static int pause_and(const char *action)
{
	int pause;

	ksu_load_next(NEW_INIT);
	ASSERT_OK(save(KSU_SAVE_SYSTEM));
	pause = ASSERT_OK(save(KSU_SAVE_PAUSE));
	ASSERT_ERRNO(save(KSU_SAVE_PAUSE), EBUSY);
	ASSERT_ERRNO(save(KSU_SAVE_UNMARK), EBUSY);
	for (int i = 0; i < 10000; i++)
		ASSERT_EQ(write(pause, "attached ", strlen("attached ")), strlen("attached "));

	if (!strcmp(action, "close")) {
		ASSERT_OK(close(pause));
		return ASSERT_OK(save(KSU_SAVE_UNMARK));
	}
	if (!strcmp(action, "die"))
		raise(SIGKILL);
	if (!strcmp(action, "reload"))
		ksu_load_next(NEW_INIT);
	while (!strcmp(action, "hang") && write(pause, "x", 1) == 1)
		sleep(1);
	return jump(pause);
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
	if (argc == 3 && !strcmp(argv[1], "pause"))
		return pause_and(argv[2]);
	ASSERT_EQ(argc, 2);
	if (!strcmp(argv[1], "unmark"))
		return ASSERT_OK(save(KSU_SAVE_UNMARK));
	if (!strcmp(argv[1], "update"))
		return update(NEW_INIT);
	if (!strcmp(argv[1], "lost"))
		return print_lost();
	ASSERT_ERRNO(load_saved_state(NULL, 0, 0), EPERM);
	return 0;
}
