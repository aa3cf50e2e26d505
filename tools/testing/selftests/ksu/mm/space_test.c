// SPDX-License-Identifier: GPL-2.0
/* What belongs to an address space as a whole. */
#include <linux/membarrier.h>
#include <sched.h>
#include <sys/personality.h>
#include <sys/prctl.h>

#include "memory.h"

#ifndef PR_SET_MDWE
#define PR_SET_MDWE 65
#define PR_GET_MDWE 66
#define PR_MDWE_REFUSE_EXEC_GAIN 1
#endif
#ifndef PR_SET_MEMORY_MERGE
#define PR_SET_MEMORY_MERGE 67
#endif

static size_t read_proc(const char *name, char *buf, size_t size)
{
	int fd = ASSERT_OK(open(ksu_format("/proc/self/%s", name), O_RDONLY));
	size_t len = ASSERT_OK(read(fd, buf, size));

	close(fd);
	return len;
}

TEST_CARRY(arguments_environment_and_auxv)
{
	static const char *const names[] = { "cmdline", "environ", "auxv" };
	char before[ARRAY_SIZE(names)][PAGE], after[PAGE];
	size_t len[ARRAY_SIZE(names)];

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		len[i] = read_proc(names[i], before[i], PAGE);
	ksu_update();
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		ASSERT_EQ(read_proc(names[i], after, PAGE), len[i]);
		ASSERT_MEMEQ(after, before[i], len[i]);
	}
}

TEST_CARRY(running_program_cannot_be_written)
{
	char before[PAGE] = "", after[PAGE] = "", *exe;
	pid_t child;

	ASSERT_EQ(system("cp /bin/sleep sleep"), 0);
	child = CHILD(execl("./sleep", "sleep", "1d", NULL));
	ksu_wait_blocked(child, SYS_clock_nanosleep);
	exe = ksu_format("/proc/%d/exe", child);
	ASSERT_OK(readlink(exe, before, PAGE - 1));
	ksu_update();
	ASSERT_OK(readlink(exe, after, PAGE - 1));
	ASSERT_STREQ(after, before);
	ASSERT_ERRNO(open("sleep", O_WRONLY), ETXTBSY);
	ksu_kill(child);
	WAIT_FOR(open("sleep", O_WRONLY) >= 0);
}

TEST_CARRY(heap_grows_as_one_mapping)
{
	char *heap = ASSERT_OK(sbrk(MIB)), *top;

	ksu_fill(heap, MIB, 1);
	ksu_update();
	ASSERT_EQ(syscall(SYS_brk, 0), sbrk(0));
	top = ASSERT_OK(sbrk(MIB));
	ksu_fill(top, MIB, 2);
	ksu_verify(heap, MIB, 1);
	ASSERT_CONTAINS(smaps_of(top + PAGE), "[heap]");
}

static __attribute__((noinline)) void use_stack(void)
{
	char frame[4 * MIB];

	for (size_t left = sizeof(frame); left; left -= PAGE)
		ksu_fill(frame + left - PAGE, PAGE, 3);
	ASSERT_CONTAINS(smaps_of(frame), "[stack]");
}

TEST_CARRY(stack_grows)
{
	char here = 0;

	ASSERT_LT(smaps_size(&here, "Size"), MIB);
	ksu_update();
	use_stack();
	ASSERT_GE(smaps_size(&here, "Size"), 4 * MIB);
}

