// SPDX-License-Identifier: GPL-2.0
/*
 * The files that user space has changed in sysfs, debugfs and tracefs, as the kernel lists them.
 *
 * One that has been written gets the value back that it reads now, if the next kernel has another.
 * So a file that is an action, and always reads the same, is not set off again. One that does not
 * read as it is written blocks the update, unless it is known to be an action: see values.c.
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "machine/settings/knobs.h"

/* A line of CHANGED_FILES has two letters, a space and the path. */
#define NAME_COLUMN	(sizeof("wa ") - 1)
#define PATH_COLUMN	(sizeof("wa /sys/") - 1)

#define USB_PATIENCE_US	(3 * 1000000LL)
#define USB_POLL_US	20000

/* Other parts carry or refuse what these set, or they read as something other than a setting. */
#define NO_SETTINGS \
	"*/block/md*/md/* class/net/bonding_masters */net/*/@(bonding|bridge|brport)/* " \
	"power/@(resume|state|wakeup_count) */rom kernel/security/* " \
	"firmware/acpi/interrupts/@(error|gpe_all|sci|sci_not) " \
	"kernel/tracing/@(trace|trace_marker*|free_buffer|snapshot|per_cpu/*/trace|instances/*) " \
	"kernel/tracing/@(set_event|*_events|events/?(*/)enable|current_tracer)"

/* These cannot be read, and leave nothing behind but what other parts see to. */
#define ACTIONS \
	"*/@(bind|unbind|drivers_probe|remove_id|delete|delete_*|remove|hot_remove|new_array) " \
	"*/@(scan|*rescan*|*reset*|issue_lip|*flush*|*clear*|reload|compact|reclaim|probe) " \
	"*/@(demote|unexport|trigger_fs_error|nvme_discovery|em_message) " \
	"*/block/zram*/@(mem_limit|mem_used_max|idle|recompress)"

/* The kernel rounds what is written to these, and the series differ in that. */
#define ROUNDED		"kernel/tracing/?(per_cpu/*/)buffer_size_kb"

/* The first number in these names depends on the order in which devices are probed. */
#define NUMBERED \
	"@(ata|card|dev|event|host|hwmon|input|link|ptp|rfkill|target|usb)[0-9]*([0-9.:]) " \
	"@(cooling_device|thermal_zone|end_device-|expander-|phy-|port-|rport-)[0-9]* " \
	"+([0-9])-[0-9]* +([0-9]):+([0-9]):+([0-9]):+([0-9])"

/* A path is relative to /sys, and belongs to the first of these that it begins with. */
static const struct {
	const char *prefix;
	const char *type;
} filesystems[] = {
	{ "kernel/debug/", "debugfs" },
	{ "kernel/security/", "securityfs" },
	{ "kernel/tracing/", "tracefs" },
	{ "", "sysfs" },
};

/* A mount of each of those, which is made when it is first needed. */
struct roots {
	bool mounted[ARRAY_SIZE(filesystems)];
	int fds[ARRAY_SIZE(filesystems)];
};

/* A file as the calls that end in "at" take it. */
struct file {
	int root;
	const char *name;
	bool in_sysfs;
};

/* The items of a file. */
enum { PATH, RANK, VALUE, TEMPORARY, OWNER };

/* It is the file at @index among the @count whose paths differ only in NUMBERED names. */
struct rank {
	size_t index, count;
};

struct owner {
	uid_t uid;
	gid_t gid;
	mode_t mode;
};

static void close_roots(struct roots *roots)
{
	for (size_t i = 0; i < ARRAY_SIZE(filesystems); i++)
		if (roots->mounted[i])
			close(roots->fds[i]);
}

static struct file locate(struct roots *roots, const char *path)
{
	size_t i = 0;

	while (strncmp(path, filesystems[i].prefix, strlen(filesystems[i].prefix)))
		i++;
	if (!roots->mounted[i])
		roots->fds[i] = mount_privately(filesystems[i].type);
	roots->mounted[i] = true;
	return (struct file){
		.root = roots->fds[i],
		.name = path + strlen(filesystems[i].prefix),
		.in_sysfs = !*filesystems[i].prefix,
	};
}

