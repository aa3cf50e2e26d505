// SPDX-License-Identifier: GPL-2.0
/* Updates, pauses and refusals, as a case sees them. */
#include "internal.h"

#define BOOT_ID		"/proc/sys/kernel/random/boot_id"
#define UPDATE_POLL_MS	1000

/* Shows that the case still runs, and waits for the runner to end it. */
static __noreturn void survive_refusal(void)
{
	ksu_flag_set(ksu_case_dir, CASE_SPARED);
	ksu_idle();
}

void ksu_update(void)
{
	pid_t pid = getpid(), tid = gettid();
	char *old_boot, *new_boot;
	bool may_be_refused;
	long updates;

	if (ksu_control)
		return;
	old_boot = ksu_read_file(BOOT_ID);
	updates = ASSERT_OK(was_state_restored(0));
	may_be_refused = ksu_flag_test(ksu_case_dir, CASE_NEEDS);
	ksu_flag_set(ksu_case_dir, CASE_READY);
	while (was_state_restored(0) == updates) {
		if (may_be_refused && ksu_flag_test(ksu_case_dir, CASE_REFUSED))
			survive_refusal();
		ksu_sleep_ms(UPDATE_POLL_MS);
	}

	new_boot = ksu_read_file(BOOT_ID);
	ASSERT_NE(strcmp(new_boot, old_boot), 0);
	ASSERT_EQ(getpid(), pid);
	ASSERT_EQ(gettid(), tid);
	ASSERT_EQ(was_state_restored(0), updates + 1);
	free(new_boot);
	free(old_boot);
}

long ksu_check_against(const char *kernel, const char *cmdline, const pid_t *pids, size_t nr_pids,
		       struct ksu_blocker *blockers, size_t max)
{
	struct ksu_save_attr attr = {
		.pids = (uintptr_t)pids,
		.nr_pids = nr_pids,
		.blockers = (uintptr_t)blockers,
		.nr_blockers = max,
		.blocker_size = sizeof(*blockers),
		.initrd_fd = -1,
		.cmdline = (uintptr_t)cmdline,
	};
	long count;

	if (!kernel)
		return enable_save_state(&attr, sizeof(attr), KSU_SAVE_CHECK);

	attr.kernel_fd = ASSERT_OK(open(kernel, O_RDONLY | O_CLOEXEC));
	count = enable_save_state(&attr, sizeof(attr), KSU_SAVE_CHECK | KSU_SAVE_TARGET);
	close(attr.kernel_fd);
	return count;
}

long ksu_check(const pid_t *pids, size_t nr_pids, struct ksu_blocker *blockers, size_t max)
{
	return ksu_check_against(NULL, NULL, pids, nr_pids, blockers, max);
}

char *ksu_describe_blocker(const struct ksu_blocker *blocker)
{
	char what[64];

	switch (blocker->kind) {
	case KSU_BLOCKER_SYSTEM:
		return ksu_format("system: %s", blocker->reason);
	case KSU_BLOCKER_TARGET:
		return ksu_format("target: %s", blocker->reason);
	case KSU_BLOCKER_FD:
		snprintf(what, sizeof(what), "fd %d", blocker->fd);
		break;
	case KSU_BLOCKER_MAPPING:
		snprintf(what, sizeof(what), "mapping %llx-%llx", blocker->start, blocker->end);
		break;
	default:
		snprintf(what, sizeof(what), "thread %d", blocker->tid);
	}
	return ksu_format("pid %d (%s), %s: %s", blocker->pid, blocker->comm, what,
			  blocker->reason);
}

/* Checks one tree and logs its blockers. Returns how many it stored. */
static long check_tree(const char *file, int line, pid_t pid, struct ksu_blocker *blockers)
{
	long count = ksu_check(&pid, 1, blockers, MAX_BLOCKERS);

	if (count < 0)
		ksu_fail(file, line, "cannot check pid %d", pid);
	if (count > MAX_BLOCKERS)
		count = MAX_BLOCKERS;
	for (long i = 0; i < count; i++)
		ksu_log("blocker: %s", ksu_describe_blocker(&blockers[i]));
	return count;
}

void ksu_pause_at(const char *file, int line, pid_t pid)
{
	struct ksu_blocker blockers[MAX_BLOCKERS];

	if (!ksu_control && check_tree(file, line, pid, blockers))
		ksu_fail(file, line, "the tree of pid %d cannot be carried", pid);
}

static bool blocker_matches(const struct ksu_blocker *blocker, pid_t pid,
			    enum ksu_blocker_kind kind, uintptr_t where, const char *text)
{
	if (blocker->kind != kind || !strstr(blocker->reason, text))
		return false;
	switch (kind) {
	case KSU_BLOCKER_TASK:
		return blocker->pid == pid;
	case KSU_BLOCKER_FD:
		return blocker->pid == pid && blocker->fd == where;
	case KSU_BLOCKER_MAPPING:
		return blocker->pid == pid && blocker->start <= where && where < blocker->end;
	default:
		return true;
	}
}

/*
 * A child that was left parked or frozen could not stop and go on. This is
 * the one sign of life that needs no help from the child.
 */
static void assert_runs_on(const char *file, int line, pid_t pid)
{
	char state = ksu_task_state(pid);

	if (!state || state == 'Z' || state == 'X')
		ksu_fail(file, line, "pid %d died of the refusal", pid);
	if (state == 'T' || state == 't')
		return;
	ASSERT_OK(kill(pid, SIGSTOP));
	WAIT_FOR((state = ksu_task_state(pid)) == 'T' || state == 't');
	ASSERT_OK(kill(pid, SIGCONT));
}

void ksu_assert_refused_at(const char *file, int line, pid_t pid, enum ksu_blocker_kind kind,
			   uintptr_t where, const char *text)
{
	struct ksu_blocker blockers[MAX_BLOCKERS];
	bool found = false;
	long count;

	if (ksu_control)
		return;
	count = check_tree(file, line, pid, blockers);
	for (long i = 0; i < count; i++)
		found |= blocker_matches(&blockers[i], pid, kind, where, text);
	if (!found)
		ksu_fail(file, line, "none of %ld blockers is of kind %d for pid %d at %#lx with \"%s\"",
			 count, kind, pid, where, text);
	assert_runs_on(file, line, pid);
}
