// SPDX-License-Identifier: GPL-2.0
/* Next kernels that will not do, and calls of reboot() that are refused. */
#include "core.h"
#include "lib/internal.h"

#define KEXEC_LOADED "/sys/kernel/kexec_loaded"

/* Marks a child that could be carried, and returns why reboot() is refused even so. */
static char *refused_target(void)
{
	pid_t child = CHILD(ksu_await("refused"));
	struct ksu_blocker blocker;

	mark(child);
	blocker = refused_reboot();
	ASSERT_EQ(blocker.kind, KSU_BLOCKER_TARGET);
	ksu_post("refused");
	ksu_join(child);
	shell("kexec -s -u");
	return strdup(blocker.reason);
}

static long check_target(const char *kernel, const char *initrd, struct ksu_blocker *blocker)
{
	struct ksu_save_attr attr = {
		.blockers = (uintptr_t)blocker,
		.nr_blockers = 1,
		.blocker_size = sizeof(*blocker),
		.kernel_fd = ASSERT_OK(open(kernel, O_RDONLY)),
		.initrd_fd = initrd ? ASSERT_OK(open(initrd, O_RDONLY)) : -1,
	};
	long count = enable_save_state(&attr, sizeof(attr), KSU_SAVE_CHECK | KSU_SAVE_TARGET);

	close(attr.kernel_fd);
	close(attr.initrd_fd);
	return ASSERT_OK(count);
}

static char *bad_target(const char *kernel, const char *initrd)
{
	struct ksu_blocker blocker;

	ASSERT_EQ(check_target(kernel, initrd, &blocker), 1);
	ASSERT_EQ(blocker.kind, KSU_BLOCKER_TARGET);
	ASSERT_EQ(blocker.pid, 0);
	ASSERT_EQ(blocker.fd, -1);
	return strdup(blocker.reason);
}

TEST_ALONE(refusal_harms_nothing)
{
	pid_t innocent = CHILD(ksu_await("refused")), culprit = blocked_child();
	struct ksu_blocker blocker;

	ksu_load_next(NULL);
	mark(innocent);
	mark(culprit);
	/* The marks and the loaded kernel are still there for the second call. */
	for (int i = 0; i < 2; i++) {
		blocker = refused_reboot();
		ASSERT_EQ(blocker.kind, KSU_BLOCKER_FD);
		ASSERT_EQ(blocker.pid, culprit);
		ASSERT_EQ(blocker.fd, BLOCKING_FD);
	}
	ksu_kill(culprit);
	ASSERT_EQ(save_one(0, KSU_SAVE_CHECK), 0);
	ASSERT_EQ(ksu_refusal(NULL, 0), 1);

	ksu_write_file("written", "no file system is frozen");
	ksu_post("refused");
	ksu_join(innocent);
	shell("kexec -s -u");
}

TEST_ALONE(caller_is_marked)
{
	struct ksu_blocker blocker;

	ksu_load_next(NULL);
	mark(getpid());
	blocker = refused_reboot();
	ASSERT_EQ(blocker.kind, KSU_BLOCKER_TASK);
	ASSERT_EQ(blocker.pid, getpid());
	shell("kexec -s -u");
}

TEST_ALONE(nothing_is_loaded)
{
	shell("kexec -s -u");
	mark(IDLE_CHILD());
	ASSERT_ERRNO(ksu_reboot(), EINVAL);
}

TEST_ALONE(loaded_with_kexec_load)
{
	shell("kexec -c -l \"$KSU_NEXT\" --reuse-cmdline");
	ASSERT_CONTAINS(refused_target(), "kexec_file_load");
}

TEST_ALONE(check_loads_and_unloads_nothing)
{
	struct ksu_blocker blocker;

	shell("kexec -s -u");
	ASSERT_EQ(check_target(getenv("KSU_NEXT"), NULL, &blocker), 0);
	ASSERT_STREQ(ksu_read_file(KEXEC_LOADED), "0\n");
	ksu_load_next(NULL);
	ASSERT_EQ(check_target(getenv("KSU_NEXT"), NULL, &blocker), 0);
	ASSERT_STREQ(ksu_read_file(KEXEC_LOADED), "1\n");
	shell("kexec -s -u");
}

TEST_ALONE(target_is_no_kernel)
{
	shell(": >empty; seq 10000 >text; head -c 500000 \"$KSU_NEXT\" >truncated");
	bad_target("empty", NULL);
	bad_target("text", NULL);
	bad_target("truncated", NULL);
	bad_target(".", NULL);
}

/* Cuts a bzImage's kernel_info down to its fixed part, as in a kernel without KSU. */
static void wipe_marker(const char *path)
{
	int fd = ASSERT_OK(open(path, O_RDWR));
	struct ksu_manifest manifest;
	uint32_t size;

	ksu_manifest_load(&manifest, path);
	size = manifest.offset - manifest.info_offset;
	ASSERT_EQ(pwrite(fd, &size, sizeof(size), manifest.info_offset + 8), sizeof(size));
	close(fd);
}

TEST_ALONE(target_without_ksu)
{
	shell("cp \"$KSU_NEXT\" vmlinuz");
	wipe_marker("vmlinuz");
	ASSERT_CONTAINS(bad_target("vmlinuz", NULL), "KSU");
	shell("kexec -s -l vmlinuz --reuse-cmdline");
	ASSERT_CONTAINS(refused_target(), "KSU");
}

TEST_ALONE(memory_size_changes)
{
	ksu_load_next("mem=512M");
	ASSERT_CONTAINS(refused_target(), "mem=");
}

TEST_ALONE(initrd_does_not_fit)
{
	struct ksu_state_info info;

	ASSERT_OK(is_state_present(&info, sizeof(info), 0));
	shell(ksu_format("truncate -s %llu initrd", info.region_bytes));
	ASSERT_CONTAINS(bad_target(getenv("KSU_NEXT"), "initrd"), "ksu_region=");
	/* With nothing marked this is a good image, so the load itself succeeds. */
	shell("kexec -s -l \"$KSU_NEXT\" --initrd=initrd --reuse-cmdline");
	ASSERT_CONTAINS(refused_target(), "ksu_region=");
}