/* Returns the path below /sys, or NULL if the line has a word in its place. */
static const char *path_in(const char *line)
{
	return matches_any_of("??[[:space:]]/sys/*", line) ? line + PATH_COLUMN : NULL;
}

struct items find_written(const char *patterns)
{
	char *list __autofree = read_file(CHANGED_FILES);
	struct items paths = {};

	for (char *rest = list, *line; (line = strsep(&rest, "\n"));) {
		const char *name = path_in(line) ?: line + strnlen(line, NAME_COLUMN);

		if (*line && *line != '-' && matches_any_of(patterns, name))
			items_add_text(&paths, 0, name);
	}
	return paths;
}

bool has_been_written(const char *patterns)
{
	struct items paths __autoitems = find_written(patterns);

	return paths.len;
}

/* Returns a pattern for the paths that differ from @path only in NUMBERED names, or NULL. */
static char *pattern_for_peers(const char *path)
{
	char *copy __autofree = format("%s", path), *pattern = NULL;

	if (!lies_in(path, "devices") || strpbrk(path, " *?[("))
		return NULL;
	for (char *rest = copy, *name; (name = strsep(&rest, "/"));) {
		int before = strcspn(name, "0123456789");

		if (matches_any_of(NUMBERED, name))
			append(&pattern, "%.*s+([0-9])%s", before, name,
			       name + before + strspn(name + before, "0123456789"));
		else
			append(&pattern, "%s", name);
		append(&pattern, "%s", rest ? "/" : "");
	}
	return pattern;
}

static struct items find_peers(struct file file)
{
	char *pattern __autofree = file.in_sysfs ? pattern_for_peers(file.name) : NULL;

	return pattern ? find_paths(file.root, pattern) : (struct items){};
}

static struct rank rank_among(struct items peers, const char *path)
{
	struct rank rank = {};

	items_for_each(peer, peers) {
		rank.index += strverscmp(peer->data, path) < 0;
		rank.count++;
	}
	return rank;
}

static void save_value(struct machine_save *s, const char *path, struct file file,
		       struct items *items)
{
	char *value __autofree = NULL;

	if (matches_any_of(NO_SETTINGS, path) || sysfs_is_carried_with_care(path))
		return;
	value = read_value(file.root, file.name, path);
	if (value) {
		check_series(s, path, value);
		items_add_text(items, VALUE, value);
	} else if (exists_at(file.root, file.name) && !matches_any_of(ACTIONS, path)) {
		machine_refuse(s, "/sys/%s has been written, and does not tell what that has set. If it may be lost, write that path to " CHANGED_FILES,
			       path);
	}
}

static void save_file(struct machine_save *s, struct roots *roots, const char *line)
{
	const char *path = path_in(line);
	struct file file = locate(roots, path);
	struct items items = {}, peers __autoitems = {};
	struct rank rank;
	struct stat st;

	if (unless_out_of_memory(fstatat(file.root, file.name, &st, AT_SYMLINK_NOFOLLOW)))
		return;
	if (line[0] != '-')
		save_value(s, path, file, &items);
	if (line[0] == 't')
		items_add_text(&items, TEMPORARY, "");
	if (line[1] == 'a')
		items_add(&items, OWNER, &(struct owner){ st.st_uid, st.st_gid, st.st_mode },
			  sizeof(struct owner));
	if (!items.len)
		return;
	peers = find_peers(file);
	rank = rank_among(peers, path);
	items_add(&items, RANK, &rank, sizeof(rank));
	items_add_text(&items, PATH, path);
	items_add_list(&s->items, 0, &items);
}

static void save_changed_files(struct machine_save *s)
{
	struct roots roots __attr(cleanup(close_roots)) = {};
	char *list __autofree = read_file(CHANGED_FILES);

	for (char *rest = list, *line; (line = strsep(&rest, "\n"));)
		if (path_in(line))
			save_file(s, &roots, line);
}

