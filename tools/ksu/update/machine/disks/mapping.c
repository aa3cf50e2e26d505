// SPDX-License-Identifier: GPL-2.0
/*
 * The devices of device-mapper. Their tables name other devices by number, and those numbers
 * stay, so each table is loaded as it was read. A table may hold a key, and is never shown.
 */
#include <fcntl.h>
#include <linux/dm-ioctl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "machine/disks/internal.h"

#define CONTROL		"/dev/" DM_DIR "/" DM_CONTROL_NODE
#define FIRST_ROOM	(16 << 10)
/* Other modes use algorithms that their names do not tell. */
#define CIPHERS		"*-xts-plain* *-cbc-plain* *-cbc-essiv:*"

/* A target is a struct dm_target_spec, followed by its parameters. */
enum { MAPPING_HEADER = FIRST_OWN_ITEM, MAPPING_TARGET };

/* Returns the answer, or NULL with errno set. The @data follows the @header. */
static struct dm_ioctl *ask(unsigned long request, struct dm_ioctl header, const void *data,
			    size_t len)
{
	int control __autofd = open(CONTROL, O_RDWR | O_CLOEXEC);
	struct dm_ioctl *answer = NULL;

	header.version[0] = DM_VERSION_MAJOR;
	header.flags |= DM_SECURE_DATA_FLAG;
	header.data_start = sizeof(header);
	header.data_size = sizeof(header) + len + FIRST_ROOM;
	for (; control >= 0 && !answer; header.data_size *= 2) {
		bool failed;

		answer = must(calloc(1, header.data_size));
		*answer = header;
		if (len)
			memcpy(answer + 1, data, len);
		failed = ioctl(control, request, answer);
		if (failed || answer->flags & DM_BUFFER_FULL_FLAG) {
			free(answer);
			answer = NULL;
		}
		if (failed)
			break;
	}
	return answer;
}

static int tell(unsigned long request, struct dm_ioctl header, const void *data, size_t len)
{
	struct dm_ioctl *answer __autofree = ask(request, header, data, len);

	return answer ? 0 : -1;
}

static const void *data_of(const struct dm_ioctl *answer, size_t offset)
{
	return (const char *)answer + answer->data_start + offset;
}

static const char *parameters_of(const struct dm_target_spec *target)
{
	return (const char *)(target + 1);
}

/* A device that has never had a table is no disk yet, so sysfs does not show it. */
void mappings_check_unloaded(struct survey *survey)
{
	struct dm_ioctl *list __autofree = NULL;
	const struct dm_name_list *entry;

	/* Opening the node would load the module. */
	if (!file_exists("/sys/class/misc/device-mapper"))
		return;
	list = ask(DM_LIST_DEVICES, (struct dm_ioctl){}, NULL, 0);
	if (!list) {
		machine_refuse(survey->s, "cannot list the mapped devices: %m");
		return;
	}
	for (size_t at = 0; (entry = data_of(list, at))->dev; at += entry->next) {
		struct dm_ioctl *status __autofree =
			ask(DM_DEV_STATUS, (struct dm_ioctl){ .dev = entry->dev }, NULL, 0);

		unless_out_of_memory(status ? 0 : -1);
		if (status && !(status->flags & DM_ACTIVE_PRESENT_FLAG))
			machine_refuse(survey->s,
				       "the mapped device %s has no table. Remove it with dmsetup remove",
				       entry->name);
		if (!entry->next)
			break;
	}
}

static bool has_statistics(dev_t dev)
{
	const struct {
		uint64_t sector;
		char text[16];
	} message = { .text = "@stats_list" };
	struct dm_ioctl *answer __autofree =
		ask(DM_TARGET_MSG, (struct dm_ioctl){ .dev = dev }, &message, sizeof(message));

	unless_out_of_memory(answer ? 0 : -1);
	return answer && answer->flags & DM_DATA_OUT_FLAG && *(const char *)data_of(answer, 0);
}

static const char *mapping_blocker(const struct dm_ioctl *table)
{
	if (table->flags & (DM_SUSPEND_FLAG | DM_INTERNAL_SUSPEND_FLAG))
		return "is suspended. Resume it with dmsetup resume";
	if (table->flags & DM_INACTIVE_PRESENT_FLAG)
		return "has an inactive table. Use dmsetup resume or dmsetup clear";
	if (has_statistics(table->dev))
		return "collects statistics. End that with dmstats delete";
	return NULL;
}

