// SPDX-License-Identifier: GPL-2.0
/* The arguments and privileges of the four system calls. */
#include <limits.h>
#include <linux/capability.h>
#include <sched.h>
#include <stddef.h>
#include <sys/stat.h>

#include "core.h"

#define BAD_ADDRESS	8
#define NOBODY		65534
#define KTHREADD	2
#define POISON		0x5a
#define SAVE_FLAGS	(KSU_SAVE_UNMARK | KSU_SAVE_CHECK | KSU_SAVE_TARGET | KSU_SAVE_REFUSAL | \
			 KSU_SAVE_DUMP | KSU_SAVE_FALLBACK)

/* The sizes that the first callers were built with. */
#define SAVE_ATTR_SIZE_VER1	offsetof(struct ksu_save_attr, disconnects)
#define BLOCKER_SIZE_VER1	offsetof(struct ksu_blocker, flags)

#define save(flags, ...) \
	enable_save_state(&(struct ksu_save_attr){ __VA_ARGS__ }, sizeof(struct ksu_save_attr), flags)

TEST(abi_version)
{
	ASSERT_EQ(is_state_present(NULL, 0, KSU_STATE_ABI_VERSION), 2);
}

TEST(unknown_flags)
{
	for (__u32 flag = 1; flag; flag <<= 1) {
		if (!(flag & SAVE_FLAGS))
			ASSERT_ERRNO(save_one(getpid(), flag), EINVAL);
		if (flag != KSU_STATE_ABI_VERSION && flag != KSU_STATE_FAILURE &&
		    flag != KSU_STATE_ATTACHMENT && flag != KSU_STATE_NETWORKS)
			ASSERT_ERRNO(is_state_present(NULL, 0, flag), EINVAL);
		if (flag != KSU_LOAD_DISCARD && flag != KSU_LOAD_RELEASE && flag != KSU_LOAD_MOUNTS)
			ASSERT_ERRNO(load_saved_state(NULL, 0, flag), EINVAL);
		ASSERT_ERRNO(was_state_restored(flag), EINVAL);
	}
}

TEST(flags_that_conflict)
{
	for (__u32 flags = 1; flags <= SAVE_FLAGS; flags++) {
		if (flags == KSU_SAVE_UNMARK || flags == KSU_SAVE_REFUSAL ||
		    flags == KSU_SAVE_FALLBACK ||
		    (flags & ~(KSU_SAVE_TARGET | KSU_SAVE_DUMP)) == KSU_SAVE_CHECK)
			continue;
		ksu_log("flags %#x", flags);
		ASSERT_ERRNO(save_one(0, flags), EINVAL);
	}
}

TEST_ALONE(bad_fallbacks)
{
	int program = ASSERT_OK(open("/bin/true", O_RDONLY));

	ASSERT_EQ(save(KSU_SAVE_FALLBACK, .kernel_fd = -1, .deadline = KSU_MAX_DEADLINE), 0);
	ASSERT_ERRNO(save(KSU_SAVE_FALLBACK, .kernel_fd = -1, .deadline = KSU_MAX_DEADLINE + 1),
		     EINVAL);
	ASSERT_ERRNO(save(KSU_SAVE_FALLBACK, .kernel_fd = -1, .reserved = 1), EINVAL);
	ASSERT_ERRNO(save(KSU_SAVE_CHECK, .deadline = 1), EINVAL);
	ASSERT_ERRNO(save_one(getpid(), KSU_SAVE_FALLBACK), EINVAL);
	ASSERT_ERRNO(save(KSU_SAVE_FALLBACK, .kernel_fd = INT_MAX, .initrd_fd = -1), EBADF);
	ASSERT_ERRNO(save(KSU_SAVE_FALLBACK, .kernel_fd = program, .initrd_fd = -1), ENOEXEC);
	ASSERT_ERRNO(save(KSU_SAVE_FALLBACK, .kernel_fd = program, .cmdline = BAD_ADDRESS), EFAULT);
}

