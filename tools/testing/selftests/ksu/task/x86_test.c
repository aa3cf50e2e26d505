// SPDX-License-Identifier: GPL-2.0
/* The registers of x86-64. */
#include <asm/ldt.h>
#include <asm/prctl.h>
#include <cpuid.h>
#include <fenv.h>
#include <linux/futex.h>
#include <sys/prctl.h>

#include "task.h"

#define USER_DS		0x2b
#define FLAGS_DF	(1 << 10)

#define DEFAULT_PKRU	0x55555554

#define CPUID_XSTATE	0xd
#define XSTATE_SIZE	4096
#define XSTATE_X87_SSE	0x03
/* x87, SSE, AVX and the three parts of AVX-512. */
#define XSTATE_VECTORS	0xe7

struct xstate {
	uint16_t fcw, fsw, tags, opcode;
	uint64_t ip, dp;
	uint32_t mxcsr, mxcsr_mask;
	char st[8][16];
	char xmm[16][16];
	char unused[96];
	uint64_t in_use;
	char rest[XSTATE_SIZE - 520];
} __attribute__((aligned(64)));

/* The threads below hold their registers from "holding++" until "released". */
static int holding, released;

static void update_while_holding(int nr_threads)
{
	WAIT_FOR(__atomic_load_n(&holding, __ATOMIC_SEQ_CST) == nr_threads);
	ksu_update();
	__atomic_store_n(&released, 1, __ATOMIC_SEQ_CST);
	ASSERT_OK(syscall(SYS_futex, &released, FUTEX_WAKE, nr_threads));
}

#define REGISTERS "rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15"
#define NR_REGISTERS 15

static uint64_t loaded[NR_REGISTERS], found[NR_REGISTERS], found_flags;

/* Stays clear of the red zone, and puts every register back. */
static void *spin_with_registers(void *unused)
{
	ASSERT_OK(nice(19));
	asm volatile("sub $128, %%rsp\n"
		     ".set at, 0\n"
		     ".irp reg, " REGISTERS "\n"
		     "	push %%\\reg\n"
		     "	mov at + %[loaded], %%\\reg\n"
		     "	.set at, at + 8\n"
		     ".endr\n"
		     "std\n"
		     "lock incl %[holding]\n"
		     "1: cmpl $0, %[released]\n"
		     "je 1b\n"
		     "pushf\n"
		     "popq %[flags]\n"
		     "cld\n"
		     ".set at, 0\n"
		     ".irp reg, " REGISTERS "\n"
		     "	mov %%\\reg, at + %[found]\n"
		     "	mov 112 - at(%%rsp), %%\\reg\n"
		     "	.set at, at + 8\n"
		     ".endr\n"
		     "add $128 + 120, %%rsp\n"
		     : [found] "=m"(found), [flags] "=m"(found_flags), [holding] "+m"(holding)
		     : [loaded] "m"(loaded), [released] "m"(released)
		     : "memory", "cc");
	return NULL;
}

TEST_CARRY_BUSY(general_registers)
{
	pthread_t thread;

	ksu_fill(loaded, sizeof(loaded), 1);
	thread = ksu_thread(spin_with_registers, NULL, NULL);
	update_while_holding(1);
	ksu_thread_join(thread);
	ksu_verify(found, sizeof(found), 1);
	ASSERT_TRUE(found_flags & FLAGS_DF);
}

/* The vector parts that this CPU has, or 0 if it has only FXSAVE. */
static uint32_t vector_features(void)
{
	uint32_t eax, ebx, ecx, edx;

	__cpuid(1, eax, ebx, ecx, edx);
	if (!(ecx & bit_OSXSAVE))
		return 0;
	asm("xgetbv" : "=a"(eax), "=d"(edx) : "c"(0));
	return eax & XSTATE_VECTORS;
}

/* Inline and in assembly, so that no code in between can touch a register. */
#define xstate_op(xsave_insn, fxsave_insn, state, features) do {			\
	if (features)									\
		asm volatile(xsave_insn " %0" : "+m"(*(state)) : "a"(features), "d"(0));\
	else										\
		asm volatile(fxsave_insn " %0" : "+m"(*(state)));			\
} while (0)