/* Returns the path that the file has in this kernel, to be freed, or NULL. */
static char *find_again(struct roots *roots, struct items saved)
{
	const struct rank *old = (const struct rank *)items_find(saved, RANK)->data;
	const char *path = items_text(saved, PATH);
	struct file file = locate(roots, path);
	struct items peers __autoitems = find_peers(file);

	items_for_each(peer, peers) {
		struct rank rank = rank_among(peers, peer->data);

		if (rank.count == old->count && rank.index == old->index)
			return format("%s", peer->data);
	}
	return exists_at(file.root, file.name) ? format("%s", path) : NULL;
}

static bool has_value(const char *path, struct file file, const char *value)
{
	char *now __autofree = read_value(file.root, file.name, path);

	return now && !strcmp(now, value);
}

/* Puts it on this kernel's list, for the next update. sysfs hides an empty write from drivers. */
static int list_as_written(struct file file)
{
	int fd __autofd = openat(file.root, file.name, O_WRONLY | O_NONBLOCK | O_CLOEXEC);

	return fd < 0 || (file.in_sysfs && write(fd, "", 0)) ? -1 : 0;
}

/* Without its prefix, a temporary cache type would change the drive itself. */
static void replay_value(struct machine_replay *r, const char *path, struct file file,
			 const char *value, bool temporary)
{
	char *text __autofree = format("%s%s", temporary ? "temporary " : "", value);

	if (!temporary && has_value(path, file, value))
		list_as_written(file);
	else if (write_at(file.root, file.name, text))
		replay_lose(r, "/sys/%s cannot be set to %s: %m", path, text);
	else if (!has_value(path, file, value) && !matches_any_of(ROUNDED, path))
		replay_lose(r, "/sys/%s does not keep the value %s", path, value);
}

static void replay_owner(struct machine_replay *r, const char *path, struct file file,
			 const struct owner *owner)
{
	if (fchownat(file.root, file.name, owner->uid, owner->gid, AT_SYMLINK_NOFOLLOW) ||
	    (!S_ISLNK(owner->mode) && fchmodat(file.root, file.name, owner->mode & ALLPERMS, 0)))
		replay_lose(r, "the owner and mode of /sys/%s: %m", path);
}

/* Nothing else waits for the hubs of USB, and udev sets up a device that comes later. */
static void replay_file(struct machine_replay *r, struct roots *roots, struct items saved,
			int64_t deadline)
{
	char *path __autofree = NULL;
	const char *old_path = items_text(saved, PATH), *value = items_text(saved, VALUE);
	bool on_usb = matches_any_of("devices/*/usb[0-9]*", old_path);
	const struct item *owner = items_find(saved, OWNER);

	while (!(path = find_again(roots, saved)) && on_usb && monotonic_us() < deadline)
		usleep(USB_POLL_US);
	if (!path && on_usb)
		replay_warn(r, "the USB device of /sys/%s has not appeared yet", old_path);
	else if (!path && value && !is_dispensable(old_path, value))
		replay_lose(r, "this kernel has no /sys/%s, which was %s", old_path, value);
	if (path && value && !is_overridden(r, path))
		replay_value(r, path, locate(roots, path), value, items_find(saved, TEMPORARY));
	if (path && owner)
		replay_owner(r, path, locate(roots, path), (const struct owner *)owner->data);
}

/* They are set in the order in which they were last changed. */
static int replay_changed_files(struct machine_replay *r, struct items files)
{
	struct roots roots __attr(cleanup(close_roots)) = {};
	int64_t deadline = monotonic_us() + USB_PATIENCE_US;

	items_for_each(file, files)
		replay_file(r, &roots, item_children(file), deadline);
	return 0;
}

/* The other parts have brought back the devices by then, and most of the values. */
static const struct part changed_files = {
	.name = "the files that were changed in /sys",
	.save = save_changed_files,
	.replay[STEP_ONE_WAY] = replay_changed_files,
};

register_part(changed_files);
