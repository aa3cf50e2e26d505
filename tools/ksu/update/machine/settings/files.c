// SPDX-License-Identifier: GPL-2.0
/* Finds, reads and writes the files of the kernel's own file systems. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "machine/settings/knobs.h"

static int mount_new(const char *type)
{
	int context __autofd = fsopen(type, FSOPEN_CLOEXEC);

	if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		return -1;
	return fsmount(context, FSMOUNT_CLOEXEC, 0);
}

int mount_privately(const char *type)
{
	char *known __autofree = read_at(AT_FDCWD, "/proc/filesystems");
	char *line __autofree = format("\t%s\n", type);

	append(&known, "\n");
	if (strstr(known, line))
		return unless_out_of_memory(mount_new(type));
	errno = ENODEV;
	return -1;
}

int mount_to_save(struct machine_save *s, const char *type)
{
	int root = mount_privately(type);

	if (root < 0)
		machine_refuse(s, "cannot mount %s to read the machine's settings: %m", type);
	return root;
}

int mount_to_replay(struct machine_replay *r, const char *type)
{
	int root = mount_privately(type);

	return root < 0 ? replay_fail(r, "cannot mount %s: %m", type) : root;
}

/*
 * Many knobs yield their value only to a single read, so one that fills the buffer is read anew
 * with a larger. The kernel allocates as much as is asked for.
 */
char *read_at(int dir, const char *path)
{
	int fd __autofd = unless_out_of_memory(openat(dir, path, O_RDONLY | O_CLOEXEC));

	for (ssize_t room = 1024; fd >= 0; room *= 16) {
		char *text __autofree = must(malloc(room));
		ssize_t len = unless_out_of_memory(pread(fd, text, room, 0));

		if (len < 0)
			break;
		if (len < room - 1)
			return must(strndup(text, len - (len && text[len - 1] == '\n')));
	}
	return NULL;
}

int write_bytes_at(int dir, const char *path, const void *data, size_t len)
{
	int fd __autofd = openat(dir, path, O_WRONLY | O_CLOEXEC);
	ssize_t done = fd;

	while (done >= 0 && len && (done = write(fd, data, len)) > 0) {
		data += done;
		len -= done;
	}
	return done < 0 ? -1 : 0;
}

int write_at(int dir, const char *path, const char *line)
{
	char *text __autofree = format("%s\n", line);

	return write_bytes_at(dir, path, text, strlen(text));
}

char *link_name_at(int dir, const char *path)
{
	char target[PATH_MAX] = "";

	if (unless_out_of_memory(readlinkat(dir, path, target, sizeof(target) - 1)) < 0)
		return NULL;
	return format("%s", basename(target));
}

bool exists_at(int dir, const char *path)
{
	return !unless_out_of_memory(faccessat(dir, path, F_OK, 0));
}

/* O_PATH triggers no automount, and a symbolic link stands for itself. */
bool is_in_memory(const char *path)
{
	int fd __autofd = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct statfs fs;

	return !fstatfs(fd, &fs) && (fs.f_type == TMPFS_MAGIC || fs.f_type == RAMFS_MAGIC);
}

static struct dirent *next_entry(DIR *stream)
{
	struct dirent *entry;

	errno = 0;
	entry = readdir(stream);
	unless_out_of_memory(entry ? 0 : -1);
	return entry;
}

static void find_below(int dir, const char *prefix, const char *pattern, struct items *found);

/* @rest is what the pattern has after the component that @name has matched. */
static void follow(int dir, const char *prefix, const char *name, const char *rest,
		   struct items *found)
{
	char *path __autofree = format("%s%s%s", prefix, name, *rest ? "/" : "");

	if (*rest)
		find_below(dir, path, rest + (*rest == '/'), found);
	else
		items_add_text(found, 0, path);
}

static void find_below(int dir, const char *prefix, const char *pattern, struct items *found)
{
	const char *rest = strchrnul(pattern, '/'), *first = strndupa(pattern, rest - pattern);
	bool deep = !strcmp(pattern, "**");
	struct dirent *entry;
	DIR *stream;
	int fd;

	if (!strpbrk(first, "*?[(")) {
		char *path __autofree = format("%s%s", prefix, first);

		if (*rest || exists_at(dir, path))
			follow(dir, prefix, first, rest, found);
		return;
	}
	fd = openat(dir, *prefix ? prefix : ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (unless_out_of_memory(fd) < 0)
		return;
	stream = must(fdopendir(fd));
	while ((entry = next_entry(stream))) {
		const char *name = entry->d_name;

		if (!strcmp(name, ".") || !strcmp(name, "..") || fnmatch(first, name, FNM_EXTMATCH))
			continue;
		follow(dir, prefix, name, deep && entry->d_type == DT_DIR ? "**" : rest, found);
	}
	closedir(stream);
}

struct items find_paths(int dir, const char *patterns)
{
	struct items found = {};

	for (char *rest = strdupa(patterns), *pattern; (pattern = strsep(&rest, " "));)
		find_below(dir, "", pattern, &found);
	return found;
}