/*
 * The parameters begin with the cipher, such as aes-cbc-essiv:sha256, and the key. That is in
 * hex, or is :SIZE:TYPE:NAME. The kernel carries the keys of the type logon, which LUKS2 uses.
 */
static void check_crypt(struct survey *survey, const char *name, const char *parameters)
{
	char *cipher __autofree = must(strndup(parameters, strcspn(parameters, " ")));
	char type[16];

	if (sscanf(parameters, "%*s :%*u:%15[^:]", type) == 1 && strcmp(type, "logon"))
		machine_refuse(survey->s,
			       "the encrypted device %s has a key of the type %s, which cannot be carried. Close it",
			       name, type);
	if (!matches_any_of(CIPHERS, cipher))
		machine_refuse(survey->s,
			       "the encrypted device %s uses the cipher %s, which cannot be carried. Close it",
			       name, cipher);
	need_driver(survey, "", "dm_crypt", "the mapped device %s", name);
	for (char *rest = cipher, *word; (word = strsep(&rest, "-:"));) {
		char *alias __autofree = format("crypto-%s", word);

		need_driver(survey, alias, word, "the mapped device %s", name);
	}
}

/*
 * A pool writes its metadata when a file system flushes it, as each does when it is frozen
 * for the jump. Asking for its status has the same effect, and covers all other writers.
 */
static void check_pool(struct survey *survey, const struct dm_ioctl *table)
{
	char *mounts __autofree = read_file("/proc/1/mounts");
	struct dm_ioctl *answer __autofree =
		ask(DM_TABLE_STATUS, (struct dm_ioctl){ .dev = table->dev }, NULL, 0);
	const char *status = answer ? parameters_of(data_of(answer, 0)) : "";

	if (!strstr(status, " rw ") || strstr(status, " needs_check "))
		machine_refuse(survey->s,
			       "the thin pool %s is full, read-only or damaged. Extend or repair it",
			       table->name);
	if (mounts && strstr(mounts, ",nobarrier"))
		machine_refuse(survey->s,
			       "the thin pool %s may not be flushed, since a file system is mounted with nobarrier. Remount that with barrier",
			       table->name);
	need_driver(survey, "", "dm_thin_pool", "the mapped device %s", table->name);
}

/* The parameters are the origin, the store, and N if that lasts only as long as the table. */
static void check_snapshot(struct survey *survey, const struct dm_ioctl *table,
			   const char *parameters)
{
	struct dm_ioctl *answer __autofree =
		ask(DM_TABLE_STATUS, (struct dm_ioctl){ .dev = table->dev }, NULL, 0);
	const char *status = answer ? parameters_of(data_of(answer, 0)) : "";

	if (strstr(parameters, " N "))
		machine_refuse(survey->s, "the snapshot %s is not persistent. Remove it",
			       table->name);
	else if (!matches_any_of("[0-9]* Invalid", status))
		machine_refuse(survey->s, "the snapshot %s has overflowed. Extend or remove it",
			       table->name);
	need_driver(survey, "", "dm_snapshot", "the mapped device %s", table->name);
}

static void check_target(struct survey *survey, const struct dm_ioctl *table,
			 const struct dm_target_spec *target)
{
	const char *type = target->target_type;

	if (!strcmp(type, "crypt"))
		check_crypt(survey, table->name, parameters_of(target));
	else if (!strcmp(type, "thin-pool"))
		check_pool(survey, table);
	else if (!strcmp(type, "snapshot"))
		check_snapshot(survey, table, parameters_of(target));
	else if (!strcmp(type, "snapshot-origin"))
		need_driver(survey, "", "dm_snapshot", "the mapped device %s", table->name);
	else if (!strcmp(type, "snapshot-merge"))
		machine_refuse(survey->s, "a snapshot is being merged into %s. Wait for that",
			       table->name);
	else if (!strcmp(type, "multipath"))
		machine_refuse(survey->s,
			       "the multipath device %s cannot be carried. Unmount and deactivate all that is on it, and run multipath -f %s",
			       table->name, table->name);
	else if (!strcmp(type, "zero"))
		need_driver(survey, "", "dm_zero", "the mapped device %s", table->name);
	else if (!matches_any_of("error linear striped thin", type))
		machine_refuse(survey->s,
			       "the mapped device %s has a target of the type %s, which cannot be carried. Deactivate it",
			       table->name, type);
}