static __attribute__((target("general-regs-only"), noinline))
void sleep_with_xstate(struct xstate *in, struct xstate *out, uint32_t features)
{
	struct xstate own = {};

	xstate_op("xsave64", "fxsave64", &own, features);
	xstate_op("xrstor64", "fxrstor64", in, features);
	__atomic_add_fetch(&holding, 1, __ATOMIC_SEQ_CST);
	while (!__atomic_load_n(&released, __ATOMIC_SEQ_CST)) {
		long nr = SYS_futex;

		asm volatile("xor %%r10d, %%r10d; syscall"
			     : "+a"(nr) : "D"(&released), "S"(FUTEX_WAIT), "d"(0)
			     : "rcx", "r10", "r11", "memory");
	}
	xstate_op("xsave64", "fxsave64", out, features);
	xstate_op("xrstor64", "fxrstor64", &own, features);
}

/* The place of an extended part comes from the CPU. */
static size_t xstate_part(uint32_t features, int part, size_t *offset)
{
	uint32_t size, ebx, ecx, edx;

	*offset = 0;
	if (!(features & ~XSTATE_X87_SSE & 1 << part))
		return 0;
	__cpuid_count(CPUID_XSTATE, part, size, ebx, ecx, edx);
	ASSERT_LE(ebx + size, XSTATE_SIZE);
	*offset = ebx;
	return size;
}

static void *hold_vectors(void *arg)
{
	uint32_t features = vector_features();
	long rounding = (long)arg;
	struct xstate out = {}, in = {
		.fcw = 0x037f | rounding << 10,
		.mxcsr = 0x1f80 | rounding << 13,
		.tags = 0xff,
		.in_use = features,
	};
	size_t offset, size;

	for (int i = 0; i < ARRAY_SIZE(in.st); i++)
		ksu_fill_at(in.st[i], 10, rounding, 16 * i);
	ksu_fill(in.xmm, sizeof(in.xmm), rounding);
	for (int part = 0; part < 8; part++) {
		size = xstate_part(features, part, &offset);
		ksu_fill_at((char *)&in + offset, size, rounding, offset);
	}
	sleep_with_xstate(&in, &out, features);

	ASSERT_EQ(out.fcw, in.fcw);
	ASSERT_EQ(out.mxcsr, in.mxcsr);
	ASSERT_MEMEQ(out.st, in.st, sizeof(in.st));
	ksu_verify(out.xmm, sizeof(out.xmm), rounding);
	for (int part = 0; part < 8; part++) {
		size = xstate_part(features, part, &offset);
		ksu_verify_at((char *)&out + offset, size, rounding, offset);
	}
	return NULL;
}

TEST_CARRY(vector_registers_and_rounding)
{
	pthread_t down = ksu_thread(hold_vectors, (void *)1, NULL);
	pthread_t up = ksu_thread(hold_vectors, (void *)2, NULL);

	ASSERT_EQ(fesetround(FE_TOWARDZERO), 0);
	update_while_holding(2);
	ASSERT_EQ(fegetround(), FE_TOWARDZERO);
	ksu_thread_join(down);
	ksu_thread_join(up);
}

static void await_release(int signo)
{
	ksu_post("handling");
	while (!__atomic_load_n(&released, __ATOMIC_SEQ_CST))
		syscall(SYS_futex, &released, FUTEX_WAIT, 0, NULL);
}

/* One kernel writes the frame and the next reads it, whose xsave state may have other parts. */
TEST_CARRY(vector_registers_in_a_signal_frame)
{
	pthread_t thread = ksu_thread(hold_vectors, (void *)3, NULL);

	signal(SIGUSR1, await_release);
	WAIT_FOR(__atomic_load_n(&holding, __ATOMIC_SEQ_CST));
	ASSERT_EQ(pthread_kill(thread, SIGUSR1), 0);
	ksu_await("handling");
	update_while_holding(1);
	ksu_thread_join(thread);
}