TEST_CARRY(new_mappings_go_where_they_would)
{
	char *before = ASSERT_OK(mmap(NULL, 33 * PAGE, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	char *after;

	ksu_update();
	after = ASSERT_OK(mmap(NULL, 33 * PAGE, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	ASSERT_LT(labs(after - before), 16 * MIB);
}

/* The layout is chosen at execve(), so the case below runs this program again. */
static void __attribute__((constructor)) map_upwards(void)
{
	char *before;

	if (!getenv("KSU_MAP_UPWARDS"))
		return;
	before = mmap(NULL, 8 * MIB, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	raise(SIGSTOP);
	_exit(labs((char *)mmap(NULL, 8 * MIB, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) - before -
		   (long)(8 * MIB)) > (long)HUGE);
}

TEST_CARRY(legacy_layout_still_grows_upwards)
{
	pid_t child = CHILD(
		ASSERT_OK(personality(ADDR_COMPAT_LAYOUT));
		ASSERT_OK(setenv("KSU_MAP_UPWARDS", "1", 1));
		ASSERT_OK(execl("/proc/self/exe", "upwards", NULL)));

	WAIT_FOR(ksu_task_state(child) == 'T');
	ksu_update();
	ASSERT_OK(kill(child, SIGCONT));
	ksu_join(child);
}

TEST_CARRY(settings_hold)
{
	ASSERT_OK(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0));
	ksu_write_file("/proc/self/coredump_filter", "0x15");
	ASSERT_OK(prctl(PR_SET_DUMPABLE, 0));
	ksu_update();
	ASSERT_EQ(prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0), 1);
	ASSERT_CONTAINS(ksu_read_file("/proc/self/coredump_filter"), "00000015");
	ASSERT_EQ(prctl(PR_GET_DUMPABLE), 0);
}

TEST_CARRY(memory_still_cannot_become_executable)
{
	char *data = map_private(PAGE);

	ksu_require("mdwe");
	ASSERT_OK(prctl(PR_SET_MDWE, PR_MDWE_REFUSE_EXEC_GAIN, 0, 0, 0));
	ksu_update();
	ASSERT_EQ(prctl(PR_GET_MDWE, 0, 0, 0, 0), PR_MDWE_REFUSE_EXEC_GAIN);
	ASSERT_ERRNO(mprotect(data, PAGE, PROT_EXEC), EACCES);
}

TEST_CARRY(new_mappings_are_mergeable)
{
	ksu_require("ksm_process");
	ASSERT_OK(prctl(PR_SET_MEMORY_MERGE, 1, 0, 0, 0));
	ksu_update();
	ASSERT_CONTAINS(describe_mapping(map_private(PAGE)), " mg");
}

TEST_CARRY(defaults_hold)
{
	ksu_update();
	ASSERT_EQ(prctl(PR_GET_DUMPABLE), 1);
	ASSERT_EQ(prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0), 0);
	ASSERT_OK(mprotect(map_private(PAGE), PAGE, RW | PROT_EXEC));
	ASSERT_ERRNO(syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0), EPERM);
}

static void *idle(void *arg)
{
	ksu_idle();
}

TEST_CARRY(membarrier_stays_registered)
{
	ksu_thread(idle, NULL, NULL);
	ASSERT_OK(syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0));
	ksu_update();
	ASSERT_OK(syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0));
	ASSERT_ERRNO(syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE, 0, 0),
		     EPERM);
}

TEST_CARRY(future_mappings_are_locked)
{
	ASSERT_OK(mlockall(MCL_FUTURE));
	ksu_update();
	ASSERT_CONTAINS(describe_mapping(map_private(PAGE)), " lo");
}

static long status_size(const char *key)
{
	return atol(ksu_field(ksu_read_file("/proc/self/status"), key)) * 1024;
}

TEST_CARRY(sizes_and_peaks_hold)
{
	char *data = map_private(64 * MIB);
	long size, code;

	memset(data, 1, 16 * MIB);
	ASSERT_OK(munmap(data, 64 * MIB));
	size = status_size("VmSize");
	code = status_size("VmExe");
	ksu_update();
	ASSERT_GE(status_size("VmPeak"), 64 * MIB);
	ASSERT_GE(status_size("VmHWM"), 15 * MIB);
	ASSERT_EQ(status_size("VmExe"), code);
	ASSERT_LT(labs(status_size("VmSize") - size), MIB);
}

static int shared_word;

static int answer(void *arg)
{
	while (!__atomic_load_n(&shared_word, __ATOMIC_ACQUIRE))
		syscall(SYS_nanosleep, &(struct timespec){ .tv_sec = 1 }, NULL);
	__atomic_store_n(&shared_word, 2, __ATOMIC_RELEASE);
	return 0;
}

TEST_CARRY(two_processes_keep_one_space)
{
	pid_t child = ASSERT_OK(clone(answer, map_private(MIB) + MIB, CLONE_VM | SIGCHLD, NULL));

	ksu_update();
	__atomic_store_n(&shared_word, 1, __ATOMIC_RELEASE);
	ksu_join(child);
	ASSERT_EQ(shared_word, 2);
}
