// SPDX-License-Identifier: GPL-2.0
/* Checks the user's input, and enters it in the record or concludes that. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "input/initrd.h"
#include "input/request.h"
#include "lib/bzimage.h"
#include "lib/cmdline.h"
#include "lib/process.h"
#include "lib/syscalls.h"
#include "record/file.h"
#include "record/running.h"

#define NO_FILE		"/dev/null"
#define USUAL_DEADLINE	"180"

#define reject(rec, ...) record_conclude(rec, OUTCOME_INVALID, __VA_ARGS__)

static int check_process(struct record *rec, pid_t pid)
{
	pid_t leader = process_of_thread(pid);
	struct process process;

	if (!leader || process_read(pid, &process))
		return reject(rec, "pid %d: no such process", pid);
	if (leader != pid)
		return reject(rec, "pid %d is a thread: give its process, %d", pid, leader);
	if (pid == 1)
		return reject(rec, "pid 1 cannot be kept");
	if (process.kernel_thread)
		return reject(rec, "pid %d (%s) is a kernel thread", pid, process.comm);
	if (process.zombie)
		return reject(rec, "pid %d (%s) has exited", pid, process.comm);
	return 0;
}

/* Returns the number at *@text and moves past it, or returns -1. */
static int parse_number(const char **text)
{
	const char *start = *text;
	long number = strtol(start, (char **)text, 10);

	return isdigit((unsigned char)*start) && number <= INT_MAX ? number : -1;
}

int request_pid(struct record *rec, const char *text)
{
	const char *rest = text;
	pid_t pid = parse_number(&rest);

	if (pid < 1 || *rest)
		return reject(rec, "--pid takes one process id, not '%s'", text);
	if (check_process(rec, pid))
		return -1;
	if (!pids_have(&rec->pids, pid))
		list_append(&rec->pids, pid);
	return 0;
}

static int request_descriptor(struct record *rec, struct disconnect *item, int fd)
{
	pid_t pid = item->pid;
	struct stat st;

	if (process_stat_fd(pid, fd, &st))
		return reject(rec, "--disconnect %d:%d: the process has no such descriptor", pid, fd);
	if (!S_ISSOCK(st.st_mode) && !S_ISFIFO(st.st_mode))
		return reject(rec, "--disconnect %d:%d: that is neither a socket nor a pipe", pid, fd);
	item->fd = fd;
	item->inode = st.st_ino;
	return 0;
}

/* After every request_pid(). */
int request_disconnect(struct record *rec, const char *text)
{
	const char *rest = text;
	pid_t pid = parse_number(&rest);
	bool has_fd = *rest == ':';
	struct disconnect *item;
	int fd;

	rest += has_fd;
	fd = has_fd ? parse_number(&rest) : 0;
	if (pid < 1 || fd < 0 || *rest)
		return reject(rec, "--disconnect takes PID or PID:FD, not '%s'", text);
	if (check_process(rec, pid))
		return -1;
	if (!rec->whole_system && !process_is_in_trees(&rec->pids, pid))
		return reject(rec, "--disconnect %s: pid %d is not kept; name the end that is",
			      text, pid);
	item = list_add(&rec->disconnects);
	*item = (struct disconnect){ .pid = pid, .fd = NO_NUMBER };
	return has_fd ? request_descriptor(rec, item, fd) : 0;
}

