// SPDX-License-Identifier: GPL-2.0
/*
 * The vDSO that a program found at its start works for good.
 *
 * The guest goes back and forth between two kernels. If they are of one series
 * they may well have the same vDSO, and a case makes sure that they do not by
 * changing a spare byte of its own copy.
 */

#include <dlfcn.h>
#include <elf.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <semaphore.h>
#include <stddef.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/utsname.h>
#include <ucontext.h>

#include "harness.h"

#define X86_EFLAGS_TF	0x100
#define PAGE_SIZE	4096

struct range {
	uintptr_t start, end;
};

static struct range mapping_with(const char *text)
{
	char *maps = ksu_read_file("/proc/self/maps");
	char *line = strstr(maps, text);
	struct range range;

	ASSERT_NE(line, NULL);
	while (line > maps && line[-1] != '\n')
		line--;
	range.start = strtoul(line, &line, 16);
	range.end = strtoul(line + 1, NULL, 16);
	return range;
}

/* The running kernel's vDSO. */
static struct range own_vdso(void)
{
	return mapping_with("[vdso]");
}

/* The one that the C library calls. */
static struct range original_vdso(void)
{
	return mapping_with(ksu_format("%lx-", getauxval(AT_SYSINFO_EHDR)));
}

static bool contains(struct range range, uintptr_t addr)
{
	return addr >= range.start && addr < range.end;
}

static int count_forwarders(void)
{
	char *text = ksu_read_file("/proc/self/maps");
	int count = 0;

	while ((text = strstr(text + 1, "[vdso_old]")))
		count++;
	return count;
}

static void poke(uintptr_t addr, unsigned char byte)
{
	int fd = ASSERT_OK(open("/proc/self/mem", O_RDWR));

	ASSERT_EQ(pwrite(fd, &byte, 1, addr), 1);
	close(fd);
}

static void update_to_another_vdso(void)
{
	struct range old = own_vdso();

	poke(old.start + EI_PAD, 1);
	ksu_update();
	ASSERT_NE(own_vdso().start, old.start);
}

static void *vdso_symbol(const char *name)
{
	void *vdso = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);

	ASSERT_NE(vdso, NULL);
	return dlvsym(vdso, name, "LINUX_2.6");
}

static int64_t kernel_now(clockid_t clock)
{
	struct timespec ts;

	ASSERT_OK(syscall(SYS_clock_gettime, clock, &ts));
	return ts.tv_sec * NSEC_PER_SEC + ts.tv_nsec;
}

static const clockid_t clocks[] = {
	CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW, CLOCK_BOOTTIME, CLOCK_TAI,
	CLOCK_REALTIME_COARSE, CLOCK_MONOTONIC_COARSE,
};

static void assert_agrees_with_kernel(void)
{
	int64_t before = kernel_now(CLOCK_REALTIME_COARSE) / NSEC_PER_SEC;
	struct timeval tv;

	ASSERT_GE(time(NULL), before);
	ASSERT_OK(gettimeofday(&tv, NULL));
	ASSERT_GE(tv.tv_sec, before);

	for (size_t i = 0; i < ARRAY_SIZE(clocks); i++) {
		int64_t first = kernel_now(clocks[i]), value = ksu_now(clocks[i]);

		ASSERT_GE(value, first);
		ASSERT_LE(value, kernel_now(clocks[i]));
	}
}

static void call_under_seccomp(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	struct sock_fprog filter = { ARRAY_SIZE(code), code };
	struct timespec ts;
	struct timeval tv;
	unsigned int cpu;

	ASSERT_OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
	for (size_t i = 0; i < ARRAY_SIZE(clocks); i++) {
		ASSERT_OK(clock_gettime(clocks[i], &ts));
		ASSERT_OK(clock_getres(clocks[i], &ts));
	}
	ASSERT_OK(gettimeofday(&tv, NULL));
	ASSERT_OK(time(NULL));
	ASSERT_OK(getcpu(&cpu, NULL));
}

static void assert_works(void)
{
	assert_agrees_with_kernel();
	ksu_join(CHILD(call_under_seccomp()));
}

static char *series(void)
{
	struct utsname name;

	ASSERT_OK(uname(&name));
	return strndup(name.release, strchr(strchr(name.release, '.') + 1, '.') - name.release);
}

