/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The hooks by which a system call that KSU interrupts goes on unnoticed.
 * kernel/ksu/kinds/resume/call.c explains how they work together.
 */
#ifndef _LINUX_KSU_RESUME_H
#define _LINUX_KSU_RESUME_H

#include <linux/ktime.h>
#include <linux/sched/signal.h>

struct msghdr;
struct socket;

/* The one bit of &ksu_resume_state.flags that is tested inline. */
#define KSU_RESUME_KEEP_DEADLINE BIT(0)

/* Why a call could not go on once it was cut short. */
enum ksu_unresumable {
	KSU_UNRESUMABLE_NONE,
	KSU_UNRESUMABLE_LINGER,
	KSU_UNRESUMABLE_BREAK,
	KSU_UNRESUMABLE_SEND_REPORT,
	KSU_UNRESUMABLE_RECV_CREDS,
	KSU_UNRESUMABLE_RECV_BATCH,
};

#ifdef CONFIG_KSU

bool __ksu_resume(void);
void __ksu_resume_note(void);
void __ksu_resume_note_tty_read(size_t wanted, long timeout);
void __ksu_resume_note_input(struct socket *sock, unsigned long since, long ret);
void __ksu_resume_note_output(struct socket *sock, unsigned long since, long ret);
void __ksu_resume_note_connect(struct socket *sock, unsigned long since, int ret);
void __ksu_resume_note_send(struct socket *sock, struct msghdr *msg, unsigned long since, int ret);
void __ksu_resume_note_recv(struct socket *sock, struct msghdr *msg, int flags, size_t len,
			    size_t control_len, unsigned long since, int ret);

/*
 * For a wait that cannot be resumed. If a pause is all that interrupts it, puts
 * that off until the call has ended, and returns true: the wait goes on.
 */
bool ksu_defer_pause(enum ksu_unresumable why);
/* The same for a stream that has received a part, unless the rest can be resumed. */
bool ksu_defer_pause_recv(struct socket *sock);
/* Whether the call was cut short by KSU, rather than by an error or a signal. */
bool ksu_resume_expected(void);
/* As ksu_resume_deadline(), for a relative timeout. KTIME_MAX is none. */
ktime_t ksu_resume_timeout(ktime_t timeout);

/* Given when a call would time out, returns when it does: sooner, if it is being resumed. */
static inline ktime_t ksu_resume_deadline(ktime_t deadline)
{
	struct ksu_resume_state *state = &current->ksu.resume;

	if (likely(!(state->flags & KSU_RESUME_KEEP_DEADLINE)))
		state->deadline = deadline;
	return state->deadline;
}

static inline void ksu_resume_deadline_ts64(struct timespec64 *deadline)
{
	ktime_t asked = timespec64_to_ktime(*deadline);
	ktime_t actual = ksu_resume_deadline(asked);

	if (unlikely(actual != asked))
		*deadline = ktime_to_timespec64(actual);
}

/* No handler is to run. Returns true if it has gone on with the system call. */
static inline bool ksu_resume(void)
{
	return unlikely(current->ksu.resume.flags) && __ksu_resume();
}

/* A handler is to run, so the result of the system call stands. */
static inline void ksu_resume_cancel(void)
{
	current->ksu.resume.flags = 0;
}

/* Makes the out-of-line call only when a signal is pending. */
#define ksu_resume_hook(fn, ...)			\
do {							\
	if (signal_pending(current))			\
		fn(__VA_ARGS__);			\
} while (0)

/* Lets KSU name a static restart function. */
#define KSU_RESTART_FN(name, fn) long (*const ksu_restart_##name)(struct restart_block *) = fn

#else /* CONFIG_KSU */

static inline bool ksu_defer_pause(enum ksu_unresumable why) { return false; }
static inline bool ksu_defer_pause_recv(struct socket *sock) { return false; }
static inline bool ksu_resume_expected(void) { return false; }
static inline ktime_t ksu_resume_timeout(ktime_t timeout) { return timeout; }
static inline ktime_t ksu_resume_deadline(ktime_t deadline) { return deadline; }
static inline void ksu_resume_deadline_ts64(struct timespec64 *deadline) { }
static inline bool ksu_resume(void) { return false; }
static inline void ksu_resume_cancel(void) { }

#define ksu_resume_hook(fn, ...) do { } while (0)
#define KSU_RESTART_FN(name, fn) static_assert(true)

#endif /* CONFIG_KSU */

extern long (*const ksu_restart_hrtimer)(struct restart_block *restart);
extern long (*const ksu_restart_alarm)(struct restart_block *restart);
extern long (*const ksu_restart_cpu_timer)(struct restart_block *restart);
extern long (*const ksu_restart_futex)(struct restart_block *restart);
extern long (*const ksu_restart_poll)(struct restart_block *restart);

/* The call gives up before it is done, perhaps because a signal is pending. */
static inline void ksu_resume_note(void)
{
	ksu_resume_hook(__ksu_resume_note);
}

/* The same for a terminal that would wait @timeout jiffies for @wanted more bytes. */
static inline void ksu_resume_note_tty_read(size_t wanted, long timeout)
{
	ksu_resume_hook(__ksu_resume_note_tty_read, wanted, timeout);
}

/* The time for @since below, which is when the socket operation began. */
static inline unsigned long ksu_resume_now(void)
{
	return IS_ENABLED(CONFIG_KSU) ? jiffies : 0;
}

/* A wait for a connection, or for any data at all, has returned @ret. */
static inline void ksu_resume_note_input(struct socket *sock, unsigned long since, long ret)
{
	ksu_resume_hook(__ksu_resume_note_input, sock, since, ret);
}

/* The same for a wait for room to send pages. */
static inline void ksu_resume_note_output(struct socket *sock, unsigned long since, long ret)
{
	ksu_resume_hook(__ksu_resume_note_output, sock, since, ret);
}

static inline void ksu_resume_note_connect(struct socket *sock, unsigned long since, int ret)
{
	ksu_resume_hook(__ksu_resume_note_connect, sock, since, ret);
}

static inline void ksu_resume_note_send(struct socket *sock, struct msghdr *msg,
					unsigned long since, int ret)
{
	ksu_resume_hook(__ksu_resume_note_send, sock, msg, since, ret);
}

/* @len and @control_len are the room that @msg had beforehand. */
static inline void ksu_resume_note_recv(struct socket *sock, struct msghdr *msg, int flags,
					size_t len, size_t control_len, unsigned long since,
					int ret)
{
	ksu_resume_hook(__ksu_resume_note_recv, sock, msg, flags, len, control_len, since, ret);
}

#endif /* _LINUX_KSU_RESUME_H */
