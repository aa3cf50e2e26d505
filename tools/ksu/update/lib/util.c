// SPDX-License-Identifier: GPL-2.0
/* Strings, files and programs. A failure is -1 or NULL, with errno set. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <libgen.h>
#include <spawn.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "lib/util.h"

#define PLAIN_IN_SHELL	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789@%+=:,./_-"

void close_indirect(int *fd)
{
	int error = errno;

	if (*fd >= 0)
		close(*fd);
	errno = error;
}

/* Dying is safe: systemd has whatever the worker began rolled back. */
void *must(void *allocated)
{
	if (!allocated)
		errx(EXIT_FAILURE, "out of memory");
	return allocated;
}

/*
 * Passes on the @result of a system call whose failure means that a file is absent or has no
 * value. A lack of memory must not pass for that, or state would be left out without a word.
 */
long unless_out_of_memory(long result)
{
	if (result < 0 && errno == ENOMEM)
		must(NULL);
	return result;
}

char *vformat(const char *fmt, va_list args)
{
	char *text;

	return must(vasprintf(&text, fmt, args) < 0 ? NULL : text);
}

char *format(const char *fmt, ...)
{
	return format_rest(fmt);
}

void append(char **text, const char *fmt, ...)
{
	char *more __autofree = format_rest(fmt);
	char *old __autofree = *text;

	*text = format("%s%s", old ?: "", more);
}

/* Returns @word as a shell has to be given it. */
char *shell_quote(const char *word)
{
	char *quoted = NULL;

	if (*word && !word[strspn(word, PLAIN_IN_SHELL)])
		return format("%s", word);
	append(&quoted, "'");
	for (; *word; word++)
		append(&quoted, *word == '\'' ? "'\\%c'" : "%c", *word);
	append(&quoted, "'");
	return quoted;
}

bool ends_with(const char *text, const char *suffix)
{
	size_t len = strlen(text), suffix_len = strlen(suffix);

	return len >= suffix_len && !strcmp(text + len - suffix_len, suffix);
}

bool lies_in(const char *path, const char *dir)
{
	size_t len = strlen(dir);

	return !strncmp(path, dir, len) && (!path[len] || path[len] == '/');
}

/* @patterns are a shell's, parted by spaces. */
bool matches_any_of(const char *patterns, const char *name)
{
	char *copy __autofree = format("%s", patterns);

	for (char *rest = copy, *pattern; (pattern = strsep(&rest, " "));)
		if (!fnmatch(pattern, name, FNM_NOESCAPE | FNM_EXTMATCH))
			return true;
	return false;
}

bool file_exists(const char *fmt, ...)
{
	char *path __autofree = format_rest(fmt);

	return !unless_out_of_memory(access(path, F_OK));
}

/* Returns the path without symbolic links, or NULL if it leads nowhere. */
char *real_path(const char *fmt, ...)
{
	char *path __autofree = format_rest(fmt);
	char *real = realpath(path, NULL);

	unless_out_of_memory(real ? 0 : -1);
	return real;
}

static int lacks_memory(const char *path __attr(unused), int error)
{
	return error == ENOMEM;
}

/* The pattern may have braces. */
glob_t glob_paths(const char *fmt, ...)
{
	char *pattern __autofree = format_rest(fmt);
	glob_t paths = {};
	int error = glob(pattern, GLOB_BRACE, lacks_memory, &paths);

	if (error && error != GLOB_NOMATCH)
		must(NULL);
	return paths;
}

/* Reads @fd to its end and closes it. The last newline is dropped. */
static char *read_all(int fd)
{
	FILE *file = must(fdopen(fd, "r"));
	char *text = NULL;
	size_t size;
	ssize_t len = getdelim(&text, &size, '\0', file);
	int error = unless_out_of_memory(ferror(file) ? -1 : 0) ? errno : 0;

	fclose(file);
	if (error || len < 0) {
		free(text);
		errno = error;
		return error ? NULL : format("%s", "");
	}
	if (text[len - 1] == '\n')
		text[len - 1] = '\0';
	return text;
}

char *read_file(const char *path)
{
	int fd = unless_out_of_memory(open(path, O_RDONLY | O_CLOEXEC));

	return fd < 0 ? NULL : read_all(fd);
}

char *read_attribute(const char *dir, const char *name)
{
	char *path __autofree = format("%s/%s", dir, name);

	return read_file(path);
}

static int write_text(const char *path, int flags, const char *text)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC | flags, 0644);
	int ret;

	if (fd < 0)
		return -1;
	ret = dprintf(fd, "%s\n", text);
	close(fd);
	return ret < 0 ? -1 : 0;
}

/* Writes one line to a file that exists. */
int write_file(const char *path, const char *text)
{
	return write_text(path, 0, text);
}

int sync_directory_of(const char *path)
{
	char *copy __autofree = format("%s", path);
	int dir = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int ret;

	if (dir < 0)
		return -1;
	ret = fsync(dir);
	close(dir);
	return ret;
}

static int rename_durably(const char *from, const char *to)
{
	return rename(from, to) ?: sync_directory_of(to);
}

/* Whenever the power fails, @path holds either its old text or the new. */
int replace_file(const char *path, const char *text)
{
	char *new __autofree = format("%s.new", path);

	return write_text(new, O_CREAT | O_TRUNC | O_SYNC, text) ?: rename_durably(new, path);
}

int replace_link(const char *path, const char *target)
{
	char *new __autofree = format("%s.new", path);

	unlink(new);
	return symlink(target, new) ?: rename_durably(new, path);
}

static int spawn(pid_t *pid, int output, const char *const argv[])
{
	posix_spawn_file_actions_t actions;
	int error;

	posix_spawn_file_actions_init(&actions);
	error = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) ?:
		posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO) ?:
		posix_spawnp(pid, argv[0], &actions, NULL, (char **)argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	return error;
}

/* Sets @output to what the program printed, or to why it could not be run. */
int run_program(char **output, const char *const argv[])
{
	int ends[2], error, status;
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC)) {
		*output = format("pipe: %m");
		return -1;
	}
	error = spawn(&pid, ends[1], argv);
	close(ends[1]);
	if (error) {
		close(ends[0]);
		*output = format("%s: %s", argv[0], strerror(error));
		return -1;
	}
	*output = must(read_all(ends[0]));
	return waitpid(pid, &status, 0) == pid && !status ? 0 : -1;
}

int64_t monotonic_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000LL + now.tv_nsec / 1000;
}
