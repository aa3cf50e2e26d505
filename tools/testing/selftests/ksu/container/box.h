/* SPDX-License-Identifier: GPL-2.0 */
/* Processes in a pid namespace of their own. Their /proc stays that of the initial one. */
#ifndef KSU_SELFTESTS_BOX_H
#define KSU_SELFTESTS_BOX_H

#include <sched.h>

#include "harness.h"

/* Runs the statements as the init of a new namespace, below a child that waits for it. */
#define BOX(...) CHILD(ASSERT_OK(unshare(CLONE_NEWPID)); ksu_join(CHILD(__VA_ARGS__)))

/* Says that the calling thread is ready, and returns once it has come through with its ids. */
void hold(const char *name);
/* Waits for the threads with these names. The second update saves what the first has restored. */
#define update_with(...) update_with_all((const char *[]){ __VA_ARGS__, NULL })
void update_with_all(const char *const *names);

/* The target of the link @name in the calling thread's ns/, or "none". */
char *namespace(const char *name);
void set_next_pid(pid_t pid);
/* Reaps the child @pid. */
int status_of(pid_t pid);

#endif /* KSU_SELFTESTS_BOX_H */
