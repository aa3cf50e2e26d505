// SPDX-License-Identifier: GPL-2.0
/*
 * The arrays of md. The old kernel marks them clean as it shuts down, and the next one reads
 * all else from the members' superblocks. An array is started in the state read-auto, in which
 * md writes nothing, and only becomes active once it has proved to be as it was.
 *
 * A resynchronization or a rebuild goes on by itself, from where the superblocks say. They tell
 * nothing of a scrub, so that is started again at the sector that it had reached.
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "machine/attachment.h"
#include "machine/disks/internal.h"

#define NEW_ARRAY	"/sys/module/md_mod/parameters/new_array"
#define SCRUBS		"check repair"
#define BUSY_TRIES	100
#define BUSY_POLL_US	20000

enum {
	ARRAY_METADATA = FIRST_OWN_ITEM,
	ARRAY_UUID,
	ARRAY_STATE,
	ARRAY_MEMBER,
	ARRAY_SETTING,
	ARRAY_ACTION,
	ARRAY_PROGRESS,
};

struct member {
	char name[NAME_SIZE];
	char dev[24];
	char role[96];
};

struct setting {
	char file[40];
	char value[32];
};

/* The settings that no superblock holds. Most levels have only some of them. */
static const char *const setting_files[] = {
	"md/array_size", "md/fail_last_dev", "md/group_thread_cnt", "md/max_read_errors",
	"md/preread_bypass_threshold", "md/rmw_level", "md/safe_mode_delay", "md/serialize_policy",
	"md/skip_copy", "md/stripe_cache_size", "md/suspend_hi", "md/suspend_lo",
	"md/sync_force_parallel", "md/sync_max", "md/sync_min", "md/sync_speed_max",
	"md/sync_speed_min",
};

static char *member_text(const char *array, const char *member, const char *file)
{
	char *path __autofree = format("md/dev-%s/%s", member, file);

	return block_text(array, path) ?: format("missing");
}

static char *role_of(const char *array, const char *member)
{
	char *state __autofree = member_text(array, member, "state");
	char *slot __autofree = member_text(array, member, "slot");

	return format("%s (slot %s)", state, slot);
}

static void check_member(struct machine_save *s, const char *array, const char *member)
{
	char *state __autofree = member_text(array, member, "state");

	for (char *rest = state, *flag; (flag = strsep(&rest, ","));)
		if (!matches_any_of("failfast in_sync spare write_mostly", flag))
			machine_refuse(s,
				       "%s has the state \"%s\" in the array %s. Remove it with mdadm --remove",
				       member, flag, array);
}

static void save_members(struct machine_save *s, const char *array, struct items *items)
{
	glob_t paths __autoglob = glob_paths("/sys/block/%s/md/dev-*", array);

	for (size_t i = 0; i < paths.gl_pathc; i++) {
		char *name __autofree = format("%s", basename(paths.gl_pathv[i]) + strlen("dev-"));
		char *dev __autofree = member_text(array, name, "block/dev");
		char *role __autofree = role_of(array, name);
		struct member member = {};

		check_member(s, array, name);
		copy_text(member.name, name);
		copy_text(member.dev, dev);
		copy_text(member.role, role);
		items_add(items, ARRAY_MEMBER, &member, sizeof(member));
	}
}

/* A limit on the speed is followed by "(local)", or by "(system)" if it is the sysctl's. */
static char *read_setting(const char *array, const char *file)
{
	char *value = block_text(array, file);

	if (value && ends_with(value, "(system)"))
		strcpy(value, "system");
	if (value)
		*strchrnul(value, ' ') = '\0';
	return value;
}

static void save_settings(const char *array, struct items *items)
{
	for (size_t i = 0; i < ARRAY_SIZE(setting_files); i++) {
		char *value __autofree = read_setting(array, setting_files[i]);
		struct setting setting = {};

		if (!value)
			continue;
		copy_text(setting.file, setting_files[i]);
		copy_text(setting.value, value);
		items_add(items, ARRAY_SETTING, &setting, sizeof(setting));
	}
}

/* Returns why the array cannot be carried, or NULL. */
static const char *array_blocker(const char *name)
{
	if (block_has(name, "md/metadata_version", "external:*"))
		return "has metadata that mdmon keeps. Stop it with mdadm --stop";
	if (!block_has(name, "md/array_state", "active* clean read* write-pending"))
		return "is inactive or broken. Stop it with mdadm --stop";
	if (block_has(name, "md/metadata_version", "none"))
		return "has no superblocks. Stop it with mdadm --stop";
	if (matches_any_of("md_*", name))
		return "has a name in place of a number. Assemble it as /dev/mdN";
	if (block_has(name, "md/bitmap/location", "file") ||
	    block_has(name, "md/bitmap/metadata", "clustered"))
		return "has its bitmap in a file or a cluster. Use mdadm --grow --bitmap=none";
	if (block_has(name, "md/sync_action", "frozen"))
		return "is frozen. Thaw it with mdadm --action=idle";
	if (block_has(name, "md/sync_action", SCRUBS) && block_number(name, "md/mismatch_cnt"))
		return "is being scrubbed, and its count of mismatches would be lost. Wait, or end that with mdadm --action=idle";
	if (block_has(name, "md/sync_action", "recover") &&
	    block_has(name, "md/metadata_version", "0.9*"))
		return "is being rebuilt, which its old metadata cannot record. Wait with mdadm --wait";
	if (block_has(name, "md/sync_action", "reshape") ||
	    !block_has(name, "md/reshape_position", "none"))
		return "is being reshaped. Wait with mdadm --wait";
	return NULL;
}

