// SPDX-License-Identifier: GPL-2.0
/*
 * The service managers that run in containers: a systemd that is the init of a pid namespace,
 * and those of its users. A failure is -1, with errno set.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sched.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/container.h"
#include "lib/process.h"
#include "lib/times.h"

/* Returns where the private socket of @pid would be if that were such a manager, or NULL. */
static char *socket_path(pid_t pid)
{
	char *numbers __autofree = process_status(pid, "NSpid"), *cgroup __autofree = NULL;

	if (!numbers || !strchr(numbers, '\t'))
		return NULL;
	if (ends_with(numbers, "\t1"))
		return format("run/systemd/private");
	cgroup = process_cgroup(pid);
	if (!cgroup || !matches_any_of("*/user@+([0-9]).service/init.scope", cgroup))
		return NULL;
	return format("run/user/%ld/systemd/private", atol(strrchr(cgroup, '@') + 1));
}

/* The container owns the path, so no link in it may lead to one of the host's sockets. */
static int find_socket(pid_t pid)
{
	char *path __autofree = socket_path(pid), *link __autofree = format("/proc/%d/root", pid);
	int root __autofd = path ? open(link, O_PATH | O_CLOEXEC) : -1;
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS };

	if (root >= 0)
		return syscall(SYS_openat2, root, path, &how, sizeof(how));
	errno = ESRCH;
	return -1;
}

static bool is_manager(const struct process *process)
{
	int node __autofd = strcmp(process->comm, "systemd") ? -1 : find_socket(process->pid);

	return node >= 0;
}

bool container_is_manager(pid_t pid)
{
	struct process process;

	return !process_read(pid, &process) && is_manager(&process);
}

struct pids container_managers(void)
{
	size_t count;
	struct process *all __autofree = process_all(&count);
	struct pids managers = {};

	for (size_t i = 0; i < count; i++)
		if (is_manager(&all[i]))
			list_append(&managers, all[i].pid);
	return managers;
}

/* Works like fork(), but the child is in the pid namespace of @pid. */
static pid_t fork_beside(pid_t pid)
{
	int own __autofd = pidfd_open(getpid(), 0), other __autofd = pidfd_open(pid, 0);
	pid_t child;

	if (own < 0 || other < 0 || setns(other, CLONE_NEWPID))
		return -1;
	child = fork();
	/* The programs that the caller runs later must not start in the container. */
	if (child && setns(own, CLONE_NEWPID))
		abort();
	return child;
}

/* The real user stays root, so that an unprivileged container cannot trace or signal this. */
static int connect_as_owner(int fd, int node)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct stat st;

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", node);
	if (fstat(node, &st) || seteuid(st.st_uid))
		return -1;
	return connect(fd, (struct sockaddr *)&address, sizeof(address));
}

/* The exit status of @child is an errno. */
static int await_child(pid_t child)
{
	int status;

	while (TEMP_FAILURE_RETRY(waitpid(child, &status, WUNTRACED)) == child) {
		if (!WIFSTOPPED(status)) {
			errno = WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
			return errno ? -1 : 0;
		}
		kill(child, SIGKILL);
	}
	return -1;
}

/*
 * Connects @fd, which must not block, to the private socket of @manager. systemd accepts only a
 * peer that has its own uid, and a pid in its namespace. So a child makes the connection.
 */
int container_connect(int fd, pid_t manager)
{
	int node __autofd = find_socket(manager);
	pid_t child = node < 0 ? -1 : fork_beside(manager);

	if (!child)
		_exit(connect_as_owner(fd, node) ? errno : 0);
	return child < 0 ? -1 : await_child(child);
}

/* Returns how far the monotonic clock of @manager is ahead of the host's. */
int64_t container_clock_offset_us(pid_t manager)
{
	char *path __autofree = format("/proc/%d/timens_offsets", manager);
	char *offsets __autofree = read_file(path);
	long long seconds, nanoseconds;

	if (!offsets || sscanf(offsets, "monotonic %lld %lld", &seconds, &nanoseconds) != 2)
		return 0;
	return seconds * USEC_PER_SEC + nanoseconds / 1000;
}