static void save_mapping(struct survey *survey, const struct block *disk, struct items *items)
{
	struct dm_ioctl header = { .dev = disk->dev, .flags = DM_STATUS_TABLE_FLAG };
	struct dm_ioctl *table __autofree = ask(DM_TABLE_STATUS, header, NULL, 0);
	const struct dm_target_spec *target;
	const char *why;

	if (!table) {
		machine_refuse(survey->s, "cannot read the table of %s: %m", disk->name);
		return;
	}
	why = mapping_blocker(table);
	if (why) {
		machine_refuse(survey->s, "the mapped device %s %s", table->name, why);
		return;
	}
	need_driver(survey, "", "dm_mod", "the mapped device %s", table->name);
	items_add(items, MAPPING_HEADER, table, sizeof(*table));
	for (size_t i = 0, at = 0; i < table->target_count; i++, at = target->next) {
		target = data_of(table, at);
		check_target(survey, table, target);
		items_add(items, MAPPING_TARGET, target,
			  sizeof(*target) + strlen(parameters_of(target)) + 1);
	}
}

/* In a table to be loaded, &dm_target_spec.next counts from the target, not from the start. */
static int load_table(struct dm_ioctl header, struct items items)
{
	char *table __autofree = must(calloc(1, items.len));
	size_t len = 0;

	items_for_each(item, items) {
		struct dm_target_spec *target;

		if (item->type != MAPPING_TARGET)
			continue;
		target = memcpy(table + len, item->data, item->len);
		target->next = roundup(item->len, __alignof__(*target));
		len += target->next;
		header.target_count++;
	}
	return tell(DM_TABLE_LOAD, header, table, len);
}

static const struct dm_ioctl *header_of(struct items items)
{
	return (const struct dm_ioctl *)items_find(items, MAPPING_HEADER)->data;
}

static int set_up_mapping(struct machine_replay *r, const struct block *disk, struct items items)
{
	const struct dm_ioctl *old = header_of(items);
	struct dm_ioctl new = { .dev = disk->dev, .flags = DM_PERSISTENT_DEV_FLAG };
	struct dm_ioctl by_name = { .flags = old->flags & DM_READONLY_FLAG };

	copy_text(new.name, old->name);
	copy_text(new.uuid, old->uuid);
	copy_text(by_name.name, old->name);
	if (tell(DM_DEV_CREATE, new, NULL, 0))
		return replay_fail(r, "cannot create the mapped device %s: %m", old->name);
	if (load_table(by_name, items))
		return replay_fail(r, "cannot load the table of %s: %m", old->name);
	/* Without DM_SUSPEND_FLAG, this resumes the device. */
	if (tell(DM_DEV_SUSPEND, by_name, NULL, 0))
		return replay_fail(r, "cannot resume the mapped device %s: %m", old->name);
	return 0;
}

/*
 * Debian 13's initramfs has the root's devices removed at their last close. One that is not open
 * would go at once, so the loader keeps it open until it exits, when all its users are back.
 */
int mapping_defer_removal(struct machine_replay *r, const struct item *list)
{
	const struct block *disk = disk_of(list);
	struct dm_ioctl header = { .dev = disk->dev, .flags = DM_DEFERRED_REMOVE };

	if (list->type != DISK_MAPPING ||
	    !(header_of(item_children(list))->flags & DM_DEFERRED_REMOVE))
		return 0;
	if (block_open(disk->name, O_RDONLY) < 0 || tell(DM_DEV_REMOVE, header, NULL, 0))
		return replay_fail(r, "cannot have %s removed when it is closed: %m", disk->name);
	return 0;
}

const struct disk_ops mapping_ops = {
	.names = "dm-*",
	.save = save_mapping,
	.set_up = set_up_mapping,
};
