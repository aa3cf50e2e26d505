/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The hooks that let a system call go on after a pause has interrupted it, so that the
 * program notices nothing. kernel/ksu/kinds/resume/call.c explains how they work
 * together.
 */
#ifndef _LINUX_KSU_RESUME_H
#define _LINUX_KSU_RESUME_H

#include <linux/ktime.h>
#include <linux/sched/signal.h>

struct msghdr;
struct socket;

/*
 * Set in &ksu_resume_state.flags while a call is being resumed, so that it keeps the
 * deadline that it had. The other bits are private to kernel/ksu/kinds/resume/.
 */
#define KSU_RESUME_KEEP_DEADLINE BIT(0)

/* The waits that could not be resumed if a pause interrupted them. */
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
 * A wait that cannot be resumed calls this before it gives up for a pending signal. If
 * a pause is all that is pending, this puts the pause off until the system call has
 * ended, and returns true. The caller must then go on waiting.
 */
bool ksu_defer_pause(enum ksu_unresumable why);
/*
 * Does the same for a receive on a stream that has already copied some data. Returns
 * false if the rest of the receive can be resumed.
 */
bool ksu_defer_pause_recv(struct socket *sock);
/* Returns whether KSU has cut the current call short, rather than an error or a signal. */
bool ksu_resume_expected(void);
/* Works like ksu_resume_deadline(), for a relative timeout. KTIME_MAX means no timeout. */
ktime_t ksu_resume_timeout(ktime_t timeout);

/*
 * Takes the deadline that a call has just computed, and returns the deadline to use. A
 * new call gets @deadline back. A call that is being resumed gets the deadline that it
 * computed when it first began.
 */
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

/*
 * The signal code calls this if no handler is to run. Returns true if it has resumed
 * the system call, which then must not be restarted in the usual way.
 */
static inline bool ksu_resume(void)
{
	return unlikely(current->ksu.resume.flags) && __ksu_resume();
}

/* The signal code calls this if a handler is to run. The interrupted call keeps its result. */
static inline void ksu_resume_cancel(void)
{
	current->ksu.resume.flags = 0;
}

/* Calls @fn only if a signal is pending, which keeps the hooks cheap. */
#define ksu_resume_hook(fn, ...)			\
do {							\
	if (signal_pending(current))			\
		fn(__VA_ARGS__);			\
} while (0)

/* Makes the static restart function @fn known to KSU as ksu_restart_@name. */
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

/* Notes that the current call returns before it is done, if a pending signal may be the cause. */
static inline void ksu_resume_note(void)
{
	ksu_resume_hook(__ksu_resume_note);
}

/* Does the same for a terminal that would have waited @timeout jiffies for @wanted more bytes. */
static inline void ksu_resume_note_tty_read(size_t wanted, long timeout)
{
	ksu_resume_hook(__ksu_resume_note_tty_read, wanted, timeout);
}

/* Call this before a socket operation, and pass the result as @since to the hooks below. */
static inline unsigned long ksu_resume_now(void)
{
	return IS_ENABLED(CONFIG_KSU) ? jiffies : 0;
}

/* Call this after accept(), or a wait for the first data, has returned @ret. */
static inline void ksu_resume_note_input(struct socket *sock, unsigned long since, long ret)
{
	ksu_resume_hook(__ksu_resume_note_input, sock, since, ret);
}

/* Call this after a wait for room to send pages has returned @ret. */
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

/* @len and @control_len are the sizes that the two buffers of @msg had before the receive. */
static inline void ksu_resume_note_recv(struct socket *sock, struct msghdr *msg, int flags,
					size_t len, size_t control_len, unsigned long since,
					int ret)
{
	ksu_resume_hook(__ksu_resume_note_recv, sock, msg, flags, len, control_len, since, ret);
}

#endif /* _LINUX_KSU_RESUME_H */
