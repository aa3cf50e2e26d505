/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_RESUME_CALL_H
#define _KSU_RESUME_CALL_H

#include <linux/bitfield.h>
#include <linux/ksu_resume.h>
#include <ksu/kinds/resume.h>

struct iov_iter;

/*
 * The rest of &ksu_resume_state.flags. Those from TIMED to ROOM are explained
 * with the call record, in the schema.
 */
#define KSU_RESUME_UNFINISHED	BIT(1)	/* A pending signal cut the call short. */
#define KSU_RESUME_PAUSED	BIT(2)	/* The task has parked since. */
#define KSU_RESUME_UNRESUMABLE		GENMASK(5, 3)
#define KSU_RESUME_TIMED	BIT(6)
#define KSU_RESUME_RENEWS	BIT(7)
#define KSU_RESUME_ERRNO	GENMASK(15, 8)
#define KSU_RESUME_ROOM		GENMASK(31, 16)
#define KSU_RESUME_BLOCKER	GENMASK(34, 32)	/* The why that the task holds out against. */

/* How the current task's system call is resumed, or NULL. */
ksu_resume_t ksu_resume_of_current(void);

/* Notes that it was cut short. The call's own hook has recorded any deadline. */
void ksu_resume_add_note(unsigned long flags);
/* The same for a wait that had @left jiffies to go. */
void ksu_resume_add_timed_note(unsigned long flags, long left);
void ksu_resume_note_unresumable(enum ksu_unresumable why);
const char *ksu_unresumable_name(enum ksu_unresumable why);

static inline unsigned long ksu_resume_room(size_t room)
{
	return FIELD_PREP(KSU_RESUME_ROOM, min_t(size_t, room, FIELD_MAX(KSU_RESUME_ROOM)));
}

static inline bool ksu_is_interruption(long ret)
{
	return ret == -EINTR || ret == -ERESTARTSYS || ret == -ERESTARTNOHAND;
}

/* The rest of a read() or write() of a socket. @iter is as the call first had it. */
long ksu_resume_socket_io(struct socket *sock, struct iov_iter *iter, size_t done);

#endif /* _KSU_RESUME_CALL_H */