/* Returns the open file, having put its real path in @result. */
static int open_input(struct record *rec, const char *what, const char *path, const char **result)
{
	char *real __autofree = realpath(path, NULL);
	struct stat st;
	int fd;

	if (!real || stat(real, &st))
		return reject(rec, "%s %s: %m", what, path);
	if (!S_ISREG(st.st_mode))
		return reject(rec, "%s %s is %s", what, path,
			      S_ISDIR(st.st_mode) ? "a directory" : "not a regular file");
	if (!st.st_size)
		return reject(rec, "%s %s is empty", what, path);
	fd = open(real, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return reject(rec, "%s %s: %m", what, path);
	*result = intern(real);
	return fd;
}

static int request_kernel(struct record *rec, struct boot_files *files, const char *path,
			  struct kernel_image *image)
{
	int fd = open_input(rec, "kernel", path, &files->kernel);
	const char *fault;

	if (fd < 0)
		return -1;
	fault = kernel_image_read(fd, image);
	close(fd);
	return fault ? reject(rec, "kernel %s %s", path, fault) : 0;
}

static int request_initrd(struct record *rec, const char *path)
{
	char *found __autofree = NULL;
	const char *release = rec->to.release;
	int fd;

	if (!path) {
		found = find_initrd(rec->next.kernel, release);
		/* With the whole system nothing boots, so the machine's initrd is not needed. */
		if (!found && !booted_without_initrd() && !rec->whole_system)
			return reject(rec, "there is no initrd for %s: name one with --initrd",
				      release);
		path = found ?: NO_FILE;
	}
	if (!strcmp(path, NO_FILE))
		return 0;
	fd = open_input(rec, "initrd", path, &rec->next.initrd);
	return fd < 0 ? -1 : close(fd);
}

static int request_cmdline(struct record *rec, const char *append, size_t limit)
{
	char *running __autofree = must(read_file("/proc/cmdline"));
	char *line __autofree = cmdline_append(running, append);

	if (!cmdline_is_valid(append))
		return reject(rec, "--append has an unclosed quote or a control character");
	if (strlen(line) > limit)
		return reject(rec, "the command line has %zu bytes, and the kernel takes %zu",
			      strlen(line), limit);
	rec->next.command_line = intern(line);
	return 0;
}

/* The worker creates the file, and does not run in this directory. */
int request_dump(struct record *rec, const char *path)
{
	char *cwd __autofree = *path == '/' ? NULL : get_current_dir_name();
	char *whole __autofree = cwd ? format("%s/%s", cwd, path) : format("%s", path);

	if (!*path)
		return reject(rec, "--dump takes the name of a file");
	if (*whole != '/')
		return reject(rec, "--dump %s: the working directory is gone", path);
	rec->dump = intern(whole);
	return 0;
}

int request_target(struct record *rec, const char *kernel, const char *initrd, const char *append)
{
	struct kernel_image image;

	if (request_kernel(rec, &rec->next, kernel, &image))
		return -1;
	rec->to.release = intern(image.release);
	return request_initrd(rec, initrd) ?: request_cmdline(rec, append, image.max_cmdline);
}

/* The files that the last update has booted this kernel from, if it has. */
static struct boot_files booted_files(void)
{
	struct record last __autorecord = RECORD_INIT;
	struct ksu_failure failure;

	if (record_load_last(&last))
		return (struct boot_files){};
	if (is_this_kernel(&last.from))
		return last.fallback;
	if (!is_this_kernel(&last.to))
		return (struct boot_files){};
	return ksu_fell_back(&failure) ? last.fallback : last.next;
}

static bool is_running_kernel(const char *path)
{
	struct kernel_image image;

	return path && kernel_image_load(path, &image) && image.is_running;
}

/* @booted comes second: it may be no more than the --fallback of a try that failed for it. */
static int find_fallback_kernel(struct record *rec, const char *booted)
{
	char *usual __autofree = format("/boot/vmlinuz-%s", rec->from.release);
	const char *path = is_running_kernel(usual) ? usual : is_running_kernel(booted) ? booted : NULL;
	int fd;

	if (!path && !access(usual, F_OK))
		return reject(rec, "the running kernel, to fall back on, is not at %s, which is another build: name it with --fallback",
			      usual);
	if (!path)
		return reject(rec, "the running kernel, to fall back on, is not at %s: name it with --fallback",
			      usual);
	fd = open_input(rec, "kernel", path, &rec->fallback.kernel);
	return fd < 0 ? -1 : close(fd);
}

static int request_fallback_kernel(struct record *rec, const char *path, const char *booted)
{
	struct kernel_image image;

	if (!path)
		return find_fallback_kernel(rec, booted);
	if (request_kernel(rec, &rec->fallback, path, &image))
		return -1;
	return image.is_running ? 0 : reject(rec, "--fallback: %s is not the running kernel", path);
}

static int request_fallback_initrd(struct record *rec, const char *booted)
{
	char *found __autofree = NULL;
	const char *release = rec->from.release;
	const char *path;
	int fd;

	if (booted_without_initrd())
		return 0;
	found = find_initrd(rec->fallback.kernel, release);
	path = booted && !access(booted, F_OK) ? booted : found;
	if (!path && rec->whole_system)
		return 0;
	if (!path)
		return reject(rec, "there is no initrd for %s, to fall back on", release);
	fd = open_input(rec, "initrd", path, &rec->fallback.initrd);
	return fd < 0 ? -1 : close(fd);
}

static int request_deadline(struct record *rec, const char *text)
{
	const char *rest = text;
	int seconds = parse_number(&rest);

	if (seconds < 0 || *rest || seconds > KSU_MAX_DEADLINE)
		return reject(rec, "--deadline takes seconds, from 0 to %d, not '%s'",
			      KSU_MAX_DEADLINE, text);
	rec->deadline_s = seconds;
	return 0;
}

int request_fallback(struct record *rec, const char *kernel, const char *deadline)
{
	char *running __autofree = must(read_file("/proc/cmdline"));
	struct boot_files booted = booted_files();

	if (kernel && !strcmp(kernel, NO_FILE))
		return deadline ? reject(rec, "--deadline needs a fallback") : 0;

	rec->fallback.command_line = intern(running);
	return request_deadline(rec, deadline ?: USUAL_DEADLINE) ?:
	       request_fallback_kernel(rec, kernel, booted.kernel) ?:
	       request_fallback_initrd(rec, booted.initrd);
}
