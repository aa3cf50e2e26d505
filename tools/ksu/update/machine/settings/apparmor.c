// SPDX-License-Identifier: GPL-2.0
/*
 * AppArmor's policy. The kernel keeps each blob that a profile has come from, so loading these in
 * their old order brings back every profile, whether or not it is in a file. A blob may hold
 * further profiles, which have been removed since, and so are removed again.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "machine/settings/knobs.h"

/* The newest format of a blob that Linux 6.1 reads. */
#define LAST_ABI_OF_6_1	8

/* The items of a namespace. A profile is a knob that has its mode for a value. */
enum { NAME, PROFILE, BLOB, NAMESPACE };

struct blob {
	long id;
	long revision;
};

struct blobs {
	struct blob *all;
	size_t count;
};

static int open_directory(int dir, const char *path)
{
	return openat(dir, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* Returns the directory of the root namespace, or -1 if the kernel runs without AppArmor. */
static int open_policy(void)
{
	int security __autofd = mount_privately("securityfs");

	return open_directory(security, "apparmor/policy");
}

static char *read_below(int dir, const char *subdir, const char *name)
{
	char *path __autofree = format("%s/%s", subdir, name);

	return read_at(dir, path) ?: format("%s", "");
}

/* Returns the number of the blob that the profile in @dir has come from, or -1. */
static long blob_of(int ns, const char *dir)
{
	char *path __autofree = format("%s/raw_data", dir);
	char target[PATH_MAX] = "";

	if (readlinkat(ns, path, target, sizeof(target) - 1) < 0)
		return -1;
	return atol(target + strcspn(target, "0123456789"));
}

/*
 * Adds the profiles below @dir, each with the number of its blob plus 1 as its type. Complain
 * mode creates those with "//null-" as it needs them.
 */
static void find_profiles(int ns, const char *dir, const char *parent, struct items *profiles)
{
	int fd __autofd = open_directory(ns, dir);
	struct items paths __autoitems = find_paths(fd, "profiles/*");

	items_for_each(path, paths) {
		char *base __autofree = read_below(fd, path->data, "name");
		char *mode __autofree = read_below(fd, path->data, "mode");
		char *name __autofree = format("%s%s%s", parent, *parent ? "//" : "", base);
		long blob = blob_of(fd, path->data);

		if (!*base || (blob < 0 && strstr(name, "//null-")))
			continue;
		knob_add(profiles, blob + 1, name, mode);
		find_profiles(fd, path->data, name, profiles);
	}
}

static long read_number(int ns, long blob, const char *name)
{
	char *dir __autofree = format("raw_data/%ld", blob);
	char *text __autofree = read_below(ns, dir, name);

	return atol(text + (*text == 'v'));
}

static void note_blob(struct blobs *blobs, int ns, long id)
{
	for (size_t i = 0; i < blobs->count; i++)
		if (blobs->all[i].id == id)
			return;
	blobs->all = must(reallocarray(blobs->all, blobs->count + 1, sizeof(*blobs->all)));
	blobs->all[blobs->count++] = (struct blob){ id, read_number(ns, id, "revision") };
}

static int by_revision(const void *a, const void *b)
{
	return ((const struct blob *)a)->revision - ((const struct blob *)b)->revision;
}

static void save_blob(struct machine_save *s, int ns, long id, struct items *items)
{
	char *path __autofree = format("raw_data/%ld/raw_data", id), *data __autofree = NULL;
	int fd __autofd = openat(ns, path, O_RDONLY | O_CLOEXEC);
	struct stat st;

	if (fd >= 0 && !fstat(fd, &st))
		data = must(malloc(st.st_size));
	if (data && read(fd, data, st.st_size) == st.st_size)
		items_add(items, BLOB, data, st.st_size);
	else
		machine_refuse(s, "cannot read AppArmor's policy from %s: %m", path);
}

static void save_profiles(struct machine_save *s, int ns, struct items *items)
{
	struct items profiles __autoitems = {};
	struct blobs blobs = {};

	find_profiles(ns, ".", "", &profiles);
	items_for_each(profile, profiles) {
		long id = (long)profile->type - 1;

		items_add(items, PROFILE, profile->data, profile->len);
		if (id < 0)
			machine_refuse(s, "the kernel has not kept the raw data of the AppArmor profile %s. That takes CONFIG_SECURITY_APPARMOR_EXPORT_BINARY and apparmor.export_binary=1",
				       profile->data);
		else if (next_is_series(s, "6.1") && read_number(ns, id, "abi") > LAST_ABI_OF_6_1)
			machine_refuse(s, "the AppArmor profile %s has been compiled to a format that Linux 6.1 cannot read",
				       profile->data);
		else
			note_blob(&blobs, ns, id);
	}
	if (blobs.count)
		qsort(blobs.all, blobs.count, sizeof(*blobs.all), by_revision);
	for (size_t i = 0; i < blobs.count; i++)
		save_blob(s, ns, blobs.all[i].id, items);
	free(blobs.all);
}

static void save_namespace(struct machine_save *s, int ns, struct items *items)
{
	struct items paths __autoitems = find_paths(ns, "namespaces/*");

	save_profiles(s, ns, items);
	items_for_each(path, paths) {
		int dir __autofd = open_directory(ns, path->data);
		struct items child = {};

		items_add_text(&child, NAME, path->data);
		save_namespace(s, dir, &child);
		items_add_list(items, NAMESPACE, &child);
	}
}

static void save_policy(struct machine_save *s)
{
	int root __autofd = open_policy();

	if (root >= 0)
		save_namespace(s, root, &s->items);
}

/*
 * Returns whether the blob names its namespace, and so has to be loaded from the one above. It
 * does that after its version: in a field of its own, or in the name of its first profile.
 */
static bool names_namespace(const struct item *blob)
{
	static const char field[] = "\x04\x0a\x00namespace";
	const size_t after_version = 16, profile_name = 31;

	return blob->len > profile_name &&
	       (!memcmp(blob->data + after_version, field, sizeof(field)) ||
		blob->data[profile_name] == ':');
}

static int load(int above, int ns, const struct item *blob)
{
	int dir = names_namespace(blob) ? above : ns;

	return write_bytes_at(dir, ".replace", blob->data, blob->len);
}

/* If a hat is older than its parent, which has been replaced, Linux 6.1 takes it only later. */
static int load_blobs(struct machine_replay *r, int above, int ns, struct items items)
{
	struct items hats __autoitems = {};

	items_for_each(blob, items) {
		if (blob->type != BLOB || !load(above, ns, blob))
			continue;
		if (errno != ENOENT)
			return replay_fail(r, "the kernel rejects a profile: %m");
		items_add(&hats, BLOB, blob->data, blob->len);
	}
	items_for_each(blob, hats)
		if (load(above, ns, blob))
			return replay_fail(r, "the kernel rejects a hat: %m");
	return 0;
}

static const struct item *find_profile(struct items items, const char *name)
{
	items_for_each(profile, items)
		if (!strcmp(profile->data, name))
			return profile;
	return NULL;
}

/* Removing a profile removes its hats too. */
static int match_profiles(struct machine_replay *r, int ns, struct items items)
{
	struct items loaded __autoitems = {};

	find_profiles(ns, ".", "", &loaded);
	items_for_each(profile, loaded)
		if (!find_profile(items, profile->data) &&
		    write_bytes_at(ns, ".remove", profile->data, strlen(profile->data)) &&
		    errno != ENOENT)
			return replay_fail(r, "cannot remove the profile %s: %m", profile->data);
	items_for_each(saved, items) {
		const struct item *now = find_profile(loaded, saved->data);

		if (saved->type == PROFILE && (!now || strcmp(knob_value(now), knob_value(saved))))
			return replay_fail(r, "the profile %s has not come back in %s mode",
					   saved->data, knob_value(saved));
	}
	return 0;
}

static int replay_namespace(struct machine_replay *r, int above, int ns, struct items items)
{
	if (load_blobs(r, above, ns, items) || match_profiles(r, ns, items))
		return -1;
	items_for_each(item, items) {
		int dir __autofd = -1;
		const char *path;

		if (item->type != NAMESPACE)
			continue;
		path = items_text(item_children(item), NAME);
		if (!mkdirat(ns, path, 0755))
			dir = open_directory(ns, path);
		if (dir < 0)
			return replay_fail(r, "cannot create the namespace %s: %m", basename(path));
		if (replay_namespace(r, ns, dir, item_children(item)))
			return -1;
	}
	return 0;
}

static int replay_policy(struct machine_replay *r, struct items items)
{
	int root __autofd = open_policy();

	if (!items.len)
		return 0;
	if (root < 0)
		return replay_fail(r, "this kernel runs without AppArmor");
	return replay_namespace(r, root, root, items);
}

static const struct part apparmor = {
	.name = "AppArmor's policy",
	.essential = true,
	.save = save_policy,
	.replay[STEP_SECURITY] = replay_policy,
};

register_part(apparmor);
