/* SPDX-License-Identifier: GPL-2.0 */
/* What /proc says of processes. */
#ifndef KSU_PROCESS_H
#define KSU_PROCESS_H

#include <sys/stat.h>

#include "lib/list.h"

struct process {
	pid_t pid;
	pid_t parent;
	bool kernel_thread;
	bool leader_exited;
	bool zombie;
	unsigned int terminal;
	long long start_ticks;
	char comm[64];
};

int process_read(pid_t pid, struct process *process);
char *process_status(pid_t tid, const char *key);
pid_t process_of_thread(pid_t tid);
pid_t process_live_thread(pid_t pid);
int process_stat_fd(pid_t pid, int fd, struct stat *st);
struct process *process_all(size_t *count);
struct process *process_trees(const struct pids *pids, size_t *count);
bool process_is_in_trees(const struct pids *pids, pid_t pid);
char *process_cgroup(pid_t pid);
char *cgroup_unit(const char *cgroup);
char *cgroup_user_unit(const char *cgroup);
char *process_unit(pid_t pid);

#endif /* KSU_PROCESS_H */
