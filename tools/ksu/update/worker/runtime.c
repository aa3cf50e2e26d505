// SPDX-License-Identifier: GPL-2.0
/*
 * Runtime files. Nobody can tell which of them a service will want again, so
 * all are kept but those that would mislead whatever starts afresh.
 */
#include <glob.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "worker/ties.h"

static const char *const roots[] = { "/run", "/run/lock", "/dev/shm", "/tmp" };

/* What the boot plumbing owns, and what says something about this boot. */
static const char *const plumbing[] = {
	"/run/agetty.reload", "/run/blkid", "/run/cloud-init", "/run/console-setup",
	"/run/credentials", "/run/cryptsetup", "/run/dbus", "/run/dhclient*", "/run/dhcpcd*",
	"/run/dmeventd*", "/run/fsck", "/run/initctl", "/run/initramfs", "/run/ksu", "/run/ksu-*",
	"/run/lock/lvm", "/run/log", "/run/lvm", "/run/machine-id", "/run/mdadm", "/run/modprobe.d",
	"/run/mount", "/run/multipath*", "/run/netns", "/run/netplan", "/run/network",
	"/run/NetworkManager", "/run/nologin", "/run/reboot-required*", "/run/resolvconf",
	"/run/sendsigs.omit.d", "/run/shm", "/run/sysctl.d", "/run/systemd", "/run/tmpfiles.d",
	"/run/udev", "/run/user", "/run/wpa_supplicant",
};

static bool lies_in_any(const char *path, json_object *dirs)
{
	json_object *dir;

	for_each_item(dir, dirs)
		if (lies_in(path, get_text(dir, "")))
			return true;
	return false;
}

static bool is_on_tmpfs(const char *path)
{
	struct statfs fs;

	return !statfs(path, &fs) && fs.f_type == TMPFS_MAGIC;
}

static void omit_plumbing(json_object *omit)
{
	glob_t found = {};

	for (size_t i = 0; i < ARRAY_SIZE(plumbing); i++)
		glob(plumbing[i], GLOB_NOMAGIC | (i ? GLOB_APPEND : 0), NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		set_text(omit, "/-", found.gl_pathv[i]);
	globfree(&found);
}

static void list_owned(json_object *unit, json_object *paths)
{
	char *names __autofree = format("%s", get_text(unit, "/RuntimeDirectory"));

	for (char *name = strtok(names, " "); name; name = strtok(NULL, " ")) {
		char *path __autofree = format("/run/%s", name);

		set_text(paths, "/-", path);
	}
	if (*get_text(unit, "/PIDFile"))
		set_text(paths, "/-", get_text(unit, "/PIDFile"));
}

static bool contains_any(const char *dir, json_object *paths)
{
	json_object *path;

	for_each_item(path, paths)
		if (lies_in(get_text(path, ""), dir))
			return true;
	return false;
}

/* A directory that such a unit shares with a kept one stays. */
static void omit_restarted(json_object *units, json_object *omit)
{
	json_object *kept = must(json_object_new_array()), *others = must(json_object_new_array());
	json_object *item;

	for_each_item(item, units)
		if (is_up(item))
			list_owned(item, get(item, KEPT) ? kept : others);
	for_each_item(item, others)
		if (!lies_in_any(get_text(item, ""), omit) && !contains_any(get_text(item, ""), kept))
			set_text(omit, "/-", get_text(item, ""));
	json_object_put(others);
	json_object_put(kept);
}

static bool is_kept(struct record *rec, const char *path)
{
	return lies_in_any(path, ties_list(rec, "keep")) &&
	       !lies_in_any(path, ties_list(rec, "omit"));
}

/* Finds the kept files that the boot would empty or replace, such as /run/utmp. */
static int find_spared(struct record *rec)
{
	char *rules __autofree = NULL;

	if (run(&rules, "systemd-tmpfiles", "--cat-config", "--no-pager"))
		return fail(rec, "cannot read the rules of systemd-tmpfiles: %s", rules);
	for (char *rest = rules, *line; (line = strsep(&rest, "\n"));) {
		char *type __autofree = NULL, *path __autofree = NULL;
		char end = ' ';

		/* Nothing in these characters needs quoting. */
		if (sscanf(line, "%ms %m[-a-zA-Z0-9/._+@]%c", &type, &path, &end) < 2 ||
		    !strchr(" \t", end))
			continue;
		if ((*type == 'F' || (strchr("fpL", *type) && strchr(type, '+'))) &&
		    is_kept(rec, path))
			set_text(ties_list(rec, "spared"), "/-", path);
	}
	return 0;
}

int runtime_plan(struct record *rec, json_object *units)
{
	for (size_t i = 0; i < ARRAY_SIZE(roots); i++)
		if (is_on_tmpfs(roots[i]))
			set_text(ties_list(rec, "keep"), "/-", roots[i]);
	omit_plumbing(ties_list(rec, "omit"));
	omit_restarted(units, ties_list(rec, "omit"));
	return find_spared(rec);
}

void runtime_attach(struct record *rec, struct ties *ties)
{
	json_object *keep = ties_list(rec, "keep"), *omit = ties_list(rec, "omit"), *path;

	for_each_item(path, keep)
		if (is_on_tmpfs(get_text(path, "")))
			ties_add_subtree(ties, get_text(path, ""), 0);
	for_each_item(path, omit)
		ties_add_subtree(ties, get_text(path, ""), KSU_SUBTREE_OMIT);
}

/* This boot removes nothing, in /tmp and the services' private /tmp or elsewhere. */
void runtime_generate(struct record *rec, const char *dir)
{
	static const char unit[] = "systemd-tmpfiles-setup.service";
	json_object *spared = ties_list(rec, "spared"), *path;

	ties_drop_in(dir, unit, "[Service]\nExecStart=\nExecStart=systemd-tmpfiles --create --boot \\");
	for_each_item(path, spared)
		if (!access(get_text(path, ""), F_OK))
			ties_drop_in(dir, unit, "\t--exclude-prefix=%s \\", get_text(path, ""));
	ties_drop_in(dir, unit, "\t--exclude-prefix=/dev");
}
