/* SPDX-License-Identifier: GPL-2.0 */
#ifndef KSU_SELFTESTS_CORE_H
#define KSU_SELFTESTS_CORE_H

#include "harness.h"

#define BLOCKING_FD 42

/* Opens something that is not carried, as BLOCKING_FD. */
void open_blocker(void);
/* An idle child that holds BLOCKING_FD. */
pid_t blocked_child(void);

/* Runs the statement in a child that then idles. Yields its pid once it does. */
#define IDLE_CHILD(...) ({					\
	pid_t idler_ = CHILD(__VA_ARGS__; ksu_idle());		\
	ksu_wait_blocked(idler_, SYS_pause);			\
	idler_;							\
})

/* enable_save_state() for one process, or for none if @pid is 0. */
long save_one(pid_t pid, __u32 flags);
#define mark(pid)	ASSERT_EQ(save_one(pid, 0), 0)
#define unmark(pid)	ASSERT_EQ(save_one(pid, KSU_SAVE_UNMARK), 0)

/* Runs @command with sh, which exits with 0. */
void shell(const char *command);
/* Calls reboot(), which is refused for one blocker. */
struct ksu_blocker refused_reboot(void);

#endif /* KSU_SELFTESTS_CORE_H */
