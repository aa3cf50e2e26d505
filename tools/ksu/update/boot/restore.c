// SPDX-License-Identifier: GPL-2.0
/* The other half of an update, which ksu-restore.service runs at every boot. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <mntent.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "worker/ties.h"
#include "boot/volume.h"

/* For this boot, each line of the file @name that begins with @from begins with @to. */
static int retype_rules(const char *name, char from, char to)
{
	char *usual __autofree = format("/usr/lib/tmpfiles.d/%s", name);
	char *own __autofree = format("/run/tmpfiles.d/%s", name);
	char *rules __autofree = read_file(usual);

	if (!rules)
		return 0;
	for (char *s = rules; *s; s++)
		if (*s == from && (s == rules || s[-1] == '\n'))
			*s = to;
	mkdir("/run/tmpfiles.d", 0755);
	return replace_file(own, rules);
}

/*
 * systemd-tmpfiles is about to empty /tmp and to remove the private /tmp of every
 * service, where the restored processes may have files.
 */
static int spare_tmp(void)
{
	return retype_rules("tmp.conf", 'D', 'd') ?: retype_rules("systemd-tmp.conf", 'R', '#');
}

/*
 * During an update the kernel gives deleted files a name in this directory. A
 * reset leaves them there.
 */
static void remove_orphans_of(const char *mount_point)
{
	char *path __autofree = format("%s/.ksu-orphans", mount_point);
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct dirent *entry;
	struct stat st;
	DIR *dir;

	if (fd < 0)
		return;
	dir = must(fdopendir(fd));
	if (!fstat(fd, &st) && !st.st_uid && !(st.st_mode & 0077)) {
		while ((entry = readdir(dir)))
			unlinkat(fd, entry->d_name, 0);
		rmdir(path);
	}
	closedir(dir);
}

static void remove_orphans(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	struct mntent *mount;

	if (!mounts)
		return;
	while ((mount = getmntent(mounts)))
		if (!strncmp(mount->mnt_fsname, "/dev/", 5) && hasmntopt(mount, MNTOPT_RW))
			remove_orphans_of(mount->mnt_dir);
	endmntent(mounts);
}

/* An update that was made with the system calls alone gets a record too. */
static void find_record(struct record *rec, const struct ksu_state_info *info)
{
	char *release __autofree = format("%.*s", KSU_RELEASE_LEN, info->release);

	record_load_last(rec);
	if (info->state == KSU_STATE_NONE || record_outcome(rec) == OUTCOME_RUNNING ||
	    record_has_this_boot(rec, "/from") || record_has_this_boot(rec, "/to"))
		return;
	record_free(rec);
	record_init(rec);
	set_text(rec->json, "/from/release", release);
	record_begin(rec);
}

static int record_result(const struct ksu_state_info *info, bool was_running, bool *adopting)
{
	static struct record rec;

	find_record(&rec, info);
	if (record_outcome(&rec) != OUTCOME_RUNNING || record_has_this_boot(&rec, "/from"))
		return 0;
	/* An earlier run has seen the restore, and ksu-adopt.service has not finished. */
	if (get(rec.json, "/kept")) {
		*adopting = was_running && record_has_this_boot(&rec, "/to");
		return *adopting ? 0 : outcome_settle(&rec);
	}
	if (info->state == KSU_STATE_RESTORED && spare_tmp())
		record_warn(&rec, "cannot keep /tmp from being emptied: %m");
	outcome_note_boot(&rec);
	if (record_keeps_units(&rec) && info->state != KSU_STATE_NONE)
		*adopting = adopt_begin(&rec, info->state == KSU_STATE_RESTORED);
	if (info->state == KSU_STATE_RESTORED)
		terminal_claim_all(&rec);
	if (!*adopting) {
		adopt_forget(&rec);
		outcome_judge(&rec);
	}
	return save_and_report(&rec);
}

static int load(void)
{
	struct record rec;

	if (!record_load_last(&rec) && record_outcome(&rec) == OUTCOME_RUNNING) {
		volumes_await(&rec);
		sockets_make_way(&rec);
	}
	record_free(&rec);
	return ksu_load();
}

int restore_at_boot(void)
{
	/* A kept ksu-update wakes at the commit, and waits here for its result. */
	int lock = lock_records();
	struct ksu_state_info info;
	bool was_running = update_is_running(), adopting = false;
	int ret = 0;

	/* The update runs until ksu-adopt.service removes this. */
	mkdir(WORKER_DIR, 0755);
	if (ksu_state(&info) > 0 && load() && errno != ENOTRECOVERABLE) {
		print_line(stderr, "cannot restore the kept processes: %m");
		ret = -1;
	}
	if (ksu_state(&info) <= 0)
		remove_orphans();
	ret |= record_result(&info, was_running, &adopting);
	if (!adopting)
		rmdir(WORKER_DIR);
	close(lock);
	return ret ? EXIT_FAILURE : EXIT_SUCCESS;
}