TEST(no_attachment_without_an_image)
{
	struct ksu_load_attr attr = { .reason = "there is nothing to fail" };

	ASSERT_ERRNO(is_state_present(NULL, 0, KSU_STATE_ATTACHMENT), ENOENT);
	ASSERT_ERRNO(load_saved_state(&attr, sizeof(attr), KSU_LOAD_FAIL), ENOENT);
	ASSERT_ERRNO(load_saved_state(NULL, 0, KSU_LOAD_FAIL), EINVAL);
	ASSERT_ERRNO(load_saved_state(&attr, sizeof(attr), KSU_LOAD_MOUNTS), E2BIG);
}

TEST(network_namespaces_are_opened)
{
	static struct ksu_network networks[1024];
	struct stat own, st;
	int count, found = 0;

	ASSERT_OK(unshare(CLONE_NEWNET));
	ASSERT_OK(stat("/proc/self/ns/net", &own));
	count = ASSERT_OK(is_state_present((void *)networks, sizeof(networks), KSU_STATE_NETWORKS));
	for (int i = 0; i < count; i++) {
		ASSERT_OK(fstat(networks[i].fd, &st));
		ASSERT_EQ(st.st_ino, networks[i].inode);
		found += st.st_ino == own.st_ino && !networks[i].flags;
	}
	ASSERT_EQ(found, 1);
	ASSERT_ERRNO(is_state_present((void *)networks, 1, KSU_STATE_NETWORKS), EINVAL);
	ASSERT_ERRNO(is_state_present((void *)BAD_ADDRESS, sizeof(networks), KSU_STATE_NETWORKS),
		     EFAULT);
}

TEST(a_chain_that_does_not_exist_has_no_serial_number)
{
	struct ksu_chain chain = { .table = -1, .chain = -1 };

	ASSERT_EQ(is_state_present((void *)&chain, sizeof(chain), KSU_STATE_CHAIN), 0);
	ASSERT_ERRNO(is_state_present((void *)BAD_ADDRESS, sizeof(chain), KSU_STATE_CHAIN), EFAULT);
}

TEST(no_pause_without_the_whole_system)
{
	ASSERT_ERRNO(save(KSU_SAVE_PAUSE), EINVAL);
}

TEST(no_failure_without_a_fallback)
{
	struct ksu_failure failure;

	ASSERT_EQ(is_state_present((void *)&failure, sizeof(failure), KSU_STATE_FAILURE), 0);
	ASSERT_ERRNO(is_state_present((void *)&failure, sizeof(failure) - 1, KSU_STATE_FAILURE),
		     EINVAL);
}

TEST(save_sizes)
{
	struct ksu_save_attr *attr = calloc(2, getpagesize());

	ASSERT_ERRNO(enable_save_state(attr, 0, KSU_SAVE_UNMARK), EINVAL);
	ASSERT_ERRNO(enable_save_state(attr, SAVE_ATTR_SIZE_VER1 - 1, KSU_SAVE_UNMARK), EINVAL);
	ASSERT_EQ(enable_save_state(attr, SAVE_ATTR_SIZE_VER1, KSU_SAVE_UNMARK), 0);
	ASSERT_EQ(enable_save_state(attr, sizeof(*attr) + 8, KSU_SAVE_UNMARK), 0);
	ASSERT_ERRNO(enable_save_state(attr, getpagesize() + 1, KSU_SAVE_UNMARK), E2BIG);
	((char *)attr)[sizeof(*attr) + 7] = 1;
	ASSERT_ERRNO(enable_save_state(attr, sizeof(*attr) + 8, KSU_SAVE_UNMARK), E2BIG);
	ASSERT_ERRNO(save(KSU_SAVE_UNMARK, .dump_fd = 1), EINVAL);
}

TEST(save_pointers)
{
	pid_t pid = blocked_child();

	ASSERT_ERRNO(enable_save_state(NULL, sizeof(struct ksu_save_attr), 0), EFAULT);
	ASSERT_ERRNO(enable_save_state((void *)BAD_ADDRESS, sizeof(struct ksu_save_attr), 0),
		     EFAULT);
	ASSERT_ERRNO(save(0, .pids = BAD_ADDRESS, .nr_pids = 1), EFAULT);
	ASSERT_ERRNO(save(0, .pids = (uintptr_t)&pid, .nr_pids = UINT_MAX), E2BIG);
	ASSERT_ERRNO(save(KSU_SAVE_CHECK, .pids = (uintptr_t)&pid, .nr_pids = 1,
			  .blockers = BAD_ADDRESS, .nr_blockers = 1,
			  .blocker_size = sizeof(struct ksu_blocker)), EFAULT);
	ksu_assert_refused(pid, KSU_BLOCKER_FD, BLOCKING_FD, "userfaultfd");
}

