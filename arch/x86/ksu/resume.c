// SPDX-License-Identifier: GPL-2.0
/* Lists the x86-64 system calls that have hooks, and the function that resumes each. */
#include <linux/nospec.h>
#include <linux/ptrace.h>
#include <linux/sched/task_stack.h>
#include <asm/syscall.h>
#include <asm/unistd.h>
#include <ksu/kinds/resume.h>

static const ksu_resume_t resume_table[] = {
	[__NR_read]		= ksu_resume_read,
	[__NR_pread64]		= ksu_resume_read,
	[__NR_readv]		= ksu_resume_readv,
	[__NR_preadv]		= ksu_resume_readv,
	[__NR_preadv2]		= ksu_resume_readv,
	[__NR_write]		= ksu_resume_write,
	[__NR_pwrite64]		= ksu_resume_write,
	[__NR_writev]		= ksu_resume_writev,
	[__NR_pwritev]		= ksu_resume_writev,
	[__NR_pwritev2]		= ksu_resume_writev,
	[__NR_sendfile]		= ksu_resume_sendfile,
	[__NR_splice]		= ksu_resume_splice,
	[__NR_copy_file_range]	= ksu_resume_copy_file_range,
	[__NR_getrandom]	= ksu_resume_getrandom,
	[__NR_io_getevents]	= ksu_resume_io_getevents,
	[__NR_io_pgetevents]	= ksu_resume_io_getevents,
	[__NR_io_uring_enter]	= ksu_resume_io_uring_enter,

	[__NR_sendto]		= ksu_resume_sendto,
	[__NR_sendmsg]		= ksu_resume_sendmsg,
	[__NR_sendmmsg]		= ksu_resume_sendmmsg,
	[__NR_recvfrom]		= ksu_resume_recvfrom,
	[__NR_recvmsg]		= ksu_resume_recvmsg,
	[__NR_recvmmsg]		= ksu_resume_recvmmsg,

	[__NR_accept]		= ksu_resume_repeat,
	[__NR_accept4]		= ksu_resume_repeat,
	[__NR_connect]		= ksu_resume_repeat,
	[__NR_epoll_wait]	= ksu_resume_repeat,
	[__NR_epoll_pwait]	= ksu_resume_repeat,
	[__NR_epoll_pwait2]	= ksu_resume_repeat,
	[__NR_fallocate]	= ksu_resume_repeat,
	[__NR_ioctl]		= ksu_resume_repeat,
	[__NR_ppoll]		= ksu_resume_repeat,
	[__NR_pselect6]		= ksu_resume_repeat,
	[__NR_rt_sigtimedwait]	= ksu_resume_repeat,
	[__NR_select]		= ksu_resume_repeat,
	[__NR_semop]		= ksu_resume_repeat,
	[__NR_semtimedop]	= ksu_resume_repeat,
};

ksu_resume_t ksu_arch_resume_of(int nr)
{
	if (nr < 0 || nr >= ARRAY_SIZE(resume_table))
		return NULL;
	return resume_table[array_index_nospec(nr, ARRAY_SIZE(resume_table))];
}

/* This works on a copy, so that the task's registers keep the arguments that the program passed. */
long ksu_resume_repeat(struct ksu_call *call)
{
	struct pt_regs regs = *current_pt_regs();

	regs.di = call->args[0];
	regs.si = call->args[1];
	regs.dx = call->args[2];
	regs.r10 = call->args[3];
	regs.r8 = call->args[4];
	regs.r9 = call->args[5];
	return x64_sys_call(&regs, call->nr);
}
