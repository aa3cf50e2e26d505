// SPDX-License-Identifier: GPL-2.0
/*
 * The disks and their partitions, each with its name and device number. The mounts need
 * them, so ksu-init sets them up before the loader runs. Only the loop devices wait for that.
 */
#include <linux/fs.h>
#include <string.h>

#include "machine/attachment.h"
#include "machine/disks/internal.h"

#define PART_NAME	"the disks"

static const struct disk_ops *const disk_types[NR_DISK_TYPES] = {
	[DISK_DRIVE] = &drive_ops,
	[DISK_ARRAY] = &array_ops,
	[DISK_MAPPING] = &mapping_ops,
	[DISK_LOOP] = &loop_ops,
};

static const struct {
	const char *names;
	const char *why;
} refusals[] = {
	{ "ram*", "keeps its contents in memory. Unload the module brd" },
	{ "drbd* etherd* nbd* rbd*", "is reached over the network. Disconnect it" },
	{ "bcache*", "is cached by bcache, which cannot be carried. Stop it" },
	{ "*", "is of a kind that cannot be carried. Remove it" },
};

/* The drivers in the initrds of the next kernel and of the fallback. */
static struct items chosen_drivers[2];

/* Drivers such as nbd create empty disks in advance. The next kernel's will do so too. */
static void refuse_unless_empty(struct machine_save *s, const struct block *disk)
{
	size_t i = 0;

	while (!matches_any_of(refusals[i].names, disk->name))
		i++;
	if (disk->sectors && !(matches_any_of("nbd* ram*", disk->name) &&
			       block_is_mounted(disk->name)))
		machine_refuse(s, "the disk %s %s", disk->name, refusals[i].why);
}

static void save_disk(struct survey *survey, const char *name);

/* Saves the disks that @name is made of, or that its members are partitions of. */
static void save_lower_disks(struct survey *survey, const char *name)
{
	glob_t links __autoglob = glob_paths("/sys/block/%s/slaves/*", name);

	for (size_t i = 0; i < links.gl_pathc; i++) {
		char *dir __autofree = real_path("%s", links.gl_pathv[i]);

		if (!dir)
			continue;
		if (block_number(basename(dir), "partition"))
			*strrchr(dir, '/') = '\0';
		save_disk(survey, basename(dir));
	}
}

static void save_disk(struct survey *survey, const char *name)
{
	enum disk_type type = 0;
	struct items items = {};
	struct block disk;

	items_for_each(seen, survey->seen)
		if (!strcmp(seen->data, name))
			return;
	items_add_text(&survey->seen, 0, name);
	/* Opening a node of md is enough to leave an array behind that has nothing in it. */
	if (!block_read(name, &disk) || block_has(name, "md/array_state", "clear"))
		return;
	/* These have a part of their own, and a blocker of their own. */
	if (matches_any_of("zram*", name) || is_on_iscsi(name))
		return;
	while (type < NR_DISK_TYPES && !matches_any_of(disk_types[type]->names, name))
		type++;
	if (type == NR_DISK_TYPES) {
		refuse_unless_empty(survey->s, &disk);
		return;
	}
	if (type != DISK_DRIVE)
		save_lower_disks(survey, name);
	items_add(&items, ITEM_DISK, &disk, sizeof(disk));
	partitions_save(&disk, &items);
	disk_types[type]->save(survey, &disk, &items);
	items_add_list(&survey->s->items, type, &items);
}

/* This is the order in which a driver hands out names: sdz comes before sdaa. */
static int compare_names(const void *a, const void *b)
{
	const char *first = *(char *const *)a, *second = *(char *const *)b;

	return (int)strlen(first) - (int)strlen(second) ?: strcmp(first, second);
}

/* Saves the disks, with the drives first, and returns the drivers that the machine needs. */
static struct items take_survey(struct machine_save *s)
{
	glob_t paths __autoglob = glob_paths("/sys/block/*");
	struct survey survey = { .s = s };