TEST_CARRY(untouched_vdso_works_there_and_back)
{
	struct range original = own_vdso();
	char *first = series();

	for (int i = 0; i < 2; i++) {
		ksu_update();
		assert_works();
		ASSERT_MEMEQ((void *)original.start, ELFMAG, SELFMAG);
		if (strcmp(series(), first))
			ASSERT_NE(own_vdso().start, original.start);
		ASSERT_LE(count_forwarders(), 1);

		ksu_update();
		assert_works();
		ASSERT_EQ(own_vdso().start, original.start);
		ASSERT_LE(count_forwarders(), 1);
	}
}

TEST_CARRY(forwarders_work_and_do_not_pile_up)
{
	int count[4];

	for (size_t i = 0; i < ARRAY_SIZE(count); i++) {
		update_to_another_vdso();
		assert_works();
		count[i] = count_forwarders();
	}
	ASSERT_EQ(count[0], 1);
	ASSERT_EQ(count[3], count[2]);
}

TEST_CARRY(known_vdso_returns_to_its_place)
{
	struct range first;

	update_to_another_vdso();
	first = own_vdso();
	ksu_update();
	ksu_update();
	ASSERT_EQ(own_vdso().start, first.start);
	assert_works();
}

TEST_CARRY(forwarded_getrandom_stays_random)
{
	ssize_t (*get)(void *buf, size_t len, unsigned int flags, void *state, size_t size);
	struct { uint32_t size, prot, flags, reserved[13]; } params;
	char before[32], after[32];
	void *state;

	get = vdso_symbol("__vdso_getrandom");
	if (!get && !strcmp(series(), "6.1"))
		ksu_skip("this series has no getrandom() in its vDSO");
	ASSERT_NE(get, NULL);
	ASSERT_EQ(get(NULL, 0, 0, &params, ~0UL), 0);
	state = ASSERT_OK(mmap(NULL, PAGE_SIZE, params.prot, params.flags, -1, 0));
	ASSERT_EQ(get(before, sizeof(before), 0, state, params.size), sizeof(before));

	/* The next kernel may lack the function, and the one after it has it again. */
	for (int i = 0; i < 2; i++) {
		update_to_another_vdso();
		ASSERT_EQ(get(after, sizeof(after), 0, state, params.size), sizeof(after));
		ASSERT_NE(memcmp(before, after, sizeof(after)), 0);
		memcpy(before, after, sizeof(after));
	}
}

/* Threads step into the vDSO, and each waits in a signal handler at another instruction. */

#define MAX_STEPS 96

static struct range stepped_own, stepped_original;
static clockid_t stepped_clock;
static sem_t arrived, go;
static int nr_stopped;
static __thread long steps_left;

static void on_step(int signo, siginfo_t *info, void *context)
{
	greg_t *regs = ((ucontext_t *)context)->uc_mcontext.gregs;
	uintptr_t ip = regs[REG_RIP];

	if (!(contains(stepped_own, ip) || contains(stepped_original, ip)) || steps_left--)
		return;
	regs[REG_EFL] &= ~X86_EFLAGS_TF;
	__atomic_add_fetch(&nr_stopped, 1, __ATOMIC_RELAXED);
	ASSERT_OK(sem_post(&arrived));
	ASSERT_OK(sem_wait(&go));
}

static void set_trap_flag(bool on)
{
	uint64_t flags = __builtin_ia32_readeflags_u64() & ~X86_EFLAGS_TF;

	__builtin_ia32_writeeflags_u64(flags | (on ? X86_EFLAGS_TF : 0));
}

static void *step_in(void *steps)
{
	int64_t before = kernel_now(stepped_clock), value;

	steps_left = (long)steps;
	set_trap_flag(true);
	value = ksu_now(stepped_clock);
	set_trap_flag(false);
	if (steps_left >= 0)
		ASSERT_OK(sem_post(&arrived));

	ASSERT_GE(value, before);
	ASSERT_LE(value, kernel_now(stepped_clock));
	return NULL;
}

