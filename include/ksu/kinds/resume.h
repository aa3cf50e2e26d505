/* SPDX-License-Identifier: GPL-2.0 */
/* What the code that resumes system calls offers to parking and to the architecture. */
#ifndef _KSU_KINDS_RESUME_H
#define _KSU_KINDS_RESUME_H

struct task_struct;

/*
 * Notes that a pause has interrupted the current task, which is about to park in
 * get_signal(). This runs again for every further pause.
 */
void ksu_resume_park(void);
/* Returns a description of the unresumable call that keeps @task from parking, or NULL. */
const char *ksu_resume_blocker(const struct task_struct *task);

/**
 * struct ksu_call - a system call that is being resumed
 * @nr: Its number.
 * @args: A copy of its arguments.
 * @done: How many bytes, messages or events it has transferred so far.
 * @room: For a read of a terminal, how many more bytes it waits for. For a receive,
 *	the size of its buffer for control messages.
 */
struct ksu_call {
	int nr;
	unsigned long args[6];
	long done;
	unsigned int room;
};

/* Goes on with a call. Returns how much more the call has transferred, or an errno. */
typedef long (*ksu_resume_t)(struct ksu_call *call);

/* Makes the call again with @call->args. That suffices for a call without partial results. */
long ksu_resume_repeat(struct ksu_call *call);

long ksu_resume_read(struct ksu_call *call);
long ksu_resume_readv(struct ksu_call *call);
long ksu_resume_write(struct ksu_call *call);
long ksu_resume_writev(struct ksu_call *call);
long ksu_resume_sendfile(struct ksu_call *call);
long ksu_resume_splice(struct ksu_call *call);
long ksu_resume_copy_file_range(struct ksu_call *call);
long ksu_resume_getrandom(struct ksu_call *call);
long ksu_resume_io_getevents(struct ksu_call *call);
long ksu_resume_io_uring_enter(struct ksu_call *call);

long ksu_resume_sendto(struct ksu_call *call);
long ksu_resume_sendmsg(struct ksu_call *call);
long ksu_resume_sendmmsg(struct ksu_call *call);
long ksu_resume_recvfrom(struct ksu_call *call);
long ksu_resume_recvmsg(struct ksu_call *call);
long ksu_resume_recvmmsg(struct ksu_call *call);

/* Returns the function that resumes the native system call @nr, or NULL if it has no hook. */
ksu_resume_t ksu_arch_resume_of(int nr);

#endif /* _KSU_KINDS_RESUME_H */