	qsort(paths.gl_pathv, paths.gl_pathc, sizeof(*paths.gl_pathv), compare_names);
	for (size_t i = 0; i < paths.gl_pathc; i++)
		if (matches_any_of(drive_ops.names, basename(paths.gl_pathv[i])))
			save_disk(&survey, basename(paths.gl_pathv[i]));
	for (size_t i = 0; i < paths.gl_pathc; i++)
		save_disk(&survey, basename(paths.gl_pathv[i]));
	mappings_check_unloaded(&survey);
	iscsi_check(s);
	need_filesystems(&survey);
	items_free(&survey.seen);
	return survey.drivers;
}

struct items disks_choose_drivers(bool for_fallback)
{
	struct machine_save s = {};

	items_free(&chosen_drivers[for_fallback]);
	chosen_drivers[for_fallback] = take_survey(&s);
	items_free(&s.items);
	items_free(&s.blockers);
	return chosen_drivers[for_fallback];
}

static void refuse_newcomers(struct machine_save *s, struct items drivers, struct items chosen)
{
	items_for_each(item, drivers) {
		const struct driver *driver = (const struct driver *)item->data;

		if (chosen.len && !has_driver(chosen, driver))
			machine_refuse(s,
				       "%s has appeared since the next kernel was loaded. Try again",
				       driver->user);
	}
}

static void save_disks(struct machine_save *s)
{
	struct items drivers = take_survey(s);

	for (size_t i = 0; s->paused && i < ARRAY_SIZE(chosen_drivers); i++)
		refuse_newcomers(s, drivers, chosen_drivers[i]);
	items_free(&drivers);
}

static int set_up_disk(struct machine_replay *r, const struct item *list)
{
	struct items items = item_children(list);
	const struct block *disk = disk_of(list);

	return disk_types[list->type]->set_up(r, disk, items) ?: block_verify(r, disk) ?:
	       partitions_set_up(r, disk, items);
}

/* Repeats blockdev --setro, for what is not read-only by its nature. */
static int protect_disk(struct machine_replay *r, const struct item *list)
{
	int on = 1;

	items_for_each(item, item_children(list)) {
		const struct block *block = (const struct block *)item->data;

		if (item->type < FIRST_OWN_ITEM && block->read_only && block->sectors &&
		    block_has(block->name, "ro", "0") && block_ioctl(block->name, BLKROSET, &on))
			return replay_fail(r, "cannot make %s read-only: %m", block->name);
	}
	return 0;
}

/*
 * Applies @action to the loop devices, or to all other disks. The fallback goes on without a
 * disk that fails, because nothing is left after it. If a mount needs that disk, it fails too.
 */
static int for_disks(struct machine_replay *r, struct items disks, bool loops,
		     int (*action)(struct machine_replay *r, const struct item *list))
{
	items_for_each(list, disks) {
		bool is_loop = list->type == DISK_LOOP;

		if (is_loop != loops || !action(r, list))
			continue;
		if (!is_fallback())
			return -1;
		replay_lose(r, "%s", r->error);
		free(r->error);
		r->error = NULL;
	}
	return 0;
}

/* A disk is protected last, or an array that is made of it would be read-only too. */
static int set_up_all(struct machine_replay *r, struct items disks, bool loops)
{
	return for_disks(r, disks, loops, set_up_disk) ?: for_disks(r, disks, loops, protect_disk);
}

void disks_set_up(struct items attachment)
{
	struct items disks = attachment_part(attachment, PART_NAME);
	struct machine_replay r = { .attachment = attachment };

	drives_await(disks);
	if (set_up_all(&r, disks, false))
		give_up("cannot restore " PART_NAME ": %s", r.error);
}

static int replay_loops(struct machine_replay *r, struct items disks)
{
	return set_up_all(r, disks, true);
}

static int replay_removals(struct machine_replay *r, struct items disks)
{
	return for_disks(r, disks, false, mapping_defer_removal);
}

static const struct part disks_part = {
	.name = PART_NAME,
	.save = save_disks,
	/* They come first, since swap and the settings of queues may refer to them. */
	.replay[STEP_MODULES] = replay_loops,
	.replay[STEP_SETTINGS] = drives_delete_strangers,
	.replay[STEP_ONE_WAY] = replay_removals,
};

register_part(disks_part);
