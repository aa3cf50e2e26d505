// SPDX-License-Identifier: GPL-2.0
/* What a block device depends on, going by those that it is made of. */
#include <glob.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "boot/volume.h"

#define REMOTE_NAMES	"drbd* etherd* nbd* rbd*"
#define PASSING_NAMES	"loop* ram* zram*"
#define KEYED_UUIDS	"CRYPT-LUKS* CRYPT-PLAIN-* CRYPT-BITLK-* CRYPT-TCRYPT-*"
#define MANAGED_UUIDS	"CRYPT-* DMRAID-* LVM-* mpath-* part[0-9]*-*"

static __printf(3, 4) void note(struct delay *delay, enum lateness lateness, const char *fmt, ...)
{
	if (lateness <= delay->lateness)
		return;
	free(delay->reason);
	*delay = (struct delay){ lateness, format_rest(fmt) };
}

/* Whether the key is had without asking. @key and @options are as in crypttab(5). */
static bool needs_no_passphrase(const char *name, const char *key, const char *options)
{
	char *usual __autofree = format("/etc/cryptsetup-keys.d/%s.key", name);

	if (strstr(options, "tpm2-device="))
		return true;
	if (strstr(options, "keyscript="))
		return !strstr(options, "keyctl");
	/* With a colon, the file is on a device of its own. */
	if (*key == '/')
		return strchr(key, ':') || !access(key, F_OK);
	return !access(usual, F_OK);
}

static void heed_crypttab(struct delay *delay, const char *name)
{
	char *table __autofree = read_file("/etc/crypttab");

	for (char *rest = table, *line; (line = strsep(&rest, "\n"));) {
		char *listed __autofree = NULL, *key __autofree = NULL, *options __autofree = NULL;

		if (sscanf(line, "%ms %*s %ms %ms", &listed, &key, &options) < 1 || strcmp(listed, name))
			continue;
		if (!needs_no_passphrase(name, key ?: "", options ?: ""))
			note(delay, LATE_ALWAYS, "%s is unlocked with a passphrase", name);
		else if (key && matches_any_of("/dev/*random", key))
			note(delay, LATE_ALWAYS, "%s gets a new key at each boot", name);
		else if (options && (strstr(options, "noauto") || strstr(options, "_netdev")))
			note(delay, LATE_UNLESS_SEEN, "/etc/crypttab puts off unlocking %s", name);
		return;
	}
	note(delay, LATE_ALWAYS, "%s is encrypted, and is not in /etc/crypttab", name);
}

/* @dir is a device's in sysfs, here and below. */
static void heed_mapping(struct delay *delay, const char *dir, const char *name)
{
	char *uuid __autofree = read_attribute(dir, "dm/uuid");

	if (matches_any_of(KEYED_UUIDS, uuid ?: ""))
		heed_crypttab(delay, name);
	else if (!matches_any_of(MANAGED_UUIDS, uuid ?: ""))
		note(delay, LATE_UNLESS_SEEN, "%s was mapped by hand", name);
}

/* The kernel may have been told of a partition that the disk knows nothing of. */
static void heed_partition(struct delay *delay, const char *dir, const char *disk)
{
	char *start __autofree = read_attribute(dir, "start");
	char *node __autofree = format("/dev/%s", basename(disk));
	char *starts __autofree = NULL;

	/* A slash in the name of a node is '!' in sysfs. */
	for (char *s = node; (s = strchr(s, '!'));)
		*s = '/';
	if (!run(&starts, "partx", "--raw", "--noheadings", "--output=START", node))
		for (char *rest = starts, *line; (line = strsep(&rest, "\n"));)
			if (start && !strcmp(line, start))
				return;
	note(delay, LATE_UNLESS_SEEN, "%s is not in the partition table of %s", basename(dir),
	     basename(disk));
}

/* A namespace hangs under one controller, or under a subsystem that has several. */
static bool is_nvme_over_fabrics(const char *dir)
{
	char *pattern __autofree = format("%s/device/{.,nvme*}/transport", dir);
	bool remote = false;
	glob_t files = {};

	glob(pattern, GLOB_BRACE, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		char *transport __autofree = read_file(files.gl_pathv[i]);

		remote |= transport && matches_any_of("tcp rdma loop", transport);
	}
	globfree(&files);
	return remote;
}

static void heed_disk(struct delay *delay, const char *dir)
{
	const char *name = basename(dir);

	if (matches_any_of(PASSING_NAMES, name))
		note(delay, LATE_UNLESS_SEEN, "%s goes with the running kernel", name);
	else if (matches_any_of(REMOTE_NAMES, name) || matches_any_of("*/host*/session*/*", dir) ||
		 is_nvme_over_fabrics(dir))
		note(delay, LATE_UNLESS_SEEN, "%s is reached over the network", name);
	else if (matches_any_of("*/usb[0-9]*/*", dir))
		note(delay, LATE_UNLESS_AWAITED, "%s is on USB, and the boot does not wait for it" AWAIT,
		     name);
}

static void heed_device(struct delay *delay, const char *link);

/* Returns whether it is made of others. */
static bool heed_parts(struct delay *delay, const char *dir)
{
	char *pattern __autofree = format("%s/slaves/*", dir);
	glob_t parts = {};
	bool found = !glob(pattern, 0, NULL, &parts);

	for (size_t i = 0; i < parts.gl_pathc; i++)
		heed_device(delay, parts.gl_pathv[i]);
	globfree(&parts);
	return found;
}

static void heed_device(struct delay *delay, const char *link)
{
	char *dir __autofree = realpath(link, NULL);
	char *partition __autofree = dir ? read_attribute(dir, "partition") : NULL;
	char *mapping __autofree = dir ? read_attribute(dir, "dm/name") : NULL;

	if (!dir)
		return;
	if (partition) {
		char *disk __autofree = format("%.*s", (int)(basename(dir) - dir - 1), dir);

		heed_partition(delay, dir, disk);
		heed_device(delay, disk);
		return;
	}
	if (mapping)
		heed_mapping(delay, dir, mapping);
	heed_disk(delay, dir);
	if (heed_parts(delay, dir))
		note(delay, LATE_UNLESS_AWAITED,
		     "%s has to be assembled, and the boot does not wait for it" AWAIT,
		     mapping ?: basename(dir));
}

/* The worst that holds @dev up. Its reason is to be freed. */
struct delay device_delay(dev_t dev)
{
	char *link __autofree = format("/sys/dev/block/%u:%u", major(dev), minor(dev));
	struct delay delay = {};

	heed_device(&delay, link);
	return delay;
}