TEST(blocker_sizes)
{
	struct {
		struct ksu_blocker known;
		uint64_t future;
	} blockers[3];
	pid_t pids[] = { blocked_child(), blocked_child(), blocked_child() };
	struct ksu_save_attr attr = {
		.pids = (uintptr_t)pids,
		.nr_pids = ARRAY_SIZE(pids),
		.blockers = (uintptr_t)blockers,
		.nr_blockers = 2,
	};

	ASSERT_ERRNO(enable_save_state(&attr, sizeof(attr), KSU_SAVE_CHECK), EINVAL);
	attr.blocker_size = BLOCKER_SIZE_VER1 - 1;
	ASSERT_ERRNO(enable_save_state(&attr, sizeof(attr), KSU_SAVE_CHECK), EINVAL);

	memset(blockers, POISON, sizeof(blockers));
	attr.blocker_size = sizeof(blockers[0]);
	ASSERT_EQ(enable_save_state(&attr, sizeof(attr), KSU_SAVE_CHECK), 3);
	for (int i = 0; i < 2; i++) {
		ASSERT_EQ(blockers[i].known.fd, BLOCKING_FD);
		ASSERT_EQ(blockers[i].future, 0);
	}
	ASSERT_EQ(*(char *)&blockers[2], POISON);

	memset(blockers, POISON, sizeof(blockers));
	attr.blocker_size = BLOCKER_SIZE_VER1;
	attr.nr_blockers = 1;
	ASSERT_EQ(enable_save_state(&attr, SAVE_ATTR_SIZE_VER1, KSU_SAVE_CHECK), 3);
	ASSERT_EQ(blockers[0].known.fd, BLOCKING_FD);
	ASSERT_EQ(((char *)blockers)[BLOCKER_SIZE_VER1], POISON);
}

TEST(pids_that_are_no_user_process)
{
	pid_t pids[] = { CHILD(), KTHREADD, 0, -1, INT_MAX };

	ksu_join(pids[0]);
	for (size_t i = 0; i < ARRAY_SIZE(pids); i++) {
		ksu_log("pid %d", pids[i]);
		ASSERT_ERRNO(save(0, .pids = (uintptr_t)&pids[i], .nr_pids = 1), ESRCH);
		ASSERT_ERRNO(save(KSU_SAVE_CHECK, .pids = (uintptr_t)&pids[i], .nr_pids = 1), ESRCH);
		ASSERT_ERRNO(save(KSU_SAVE_UNMARK, .pids = (uintptr_t)&pids[i], .nr_pids = 1), ESRCH);
	}
}

TEST(init_cannot_be_kept)
{
	ASSERT_ERRNO(save_one(1, 0), EINVAL);
	ASSERT_ERRNO(save_one(1, KSU_SAVE_CHECK), EINVAL);
}

TEST(target_descriptors)
{
	const __u32 flags = KSU_SAVE_CHECK | KSU_SAVE_TARGET;
	int kernel = ASSERT_OK(open(getenv("KSU_NEXT"), O_RDONLY));

	ASSERT_ERRNO(save(flags, .kernel_fd = 999, .initrd_fd = -1), EBADF);
	ASSERT_ERRNO(save(flags, .kernel_fd = kernel, .initrd_fd = 999), EBADF);
	ASSERT_ERRNO(save(flags, .kernel_fd = kernel, .initrd_fd = -1, .cmdline = BAD_ADDRESS),
		     EFAULT);
}

TEST(state_without_an_update)
{
	struct ksu_state_info info, expected = {};

	memset(&info, POISON, sizeof(info));
	ASSERT_EQ(is_state_present(NULL, 0, 0), 0);
	ASSERT_EQ(is_state_present(&info, sizeof(info), 0), 0);
	ASSERT_GT(info.region_bytes, 0);
	expected.region_bytes = info.region_bytes;
	ASSERT_MEMEQ(&info, &expected, offsetof(struct ksu_state_info, boot_ns));
	ASSERT_STREQ(info.error, "");
	ASSERT_EQ(was_state_restored(0), 0);
}