static bool has_protection_keys(void)
{
	uint32_t eax, ebx, ecx, edx;

	return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && ecx & bit_OSPKE;
}

static __attribute__((target("pku"))) void *hold_key_rights(void *member)
{
	uint32_t rights = DEFAULT_PKRU;

	if (has_protection_keys()) {
		rights = (long)member * 0x12345670;
		__builtin_ia32_wrpkru(rights);
	}
	member_hold((long)member);
	if (!has_protection_keys())
		return NULL;
	ASSERT_EQ(__builtin_ia32_rdpkru(), rights);
	return member;
}

/* A thread from a kernel without keys has the rights of a new program. */
TEST_CARRY(protection_key_rights)
{
	pthread_t open = ksu_thread(hold_key_rights, (void *)0, NULL);
	pthread_t mixed = ksu_thread(hold_key_rights, (void *)1, NULL);

	update_with(2);
	ksu_thread_join(open);
	if (!ksu_thread_join(mixed))
		ksu_skip("the next kernel has no protection keys");
}

static void *hold_bases(void *member)
{
	uint64_t target = 0x1234 + (long)member, seen;
	unsigned long fs, base;

	ASSERT_OK(syscall(SYS_arch_prctl, ARCH_GET_FS, &fs));
	ASSERT_OK(syscall(SYS_arch_prctl, ARCH_SET_GS, &target));
	member_hold((long)member);

	ASSERT_OK(syscall(SYS_arch_prctl, ARCH_GET_FS, &base));
	ASSERT_EQ(base, fs);
	ASSERT_OK(syscall(SYS_arch_prctl, ARCH_GET_GS, &base));
	ASSERT_EQ(base, &target);
	asm volatile("mov %%gs:0, %0" : "=r"(seen) : : "memory");
	ASSERT_EQ(seen, 0x1234 + (long)member);
	return NULL;
}

TEST_CARRY(fs_and_gs_bases)
{
	pthread_t first = ksu_thread(hold_bases, (void *)0, NULL);
	pthread_t second = ksu_thread(hold_bases, (void *)1, NULL);
	unsigned long base;

	update_with(2);
	ASSERT_OK(syscall(SYS_arch_prctl, ARCH_GET_GS, &base));
	ASSERT_EQ(base, 0);
	ksu_thread_join(first);
	ksu_thread_join(second);
}

TEST_CARRY(segment_selectors)
{
	uint16_t ds, es, gs;

	asm volatile("mov %0, %%ds; mov %0, %%es; mov %0, %%gs" : : "r"(USER_DS));
	ksu_update();
	asm volatile("mov %%ds, %0; mov %%es, %1; mov %%gs, %2" : "=r"(ds), "=r"(es), "=r"(gs));
	ASSERT_EQ(ds, USER_DS);
	ASSERT_EQ(es, USER_DS);
	ASSERT_EQ(gs, USER_DS);
}

static void lose_the_tsc(void)
{
	ASSERT_OK(prctl(PR_SET_TSC, PR_TSC_SIGSEGV));
	member_hold(0);
	ASSERT_OK(prctl(PR_SET_DUMPABLE, 0));
	asm volatile("rdtsc" : : : "rax", "rdx");
}

TEST_CARRY(tsc_stays_forbidden)
{
	pid_t child = CHILD(lose_the_tsc());
	int status;

	update_with(1);
	ASSERT_EQ(waitpid(child, &status, 0), child);
	ASSERT_EQ(status, W_EXITCODE(0, SIGSEGV));
}

TEST(local_descriptor_table_is_refused)
{
	struct user_desc entry = { .limit = 0xfff, .seg_32bit = 1, .useable = 1 };
	pid_t child = CHILD(ASSERT_EQ(syscall(SYS_modify_ldt, 1, &entry, sizeof(entry)), 0);
			    ksu_post("set"); ksu_idle());

	ksu_await("set");
	ksu_assert_refused(child, KSU_BLOCKER_TASK, 0, "local descriptor table");
}
