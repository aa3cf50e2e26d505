// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps gettys off the terminals of kept processes. A getty's unit hangs its
 * terminal up when it starts and when it stops, so it must do neither.
 */
#include <glob.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "boot/boot.h"
#include "lib/process.h"
#include "lib/systemd.h"
#include "lib/text.h"

/* ksu-getty.conf makes it a condition of each getty that this does not exist. */
#define CLAIM		RUN_DIR "/terminal-%s"
#define LOOK_AGAIN_MS	10000

static const char *const gettys[] = { "getty@%s.service", "serial-getty@%s.service" };

static bool read_link(const char *link, char path[PATH_MAX])
{
	ssize_t len = readlink(link, path, PATH_MAX - 1);

	path[len < 0 ? 0 : len] = '\0';
	return len > 0;
}

/* A daemon may still have the terminal of a login that ended long ago. */
static bool is_alive(pid_t pid, int fd)
{
	int pidfd = pidfd_open(pid, 0);
	int copy = pidfd_getfd(pidfd, fd, 0);
	bool alive = isatty(copy);

	close(copy);
	close(pidfd);
	return alive;
}

/* Not /dev/tty or /dev/tty0, which stand for another; nor a pseudo-terminal. */
static bool may_have_getty(const char *path)
{
	return matches_any_of("/dev/tty[!0]* /dev/hvc*", path);
}

static void add_open_terminals(struct texts *terminals, pid_t pid)
{
	char *pattern __autofree = format("/proc/%d/fd/*", pid);
	char path[PATH_MAX];
	glob_t links = {};

	glob(pattern, GLOB_NOSORT, NULL, &links);
	for (size_t i = 0; i < links.gl_pathc; i++)
		if (read_link(links.gl_pathv[i], path) && may_have_getty(path) &&
		    is_alive(pid, atoi(basename(links.gl_pathv[i]))))
			texts_add_new(terminals, basename(path));
	globfree(&links);
}

static void add_terminals(struct texts *terminals, pid_t pid)
{
	char *link __autofree = NULL;
	struct process process;
	char path[PATH_MAX];

	if (pid == 1 || process_read(pid, &process) || process.kernel_thread)
		return;
	link = format("/sys/dev/char/%u:%u", major(process.terminal), minor(process.terminal));
	if (process.terminal && read_link(link, path))
		texts_add_new(terminals, basename(path));
	add_open_terminals(terminals, pid);
}

static struct texts terminals_in_use(void)
{
	size_t count;
	struct process *all __autofree = process_all(&count);
	struct texts terminals = {};

	for (size_t i = 0; i < count; i++)
		add_terminals(&terminals, all[i].pid);
	return terminals;
}

/* Returns the names of the gettys for the terminals of the kept processes. */
struct texts terminal_gettys(struct record *rec)
{
	struct texts terminals __autoclear = {}, names = {};

	for_each(process, &rec->processes)
		add_terminals(&terminals, process->pid);
	for_each(terminal, &terminals)
		for (size_t i = 0; i < ARRAY_SIZE(gettys); i++)
			list_append(&names, internf(gettys[i], *terminal));
	return names;
}

static void claim(struct record *rec, const char *terminal)
{
	char *path __autofree = format(CLAIM, terminal);
	char *unit __autofree = format("ksu-terminal@%s.service", terminal);

	if (replace_file(path, terminal))
		record_warn(rec, "cannot write %s: %m", path);
	else if (systemd_start(unit))
		record_warn(rec, "cannot start %s: %s", unit, systemd_error());
}

/* After the restore, and before any getty starts. */
void terminal_claim_all(struct record *rec)
{
	struct texts terminals __autoclear = terminals_in_use();

	for_each(terminal, &terminals)
		claim(rec, *terminal);
}

static bool has_terminal(pid_t pid, const char *terminal)
{
	struct texts terminals __autoclear = {};

	add_terminals(&terminals, pid);
	return texts_have(&terminals, terminal);
}

/* One process that has @terminal, or 0. */
static pid_t find_holder(const char *terminal)
{
	size_t count;
	struct process *all __autofree = process_all(&count);

	while (count--)
		if (has_terminal(all[count].pid, terminal))
			return all[count].pid;
	return 0;
}

static void await_holder(const char *terminal, pid_t pid)
{
	struct pollfd exited = { .fd = pidfd_open(pid, 0), .events = POLLIN };

	print_line(stdout, "pid %d has %s, so no getty starts there", pid, terminal);
	while (has_terminal(pid, terminal))
		if (poll(&exited, 1, LOOK_AGAIN_MS))
			usleep(POLL_US);
	close(exited.fd);
}

static int start_if_turned_away(const char *getty)
{
	if (!systemd_number(getty, "Unit.ConditionTimestampMonotonic") || !systemd_start(getty))
		return 0;
	print_line(stderr, "cannot start %s: %s", getty, systemd_error());
	return -1;
}

/* ksu-terminal@.service. */
int terminal_release(const char *terminal)
{
	char *path __autofree = format(CLAIM, terminal);
	int ret = 0;

	for (pid_t pid; (pid = find_holder(terminal));)
		await_holder(terminal, pid);
	unlink(path);
	for (size_t i = 0; i < ARRAY_SIZE(gettys); i++) {
		char *getty __autofree = format(gettys[i], terminal);

		ret |= start_if_turned_away(getty);
	}
	return ret;
}