TEST(state_sizes_and_pointers)
{
	const size_t first_size = offsetof(struct ksu_state_info, nr_lost);
	struct ksu_state_info *info = malloc(2 * getpagesize());

	ASSERT_ERRNO(is_state_present(info, 0, 0), EINVAL);
	ASSERT_ERRNO(is_state_present(info, first_size - 1, 0), EINVAL);
	ASSERT_EQ(is_state_present(info, first_size, 0), 0);
	ASSERT_ERRNO(is_state_present(info, getpagesize() + 1, 0), E2BIG);
	ASSERT_ERRNO(is_state_present((void *)BAD_ADDRESS, sizeof(*info), 0), EFAULT);

	memset(info, POISON, getpagesize());
	ASSERT_EQ(is_state_present(info, sizeof(*info) + 8, 0), 0);
	ASSERT_EQ(((char *)info)[sizeof(*info) + 7], 0);
	ASSERT_EQ(((char *)info)[sizeof(*info) + 8], POISON);
}

TEST(load_without_an_image)
{
	char *attr = calloc(2, getpagesize());

	ASSERT_ERRNO(load_saved_state(NULL, 0, 0), ENOENT);
	ASSERT_ERRNO(load_saved_state(NULL, 0, KSU_LOAD_DISCARD), ENOENT);
	ASSERT_ERRNO(load_saved_state(attr, 8, 0), ENOENT);
	ASSERT_ERRNO(load_saved_state(attr, getpagesize() + 1, 0), E2BIG);
	ASSERT_ERRNO(load_saved_state((void *)BAD_ADDRESS, 8, 0), EFAULT);
	attr[7] = 1;
	ASSERT_ERRNO(load_saved_state(attr, 8, 0), E2BIG);
}

/* Whatever the flags, sizes and pointers: the answer tells nothing, not even that they are bad. */
static void assert_no_privilege(void)
{
	static const size_t sizes[] = { 0, sizeof(struct ksu_save_attr), SIZE_MAX };
	void *pointers[] = { calloc(1, getpagesize()), NULL, (void *)BAD_ADDRESS };

	for (__u32 flags = 0; flags <= 2 * SAVE_FLAGS + 1; flags++) {
		ASSERT_ERRNO(save_one(getpid(), flags), EPERM);
		for (size_t i = 0; i < ARRAY_SIZE(sizes) * ARRAY_SIZE(pointers); i++) {
			void *pointer = pointers[i / ARRAY_SIZE(sizes)];
			size_t size = sizes[i % ARRAY_SIZE(sizes)];

			ASSERT_ERRNO(enable_save_state(pointer, size, flags), EPERM);
			ASSERT_ERRNO(is_state_present(pointer, size, flags), EPERM);
			ASSERT_ERRNO(load_saved_state(pointer, size, flags), EPERM);
		}
	}
	ASSERT_EQ(was_state_restored(0), 0);
	ASSERT_ERRNO(was_state_restored(1), EINVAL);
}

TEST(plain_user)
{
	ASSERT_OK(setuid(NOBODY));
	assert_no_privilege();
}

static void drop_capability(int cap)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[2];

	ASSERT_OK(syscall(SYS_capget, &header, data));
	data[CAP_TO_INDEX(cap)].effective &= ~CAP_TO_MASK(cap);
	ASSERT_OK(syscall(SYS_capset, &header, data));
}

TEST(without_cap_sys_boot)
{
	drop_capability(CAP_SYS_BOOT);
	assert_no_privilege();
}

TEST(without_cap_sys_admin)
{
	drop_capability(CAP_SYS_ADMIN);
	assert_no_privilege();
}

TEST(root_of_a_user_namespace)
{
	ASSERT_OK(unshare(CLONE_NEWUSER));
	assert_no_privilege();
}

TEST(root_in_a_pid_namespace)
{
	ASSERT_OK(unshare(CLONE_NEWPID));
	ksu_join(CHILD(assert_no_privilege()));
}
