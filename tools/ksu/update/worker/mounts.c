// SPDX-License-Identifier: GPL-2.0
/* What is mounted. */
#include <string.h>
#include <sys/sysmacros.h>

#include "worker/mounts.h"

static void unescape(char *text)
{
	char *to = text;

	for (; *text; text++) {
		unsigned int byte = *text;

		if (byte == '\\' && sscanf(text + 1, "%3o", &byte) == 1)
			text += 3;
		*to++ = byte;
	}
	*to = '\0';
}

static void add_mount(struct mounts *mounts, const char *line)
{
	const char *rest = strstr(line, " - ");
	unsigned int major, minor;
	struct mount mount;

	if (!rest || sscanf(line, "%d %d %u:%u %ms %ms", &mount.id, &mount.parent, &major, &minor,
			    &mount.root, &mount.point) != 6)
		return;
	mount.dev = makedev(major, minor);
	mount.type = format("%.*s", (int)strcspn(rest + 3, " "), rest + 3);
	mount.writable = !strncmp(strrchr(rest, ' '), " rw", strlen(" rw"));
	unescape(mount.point);
	mounts->all = must(reallocarray(mounts->all, mounts->count + 1, sizeof(mount)));
	mounts->all[mounts->count++] = mount;
}

/* There are none if @pid has exited. */
struct mounts mounts_of(pid_t pid)
{
	char *path __autofree = format("/proc/%d/mountinfo", pid);
	char *lines __autofree = read_file(path);
	struct mounts mounts = {};

	for (char *rest = lines, *line; (line = strsep(&rest, "\n"));)
		add_mount(&mounts, line);
	return mounts;
}

void mounts_free(struct mounts *mounts)
{
	for_each_mount(mount, mounts) {
		free(mount->root);
		free(mount->point);
		free(mount->type);
	}
	free(mounts->all);
}

const struct mount *mounts_parent(const struct mounts *mounts, const struct mount *mount)
{
	for_each_mount(other, mounts)
		if (other->id == mount->parent && other != mount)
			return other;
	return NULL;
}

/* The others are its binds. */
const struct mount *mounts_first_of(const struct mounts *mounts, dev_t dev)
{
	const struct mount *first = NULL;

	for_each_mount(mount, mounts)
		if (mount->dev == dev &&
		    (!first || (strcmp(first->root, "/") && !strcmp(mount->root, "/"))))
			first = mount;
	return first;
}
