// SPDX-License-Identifier: GPL-2.0
/*
 * Where the records are kept. Each is on the disk, for later boots, and the last
 * also has a copy in /run, which is read first. So within one boot it does not
 * matter whether the disk can be written.
 *
 * On the disk a record is written over a spare file, and the two then trade
 * names. Once both have room set aside, a full disk makes no difference either.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/paths.h"
#include "record/store.h"

#define RECORDS_KEPT	32
#define SPARE		STATE_DIR "/spare"

/* Enough for the plan, and for the reason why each process was lost. */
#define ROOM(len)	(8 * (off_t)(len) + (256 << 10))

static long last_id_in(const char *dir)
{
	char *link __autofree = format("%s/last", dir);
	char name[NAME_MAX + 1] = "";

	return readlink(link, name, sizeof(name) - 1) < 0 ? 0 : atol(name);
}

/* 0 if there has been no update. */
long store_last_id(void)
{
	return MAX(last_id_in(RUN_DIR), last_id_in(STATE_DIR));
}

char *store_path(long id)
{
	return format(STATE_DIR "/%ld.json", id);
}

static char *copy_of(const char *path)
{
	return format(RUN_DIR "/%s", basename(path));
}

static int make_last(const char *dir, const char *path)
{
	char *link __autofree = format("%s/last", dir);

	return last_id_in(dir) < atol(basename(path)) ? replace_link(link, basename(path)) : 0;
}

char *store_read(const char *path)
{
	char *copy __autofree = copy_of(path);

	return read_file(copy) ?: read_file(path);
}

static int open_on_disk(const char *path, int flags)
{
	/* Private, because blockers give away addresses. */
	mkdir(STATE_DIR, 0700);
	return open(path, O_WRONLY | O_CLOEXEC | flags, 0600);
}

/* Blanks cover the rest of the old text, since to truncate would give up the room. */
static int write_spare(const char *text, bool first)
{
	int fd = open_on_disk(SPARE, O_CREAT | (first ? O_TRUNC : 0));
	struct stat st;
	bool failed;

	if (fd < 0)
		return -1;
	failed = fstat(fd, &st) || dprintf(fd, "%-*s", (int)st.st_size, text) < 0 || fsync(fd);
	close(fd);
	return failed ? -1 : 0;
}

/* Whenever the power fails, @path holds either its old text or the new. */
static int write_to_disk(const char *path, const char *text)
{
	if (write_spare(text, access(path, F_OK)))
		return -1;
	if (renameat2(AT_FDCWD, SPARE, AT_FDCWD, path, RENAME_EXCHANGE) &&
	    renameat(AT_FDCWD, SPARE, AT_FDCWD, path))
		return -1;
	return sync_directory_of(path) ?: make_last(STATE_DIR, path);
}

/* Succeeds if this boot can read @text back; with @lasting, only if the next can too. */
int store_write(const char *path, const char *text, bool lasting)
{
	char *copy __autofree = copy_of(path);
	int error;

	if (!lies_in(path, STATE_DIR))
		return replace_file(path, text);

	error = write_to_disk(path, text) ? errno : 0;
	if (!replace_file(copy, text) && !make_last(RUN_DIR, path)) {
		if (!lasting)
			return 0;
	} else if (!error) {
		/* The copy must not hide what is newer. */
		unlink(copy);
	}
	errno = error;
	return error ? -1 : 0;
}

/* Gives the disk what it could not take at the time. Needs that no worker runs. */
void store_catch_up(const char *path)
{
	char *copy __autofree = copy_of(path);
	char *newer __autofree = read_file(copy), *older __autofree = read_file(path);

	if (newer && (!older || strncmp(older, newer, strlen(newer))))
		write_to_disk(path, newer);
}

static int set_aside(const char *path, int flags, off_t room)
{
	int fd = open_on_disk(path, flags);
	int ret;

	if (fd < 0)
		return -1;
	ret = fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, room) && errno != EOPNOTSUPP ? -1 : 0;
	close(fd);
	return ret;
}

/* Makes room for all that @text will grow into. For a dry run, only tries whether it could. */
int store_reserve(const char *path, const char *text)
{
	off_t room = ROOM(strlen(text));

	if (!lies_in(path, STATE_DIR))
		return set_aside(STATE_DIR, O_TMPFILE, 3 * room) && errno != EOPNOTSUPP ? -1 : 0;
	return write_to_disk(path, text) ?: set_aside(path, 0, room) ?:
	       set_aside(SPARE, O_CREAT, room);
}

/* The record @id is about to begin. Those before it need their room no more. */
int store_make_way(long id)
{
	char *oldest __autofree = store_path(id - RECORDS_KEPT);
	char *last __autofree = store_path(id - 1), *copy __autofree = copy_of(last);
	struct stat st;

	unlink(oldest);
	store_catch_up(last);
	unlink(copy);
	return stat(last, &st) ? 0 : truncate(last, st.st_size);
}
