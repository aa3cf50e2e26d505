// SPDX-License-Identifier: GPL-2.0
/*
 * The scheduling of kernel threads. Each is known by its name, and those that share a name
 * by their order. The workers of workqueues come and go, and have their settings in sysfs.
 * So one that has been given settings of its own blocks the update.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stddef.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "machine/settings/knobs.h"

#define PF_WQ_WORKER		0x00000020
#define PF_KTHREAD		0x00200000
#define PF_NO_SETAFFINITY	0x04000000

#define MAX_CPUS		8192

/* Its item ends with the last byte of @cpus that the kernel has filled in. */
struct kthread {
	char name[64];
	pid_t pid;
	unsigned int flags;
	int policy;
	struct sched_param param;
	int nice;
	cpu_set_t cpus[MAX_CPUS / CPU_SETSIZE];
};

/* The numbers of interrupts change, so irq/24-aerdrv is known as irq/N-aerdrv. */
static void set_name(struct kthread *thread, const char *name)
{
	const char *handler = strncmp(name, "irq/", strlen("irq/")) ? NULL : strchr(name, '-');

	snprintf(thread->name, sizeof(thread->name), "%s%s", handler ? "irq/N" : "",
		 handler ?: name);
}

static bool read_stat(int proc, struct kthread *thread)
{
	char *path __autofree = format("%d/stat", thread->pid);
	char *stat __autofree = read_at(proc, path);
	char *end = stat ? strrchr(stat, ')') : NULL;

	if (!end || sscanf(end, ") %*c %*d %*d %*d %*d %*d %u", &thread->flags) != 1)
		return false;
	*end = '\0';
	set_name(thread, strchr(stat, '(') + 1);
	return true;
}

static void add_thread(struct items *threads, int proc, pid_t pid)
{
	struct kthread thread = { .pid = pid };
	long len;

	if (!read_stat(proc, &thread) || !(thread.flags & PF_KTHREAD))
		return;
	thread.policy = sched_getscheduler(pid);
	thread.nice = getpriority(PRIO_PROCESS, pid);
	sched_getparam(pid, &thread.param);
	/* This fails too if the thread has ended before one of the calls above. */
	len = syscall(SYS_sched_getaffinity, pid, sizeof(thread.cpus), thread.cpus);
	if (len > 0)
		items_add(threads, 0, &thread, offsetof(struct kthread, cpus) + len);
}

/* Kernel threads are in session 0. That test spares reading a file for each process. */
static int find_threads(struct items *threads, int proc)
{
	struct dirent **entries;
	int count = scandirat(proc, ".", &entries, NULL, NULL);

	if (count < 0)
		return -1;
	for (int i = 0; i < count; i++) {
		pid_t pid = atoi(entries[i]->d_name);

		if (pid > 0 && !getsid(pid))
			add_thread(threads, proc, pid);
		free(entries[i]);
	}
	free(entries);
	return 0;
}

static struct kthread thread_of(const struct item *item)
{
	struct kthread thread = {};

	memcpy(&thread, item->data, item->len);
	return thread;
}

/* The kernel gives a worker one of two nice values, unless its workqueue has another. */
static void check_worker(struct machine_save *s, const struct kthread *worker)
{
	if (worker->policy != SCHED_OTHER ||
	    (worker->nice && worker->nice != PRIO_MIN && !has_been_written("*/workqueue/*/nice")))
		machine_refuse(s, "the scheduling of the worker %s (pid %d) has been changed, which cannot be carried. Set it back with chrt or renice",
			       worker->name, worker->pid);
}

static void save_threads(struct machine_save *s)
{
	int proc __autofd = mount_to_save(s, "proc");
	struct items threads __autoitems = {};

	if (proc >= 0 && find_threads(&threads, proc))
		machine_refuse(s, "cannot list the kernel's threads: %m");
	items_for_each(item, threads) {
		struct kthread thread = thread_of(item);

		if (thread.flags & PF_WQ_WORKER)
			check_worker(s, &thread);
		else
			items_add(&s->items, 0, item->data, item->len);
	}
}

/* Returns the first thread that is called @name, and clears its name so that it is taken once. */
static const struct item *take_thread(struct items threads, const char *name)
{
	items_for_each(item, threads) {
		if (!strcmp(item->data, name)) {
			((struct kthread *)item->data)->name[0] = '\0';
			return item;
		}
	}
	return NULL;
}

static void replay_thread(struct machine_replay *r, const struct kthread *old,
			  const struct kthread *now)
{
	bool same_policy = old->policy == now->policy &&
			   old->param.sched_priority == now->param.sched_priority;
	bool overridden = matches_any_of("rcu*", old->name) &&
			  is_overridden(r, "kthreads/rcu_policy");

	if (old->nice != now->nice && setpriority(PRIO_PROCESS, now->pid, old->nice) &&
	    errno != ESRCH)
		replay_warn(r, "cannot set the nice value of the kernel thread %s: %m", old->name);
	if (!same_policy && !overridden && sched_setscheduler(now->pid, old->policy, &old->param) &&
	    errno != ESRCH)
		replay_warn(r, "cannot set the policy of the kernel thread %s: %m", old->name);

	if ((old->flags | now->flags) & PF_NO_SETAFFINITY ||
	    !memcmp(old->cpus, now->cpus, sizeof(old->cpus)) ||
	    is_overridden(r, "kthreads/affinity"))
		return;
	/* This fails only if the thread or all of those CPUs are gone. */
	sched_setaffinity(now->pid, sizeof(old->cpus), old->cpus);
}

static int replay_threads(struct machine_replay *r, struct items saved)
{
	int proc __autofd = mount_to_replay(r, "proc");
	struct items threads __autoitems = {};

	if (proc < 0 || find_threads(&threads, proc))
		return replay_fail(r, "cannot list the kernel's threads: %m");
	items_for_each(item, saved) {
		const struct item *match = take_thread(threads, item->data);

		if (match) {
			struct kthread old = thread_of(item), now = thread_of(match);

			replay_thread(r, &old, &now);
		}
	}
	return 0;
}

/* Links and other settings start threads, and decide which CPUs are online. */
static const struct part kernel_threads = {
	.name = "the scheduling of kernel threads",
	.save = save_threads,
	.replay[STEP_ONE_WAY] = replay_threads,
};

register_part(kernel_threads);
