// SPDX-License-Identifier: GPL-2.0
/* The swap areas. The kernel carries their pages in memory, so they come back empty. */
#include <fcntl.h>
#include <libmount/libmount.h>
#include <limits.h>
#include <string.h>
#include <sys/swap.h>
#include <unistd.h>

#include "machine/settings/knobs.h"

#define SWAP_FLAG_DISCARD_PAGES	0x40000

/* The start of the header that mkswap writes, after the room for a boot loader. */
#define HEADER_OFFSET	1024

struct swap_header {
	uint32_t version;
	uint32_t last_page;
	uint32_t nr_bad_pages;
	uint8_t uuid[16];
};

struct area {
	struct swap_header header;
	int priority;
	bool discards;
	char path[PATH_MAX];
};

static int read_header(const char *path, struct swap_header *header)
{
	int fd __autofd = open(path, O_RDONLY | O_CLOEXEC);

	return pread(fd, header, sizeof(*header), HEADER_OFFSET) == sizeof(*header) ? 0 : -1;
}

static void save_area(struct machine_save *s, struct libmnt_fs *fs, bool discards)
{
	struct area area = { .priority = mnt_fs_get_priority(fs), .discards = discards };

	snprintf(area.path, sizeof(area.path), "%s", mnt_fs_get_source(fs));
	if (read_header(area.path, &area.header) || area.header.version != 1)
		machine_refuse(s, "the swap area %s cannot be reached by that name. Turn it off",
			       area.path);
	items_add(&s->items, 0, &area, sizeof(area));
}

static void save_swap(struct machine_save *s)
{
	int sys __autofd = mount_to_save(s, "sysfs");
	/* It has a digit for each line of /proc/swaps. */
	char *digits __autofree = read_at(sys, "kernel/mm/ksu_swap_discard");
	struct libmnt_iter *iter = must(mnt_new_iter(MNT_ITER_FORWARD));
	struct libmnt_table *table = must(mnt_new_table());
	const char *discards = digits ?: "";
	struct libmnt_fs *fs;

	if (exists_at(AT_FDCWD, "/proc/swaps") && mnt_table_parse_swaps(table, "/proc/swaps"))
		machine_refuse(s, "cannot read /proc/swaps");
	while (!mnt_table_next_fs(table, iter, &fs))
		save_area(s, fs, *discards && *discards++ == '1');
	mnt_unref_table(table);
	mnt_free_iter(iter);
}

/* A discard of the whole area was a matter of the first swapon(), and would take long. */
static int turn_on(struct machine_replay *r, const struct area *area)
{
	int flags = area->discards ? SWAP_FLAG_DISCARD | SWAP_FLAG_DISCARD_PAGES : 0;
	struct swap_header header;

	if (area->priority >= 0)
		flags |= SWAP_FLAG_PREFER | area->priority << SWAP_FLAG_PRIO_SHIFT;
	if (read_header(area->path, &header))
		return fail_or_lose(r, "cannot read the swap area %s: %m", area->path);
	if (memcmp(&header, &area->header, sizeof(header)))
		return fail_or_lose(r, "%s is no longer the same swap area", area->path);
	if (swapon(area->path, flags))
		return fail_or_lose(r, "cannot turn on the swap area %s: %m", area->path);
	return 0;
}

/* Returns the area whose priority is the highest of those below @limit. */
static const struct area *next_below(struct items items, int limit)
{
	const struct area *best = NULL;

	items_for_each(item, items) {
		const struct area *area = (const struct area *)item->data;

		if (area->priority < limit && (!best || area->priority > best->priority))
			best = area;
	}
	return best;
}

/* An area without a priority gets the next negative one, so those have to go in their order. */
static int replay_swap(struct machine_replay *r, struct items items)
{
	int last = 0;

	items_for_each(item, items) {
		const struct area *area = (const struct area *)item->data;

		if (area->priority < 0) {
			area = next_below(items, last) ?: area;
			last = area->priority;
		}
		if (turn_on(r, area))
			return -1;
	}
	return 0;
}

static const struct part swap = {
	.name = "the swap areas",
	.save = save_swap,
	.replay[STEP_SETTINGS] = replay_swap,
};

register_part(swap);
