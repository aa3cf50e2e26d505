// SPDX-License-Identifier: GPL-2.0
/*
 * What ksu-restore.service does at every boot. It is the other half of an update with --pid
 * alone, and settles any update that a reboot has cut short.
 */
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "boot/boot.h"
#include "boot/volume.h"
#include "lib/syscalls.h"
#include "lib/systemd.h"
#include "lib/text.h"
#include "record/attend.h"
#include "record/file.h"
#include "record/losses.h"
#include "record/outcome.h"
#include "record/report.h"
#include "record/running.h"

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

/* An update that was made with the system calls alone gets a record too. */
static void find_record(struct record *rec, const struct ksu_state_info *info)
{
	record_load_last(rec);
	if (info->state == KSU_STATE_NONE || rec->outcome == OUTCOME_RUNNING ||
	    is_this_kernel(&rec->from) || is_this_kernel(&rec->to))
		return;
	record_clear(rec);
	rec->from.release = internf("%.*s", KSU_RELEASE_LEN, info->release);
	record_begin(rec);
}

static int record_result(const struct ksu_state_info *info)
{
	struct record rec __autorecord = RECORD_INIT;

	find_record(&rec, info);
	if (rec.outcome != OUTCOME_RUNNING || is_this_kernel(&rec.from))
		return 0;
	/* The restore has been seen before, and the verdict has not followed. */
	if (rec.restored)
		return outcome_settle(&rec);
	if (info->state == KSU_STATE_RESTORED && spare_tmp())
		record_warn(&rec, "cannot keep /tmp from being emptied: %m");
	outcome_note_boot(&rec);
	if (info->state == KSU_STATE_RESTORED) {
		terminal_claim_all(&rec);
		losses_find(&rec);
		outcome_judge(&rec);
	}
	return save_and_report(&rec);
}

/* An image of the whole system cannot be restored once a boot has begun, and gives EPERM. */
static int load(void)
{
	struct record rec __autorecord = RECORD_INIT;
	bool by_pid = !record_load_last(&rec) && rec.outcome == OUTCOME_RUNNING &&
		      !rec.whole_system;

	if (by_pid)
		volumes_await(&rec);
	if (!ksu_load())
		return 0;
	if (errno != EPERM || by_pid)
		return -1;
	return ksu_fail_load("the machine has booted, so the whole system cannot be restored");
}

static int restore_locked(void)
{
	struct ksu_state_info info;
	int ret = 0;

	if (ksu_state(&info) > 0 && load() && errno != ENOTRECOVERABLE) {
		print_line(stderr, "cannot restore the kept processes: %m");
		ret = -1;
	}
	if (ksu_state(&info) <= 0)
		orphans_remove();
	return record_result(&info) ?: ret;
}

int restore_at_boot(void)
{
	int lock, ret;

	/* Then this is no boot, and the worker sees to its own update. */
	if (update_is_running() && !systemd_text_is(WORKER_UNIT, "Unit.ActiveState", "inactive"))
		return EXIT_SUCCESS;
	/* A kept ksu-update wakes at the commit, and waits here for its result. */
	lock = lock_records();
	/* The update runs for as long as this directory exists. */
	mkdir(WORKER_DIR, 0755);
	ret = restore_locked();
	rmdir(WORKER_DIR);
	close(lock);
	return ret ? EXIT_FAILURE : EXIT_SUCCESS;
}