static void stop_everywhere(clockid_t clock, int nr_threads, void (*update)(void))
{
	struct sigaction action = { .sa_sigaction = on_step, .sa_flags = SA_SIGINFO };
	pthread_t threads[MAX_STEPS];

	stepped_own = own_vdso();
	stepped_original = original_vdso();
	stepped_clock = clock;
	ksu_now(clock);
	ASSERT_OK(sem_init(&arrived, 0, 0));
	ASSERT_OK(sem_init(&go, 0, 0));
	ASSERT_OK(sigaction(SIGTRAP, &action, NULL));
	for (long i = 0; i < nr_threads; i++) {
		threads[i] = ksu_thread(step_in, (void *)i, NULL);
		ASSERT_OK(sem_wait(&arrived));
	}
	ASSERT_GT(nr_stopped, 0);

	update();
	for (int i = 0; i < nr_threads; i++)
		ASSERT_OK(sem_post(&go));
	for (int i = 0; i < nr_threads; i++)
		ksu_thread_join(threads[i]);
}

TEST_CARRY(call_under_signal_frame_ends_in_untouched_vdso)
{
	stop_everywhere(CLOCK_MONOTONIC, MAX_STEPS, ksu_update);
}

TEST_CARRY(call_under_signal_frame_ends_in_forwarder)
{
	stop_everywhere(CLOCK_MONOTONIC, MAX_STEPS, update_to_another_vdso);
}

TEST_CARRY(coarse_call_under_signal_frame_ends_in_forwarder)
{
	stop_everywhere(CLOCK_MONOTONIC_COARSE, MAX_STEPS / 2, update_to_another_vdso);
}

static void update_there_and_back(void)
{
	ksu_update();
	ksu_update();
}

TEST_CARRY(call_under_signal_frame_outlasts_another_kernel)
{
	stop_everywhere(CLOCK_MONOTONIC, MAX_STEPS / 2, update_there_and_back);
}

/* Across series, the first threads stop in a jump that the next update takes out again. */
TEST_CARRY(forwarded_call_under_signal_frame_comes_back)
{
	ksu_update();
	stop_everywhere(CLOCK_MONOTONIC, MAX_STEPS / 2, ksu_update);
}

static void outlast_the_grace(void)
{
	for (int i = 0; i < 3; i++)
		update_to_another_vdso();
}

TEST_CARRY(signal_frame_keeps_its_forwarder)
{
	update_to_another_vdso();
	stop_everywhere(CLOCK_MONOTONIC, 8, outlast_the_grace);
	assert_works();
}

static bool done;
static _Atomic int nr_spinning;

static void spin(int signo)
{
	int64_t last = ksu_now(CLOCK_MONOTONIC);

	nr_spinning++;
	while (!__atomic_load_n(&done, __ATOMIC_RELAXED)) {
		int64_t now = ksu_now(CLOCK_MONOTONIC);

		ASSERT_GE(now, last);
		last = now;
	}
	assert_agrees_with_kernel();
}

static void *spin_humbly(void *in_handler)
{
	ASSERT_OK(nice(19));
	if (in_handler)
		raise(SIGUSR1);
	else
		spin(0);
	return NULL;
}

TEST_CARRY_BUSY(spinning_threads_never_see_time_go_back)
{
	pthread_t plain, handler;

	signal(SIGUSR1, spin);
	plain = ksu_thread(spin_humbly, NULL, NULL);
	handler = ksu_thread(spin_humbly, &handler, NULL);
	WAIT_FOR(nr_spinning == 2);
	update_to_another_vdso();
	__atomic_store_n(&done, true, __ATOMIC_RELAXED);
	ksu_thread_join(plain);
	ksu_thread_join(handler);
}

static void assert_child_refused(void (*change)(void), uintptr_t addr, const char *text)
{
	pid_t child = CHILD(change(); ksu_post("changed"); ksu_idle());

	ksu_await("changed");
	ksu_assert_refused(child, KSU_BLOCKER_MAPPING, addr, text);
	ksu_kill(child);
}

static void make_writable(void)
{
	struct range vdso = own_vdso();

	ASSERT_OK(mprotect((void *)vdso.start, vdso.end - vdso.start,
			   PROT_READ | PROT_WRITE | PROT_EXEC));
}

TEST(writable_vdso_is_refused)
{
	assert_child_refused(make_writable, own_vdso().start - 1, "vDSO");
}

static void set_breakpoint(void)
{
	poke((uintptr_t)vdso_symbol("__vdso_getcpu"), 0xcc);
}

TEST(patched_entry_point_is_refused)
{
	assert_child_refused(set_breakpoint, own_vdso().start, "patched __vdso_getcpu");
}
