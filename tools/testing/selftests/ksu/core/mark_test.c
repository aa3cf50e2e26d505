// SPDX-License-Identifier: GPL-2.0
/* Marks. A check of no pids covers what is marked, so a blocker shows a mark. */
#include "core.h"

static long marked_blockers(void)
{
	return ASSERT_OK(ksu_check(NULL, 0, NULL, 0));
}

TEST_ALONE(mark_and_unmark)
{
	pid_t first = blocked_child(), second = blocked_child();

	ASSERT_EQ(marked_blockers(), 0);
	mark(first);
	mark(first);
	ASSERT_EQ(marked_blockers(), 1);
	mark(second);
	ASSERT_EQ(marked_blockers(), 2);
	unmark(first);
	ASSERT_EQ(marked_blockers(), 1);
	mark(first);
	unmark(0);
	ASSERT_EQ(marked_blockers(), 0);
}

TEST_ALONE(check_leaves_marks_as_they_were)
{
	pid_t marked = blocked_child(), other = blocked_child();

	mark(marked);
	ASSERT_EQ(save_one(other, KSU_SAVE_CHECK), 2);
	ASSERT_EQ(save_one(marked, KSU_SAVE_CHECK), 1);
	ASSERT_EQ(marked_blockers(), 1);
}

TEST_ALONE(bad_list_marks_nothing)
{
	pid_t pids[] = { blocked_child(), -1 };
	struct ksu_save_attr attr = { .pids = (uintptr_t)pids, .nr_pids = ARRAY_SIZE(pids) };

	ASSERT_ERRNO(enable_save_state(&attr, sizeof(attr), 0), ESRCH);
	ASSERT_EQ(marked_blockers(), 0);
}

TEST_ALONE(present_descendants)
{
	pid_t child = IDLE_CHILD(IDLE_CHILD(blocked_child()));

	mark(child);
	ASSERT_EQ(marked_blockers(), 1);
	unmark(child);
	ASSERT_EQ(marked_blockers(), 0);
}

TEST_ALONE(future_descendants_even_as_orphans)
{
	pid_t child = CHILD(ksu_await("marked"); blocked_child());

	mark(child);
	ksu_post("marked");
	ksu_join(child);
	ASSERT_EQ(marked_blockers(), 1);
	unmark(0);
	ASSERT_EQ(marked_blockers(), 0);
}

static void *exec_sleep(void *unused)
{
	ASSERT_OK(execlp("sleep", "sleep", "1d", NULL));
	return NULL;
}

TEST_ALONE(mark_outlasts_exec_by_a_new_thread)
{
	pid_t child = CHILD(open_blocker(); ksu_await("marked");
			    ksu_thread(exec_sleep, NULL, NULL); ksu_idle());

	mark(child);
	ksu_post("marked");
	WAIT_FOR(!strcmp(ksu_read_file("/proc/%d/comm", child), "sleep\n"));
	ASSERT_EQ(marked_blockers(), 1);
}

TEST_ALONE(mark_ends_with_the_process)
{
	pid_t child = blocked_child();

	mark(child);
	ksu_kill(child);
	ASSERT_EQ(marked_blockers(), 0);
}
