// SPDX-License-Identifier: GPL-2.0
/* What /proc says of processes. */
#include <dirent.h>
#include <string.h>

#include "lib/process.h"

#define PF_KTHREAD	0x00200000

static int parse_stat(char *stat, struct process *process)
{
	char *open = strchr(stat, '('), *close = strrchr(stat, ')');
	unsigned int flags;
	long nr_threads;
	char state;

	if (!open || !close ||
	    sscanf(close, ") %c %d %*s %*s %u %*s %u %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %ld %*s %lld",
		   &state, &process->parent, &process->terminal, &flags, &nr_threads,
		   &process->start_ticks) != 6)
		return -1;
	*close = '\0';
	snprintf(process->comm, sizeof(process->comm), "%s", open + 1);
	process->kernel_thread = flags & PF_KTHREAD;
	process->leader_exited = state == 'Z' || state == 'X';
	process->zombie = process->leader_exited && nr_threads <= 1;
	return 0;
}

int process_read(pid_t pid, struct process *process)
{
	char *path __autofree = format("/proc/%d/stat", pid);
	char *stat __autofree = read_file(path);

	process->pid = pid;
	return stat ? parse_stat(stat, process) : -1;
}

/* Returns the value of the line @key in the thread's status, or NULL. */
char *process_status(pid_t tid, const char *key)
{
	char *path __autofree = format("/proc/%d/status", tid);
	char *status __autofree = read_file(path), *head __autofree = format("\n%s:\t", key);
	char *line = status ? strstr(status, head) : NULL;

	if (!line)
		return NULL;
	line += strlen(head);
	return format("%.*s", (int)strcspn(line, "\n"), line);
}

/* Returns the process that thread @tid belongs to, or 0. */
pid_t process_of_thread(pid_t tid)
{
	char *tgid __autofree = process_status(tid, "Tgid");

	return tgid ? atoi(tgid) : 0;
}

/* One that has the process's files and memory, which a main thread that has exited has not. */
pid_t process_live_thread(pid_t pid)
{
	char *path __autofree = format("/proc/%d/task", pid);
	DIR *threads = opendir(path);
	struct dirent *entry;
	pid_t found = 0;

	if (!threads)
		return pid;
	while (!found && (entry = readdir(threads))) {
		struct process thread;

		if (!process_read(atoi(entry->d_name), &thread) && !thread.leader_exited)
			found = thread.pid;
	}
	closedir(threads);
	return found ?: pid;
}

int process_stat_fd(pid_t pid, int fd, struct stat *st)
{
	char *link __autofree = format("/proc/%d/fd/%d", process_live_thread(pid), fd);

	return stat(link, st);
}

struct process *process_all(size_t *count)
{
	DIR *proc = must(opendir("/proc"));
	struct process *all = NULL;
	struct dirent *entry;

	*count = 0;
	while ((entry = readdir(proc))) {
		pid_t pid = atoi(entry->d_name);

		all = must(reallocarray(all, *count + 1, sizeof(*all)));
		if (pid && !process_read(pid, &all[*count]))
			++*count;
	}
	closedir(proc);
	return all;
}

static void swap(struct process *a, struct process *b)
{
	struct process held = *a;

	*a = *b;
	*b = held;
}

/* Returns @pids and their descendants, parents first. */
struct process *process_trees(const struct pids *pids, size_t *count)
{
	size_t total, found = 0;
	struct process *all = process_all(&total);

	for (size_t i = 0; i < total; i++)
		if (pids_have(pids, all[i].pid))
			swap(&all[found++], &all[i]);
	for (size_t parent = 0; parent < found; parent++)
		for (size_t i = found; i < total; i++)
			if (all[i].parent == all[parent].pid)
				swap(&all[found++], &all[i]);
	*count = found;
	return all;
}

bool process_is_in_trees(const struct pids *pids, pid_t pid)
{
	struct process process = { .parent = pid };

	while (!process_read(process.parent, &process))
		if (pids_have(pids, process.pid))
			return true;
	return false;
}

/* Returns a path in the unified hierarchy, such as "/system.slice/a.service". */
char *process_cgroup(pid_t pid)
{
	char *path __autofree = format("/proc/%d/cgroup", pid);
	char *lines __autofree = read_file(path);

	for (char *rest = lines, *line; (line = strsep(&rest, "\n"));)
		if (!strncmp(line, "0::", 3))
			return format("%s", line + 3);
	return NULL;
}

/* Returns the systemd unit that @cgroup is or lies in, or NULL. */
char *cgroup_unit(const char *cgroup)
{
	char *copy __autofree = format("%s", cgroup + 1);
	static const char *const types[] = { ".service", ".scope", ".socket", ".mount", ".swap" };
	char *rest = copy, *name;

	do
		name = strsep(&rest, "/");
	while (rest && ends_with(name, ".slice"));

	/* systemd puts '_' before a name that could clash with the kernel's. */
	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (ends_with(name, types[i]))
			return format("%s", name + (*name == '_'));
	return NULL;
}

/* Returns the unit of a user's service manager that @cgroup is or lies in, or NULL. */
char *cgroup_user_unit(const char *cgroup)
{
	const char *manager = strstr(cgroup, "/user@");
	const char *below = manager ? strchr(manager + 1, '/') : NULL;

	return below ? cgroup_unit(below) : NULL;
}

char *process_unit(pid_t pid)
{
	char *cgroup __autofree = process_cgroup(pid);

	return cgroup ? cgroup_unit(cgroup) : NULL;
}
