// SPDX-License-Identifier: GPL-2.0
/*
 * The disks of zram that are swap areas, or have no size. The kernel carries the swapped pages
 * in memory, so all that such a disk needs again is the header that mkswap has written.
 */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "machine/disks/internal.h"

#define CONTROL		"/sys/class/zram-control/"
#define HEADER_SIZE	4096

struct zram {
	struct block disk;
	char algorithm[32];
	char limit[24];
	char header[HEADER_SIZE];
};

static bool is_swap_area(const char *name)
{
	char *areas __autofree = read_file("/proc/swaps");
	char *line __autofree = format("\n/dev/%s ", name);

	return areas && strstr(areas, line);
}

static void save_area(struct machine_save *s, struct zram *zram)
{
	char *algorithms __autofree = block_text(zram->disk.name, "comp_algorithm");
	char *statistics __autofree = block_text(zram->disk.name, "mm_stat");
	int fd __autofd = block_open(zram->disk.name, O_RDONLY);
	const char *name = zram->disk.name;

	if (!algorithms || sscanf(strchrnul(algorithms, '['), "[%31[^]]", zram->algorithm) != 1 ||
	    !statistics || sscanf(statistics, "%*s %*s %*s %23s", zram->limit) != 1 ||
	    read(fd, zram->header, HEADER_SIZE) != HEADER_SIZE)
		machine_refuse(s, "cannot read the state of %s", name);
	if (block_has(name, "backing_dev", "/*"))
		machine_refuse(s, "the disk %s writes back to another. Turn its swap area off, and reset it with zramctl --reset",
			       name);
}

static void save_zram(struct machine_save *s)
{
	glob_t paths __autoglob = glob_paths("/sys/block/zram*");

	for (size_t i = 0; i < paths.gl_pathc; i++) {
		const char *name = basename(paths.gl_pathv[i]);
		struct zram zram = {};

		if (!block_read(name, &zram.disk))
			continue;
		if (is_swap_area(name))
			save_area(s, &zram);
		else if (zram.disk.sectors && !block_is_mounted(name))
			machine_refuse(s, "the disk %s keeps its contents in memory. Reset it with zramctl --reset",
				       name);
		items_add(&s->items, 0, &zram, sizeof(zram));
	}
}

/* Each read of hot_add creates the disk with the lowest number that is free. */
static int create(const char *name)
{
	while (!file_exists("/sys/block/%s", name)) {
		char *number __autofree = read_file(CONTROL "hot_add");

		if (!number)
			return -1;
	}
	return 0;
}

/* If the next kernel lacks an algorithm that the admin has chosen, changed_files.c reports it. */
static int fill(const struct zram *zram)
{
	char *size __autofree = format("%ju", (uintmax_t)zram->disk.sectors * SECTOR_SIZE);
	char *chosen __autofree = format("*[[]%s]*", zram->algorithm);
	const char *name = zram->disk.name;
	int fd __autofd = -1;

	if (!block_has(name, "comp_algorithm", chosen))
		block_write(name, "comp_algorithm", zram->algorithm);
	if (block_write(name, "disksize", size) || block_write(name, "mem_limit", zram->limit))
		return -1;
	fd = block_open(name, O_WRONLY);
	return fd < 0 || write(fd, zram->header, HEADER_SIZE) != HEADER_SIZE ? -1 : fsync(fd);
}

static void remove_unless_saved(const char *name, struct items items)
{
	items_for_each(item, items)
		if (!strcmp(((const struct zram *)item->data)->disk.name, name))
			return;
	write_file(CONTROL "hot_remove", name + strlen("zram"));
}

static int replay_zram(struct machine_replay *r, struct items items)
{
	glob_t paths __autoglob = {};

	items_for_each(item, items) {
		const struct zram *zram = (const struct zram *)item->data;

		if (create(zram->disk.name) || (zram->disk.sectors && fill(zram)))
			return replay_fail(r, "cannot set up %s: %m", zram->disk.name);
		if (block_verify(r, &zram->disk))
			return -1;
	}
	paths = glob_paths("/sys/block/zram*");
	for (size_t i = 0; i < paths.gl_pathc; i++)
		remove_unless_saved(basename(paths.gl_pathv[i]), items);
	return 0;
}

/* They come after their module, and before the swap areas. */
static const struct part zram_disks = {
	.name = "the disks of zram",
	.save = save_zram,
	.replay[STEP_LINKS] = replay_zram,
};

register_part(zram_disks);
