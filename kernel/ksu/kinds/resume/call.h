/* SPDX-License-Identifier: GPL-2.0 */
/* What the files of this folder share. call.c explains what a note is. */
#ifndef _KSU_RESUME_CALL_H
#define _KSU_RESUME_CALL_H

#include <linux/bitfield.h>
#include <linux/ksu_resume.h>
#include <ksu/kinds/resume.h>

struct iov_iter;

/* The bits of &ksu_resume_state.flags, other than KSU_RESUME_KEEP_DEADLINE. */

/* A pending signal has cut the call short. */
#define KSU_RESUME_UNFINISHED	BIT(1)
/* The task has parked since, or an update has frozen it. */
#define KSU_RESUME_PAUSED	BIT(2)
/* An enum ksu_unresumable: the call has been cut short, and cannot be resumed. */
#define KSU_RESUME_UNRESUMABLE	GENMASK(5, 3)
/* These four are the fields of the call record, which <ksu/schema/resume.h> explains. */
#define KSU_RESUME_TIMED	BIT(6)
#define KSU_RESUME_RENEWS	BIT(7)
#define KSU_RESUME_ERRNO	GENMASK(15, 8)
#define KSU_RESUME_ROOM		GENMASK(31, 16)
/* An enum ksu_unresumable: the task has put off a pause, and is still in this wait. */
#define KSU_RESUME_BLOCKER	GENMASK(34, 32)

/* Returns the function that resumes the current task's system call, or NULL if it has no hook. */
ksu_resume_t ksu_resume_of_current(void);

/*
 * Notes that the current call is unfinished, and adds @flags. If the call has a
 * timeout argument, ksu_resume_deadline() has already recorded the deadline.
 */
void ksu_resume_add_note(unsigned long flags);
/* Does the same for a wait on a socket or terminal whose timeout had @left jiffies to go. */
void ksu_resume_add_timed_note(unsigned long flags, long left);
/* Notes that the current call has been cut short and cannot be resumed, unless @why is NONE. */
void ksu_resume_note_unresumable(enum ksu_unresumable why);
/* Returns a description of the wait for a message, or NULL for KSU_UNRESUMABLE_NONE. */
const char *ksu_unresumable_name(enum ksu_unresumable why);

static inline unsigned long ksu_resume_room(size_t room)
{
	return FIELD_PREP(KSU_RESUME_ROOM, min_t(size_t, room, FIELD_MAX(KSU_RESUME_ROOM)));
}

static inline bool ksu_is_interruption(long ret)
{
	return ret == -EINTR || ret == -ERESTARTSYS || ret == -ERESTARTNOHAND;
}

/* Finishes a read() or write() of a socket. @iter still covers the @done bytes too. */
long ksu_resume_socket_io(struct socket *sock, struct iov_iter *iter, size_t done);

#endif /* _KSU_RESUME_CALL_H */