static void save_text(struct items *items, uint32_t type, const char *array, const char *file)
{
	char *text __autofree = block_text(array, file);

	items_add_text(items, type, text ?: "");
}

static void save_array(struct survey *survey, const struct block *disk, struct items *items)
{
	char *level __autofree = block_text(disk->name, "md/level");
	char *alias __autofree = format("md-%s", level ?: "");
	const char *why = array_blocker(disk->name);

	if (why) {
		machine_refuse(survey->s, "the array %s %s", disk->name, why);
		return;
	}
	save_text(items, ARRAY_METADATA, disk->name, "md/metadata_version");
	save_text(items, ARRAY_UUID, disk->name, "md/uuid");
	save_text(items, ARRAY_STATE, disk->name, "md/array_state");
	save_text(items, ARRAY_PROGRESS, disk->name, "md/sync_completed");
	save_text(items, ARRAY_ACTION, disk->name, "md/sync_action");
	save_members(survey->s, disk->name, items);
	save_settings(disk->name, items);
	need_driver(survey, "", "md_mod", "the array %s", disk->name);
	need_driver(survey, alias, level ?: "", "the array %s", disk->name);
}

/* An array that has just started is busy for a moment, while md looks for work to do. */
static int tell_array(struct machine_replay *r, const char *array, const char *file,
		      const char *text)
{
	for (int tries = BUSY_TRIES; block_write(array, file, text); usleep(BUSY_POLL_US))
		if (errno != EBUSY || !--tries)
			return replay_fail(r, "cannot write %s to %s of %s: %m", text, file, array);
	return 0;
}

/* verify_members() notices a member that could not be added. */
static int assemble(struct machine_replay *r, const char *array, struct items items)
{
	bool read_only = !strcmp(items_text(items, ARRAY_STATE), "readonly");

	if (write_file(NEW_ARRAY, array))
		return replay_fail(r, "cannot create the array %s: %m", array);
	if (tell_array(r, array, "md/metadata_version", items_text(items, ARRAY_METADATA)))
		return -1;
	items_for_each(item, items)
		if (item->type == ARRAY_MEMBER)
			block_write(array, "md/new_dev", ((const struct member *)item->data)->dev);
	if (tell_array(r, array, "md/array_state", read_only ? "readonly" : "read-auto"))
		return -1;
	if (!block_has(array, "md/uuid", items_text(items, ARRAY_UUID)))
		give_up("cannot restore the disks: %s is now another array", array);
	return 0;
}

/* A rebuild may have ended between the save and the jump. */
static bool has_same_role(const char *old, const char *now)
{
	return !strcmp(old, now) ||
	       (strstr(old, "spare") && strstr(now, "in_sync") &&
		!strcmp(strchr(old, '('), strchr(now, '(')));
}

/* The fallback goes on with an array that has lost a member, as a boot would. */
static int verify_members(struct machine_replay *r, const char *array, struct items items)
{
	items_for_each(item, items) {
		char *role __autofree = NULL, *change __autofree = NULL;
		const struct member *member = (const struct member *)item->data;

		if (item->type != ARRAY_MEMBER)
			continue;
		role = role_of(array, member->name);
		if (has_same_role(member->role, role))
			continue;
		change = format("%s was %s in the array %s, and is now %s", member->name,
				member->role, array, role);
		if (!is_fallback())
			return replay_fail(r, "%s", change);
		replay_lose(r, "%s", change);
	}
	return 0;
}

static int replay_settings(struct machine_replay *r, const char *array, struct items items)
{
	items_for_each(item, items) {
		char *value __autofree = NULL;
		const struct setting *setting = (const struct setting *)item->data;

		if (item->type != ARRAY_SETTING)
			continue;
		value = read_setting(array, setting->file);
		if (strcmp(value ?: "", setting->value) &&
		    tell_array(r, array, setting->file, setting->value))
			return -1;
	}
	return 0;
}

/* A scrub that was waiting for another array has not left its sync_min yet. */
static int resume_scrub(struct machine_replay *r, const char *array, struct items items)
{
	char *sector __autofree = format("%lld", atoll(items_text(items, ARRAY_PROGRESS)));
	const char *action = items_text(items, ARRAY_ACTION);

	if (!matches_any_of(SCRUBS, action))
		return 0;
	if (strcmp(sector, "0") && tell_array(r, array, "md/sync_min", sector))
		return -1;
	return tell_array(r, array, "md/sync_action", action);
}

static int set_up_array(struct machine_replay *r, const struct block *disk, struct items items)
{
	if (assemble(r, disk->name, items) || verify_members(r, disk->name, items))
		return -1;
	/* Some settings cannot be changed once a resynchronization runs. */
	if (replay_settings(r, disk->name, items) || resume_scrub(r, disk->name, items))
		return -1;
	if (!matches_any_of("read*", items_text(items, ARRAY_STATE)) &&
	    tell_array(r, disk->name, "md/array_state", "active"))
		return -1;
	/* The kernel reads the partition table at the first open. */
	close(block_open(disk->name, O_RDONLY));
	return 0;
}

const struct disk_ops array_ops = {
	.names = "md*",
	.save = save_array,
	.set_up = set_up_array,
};
