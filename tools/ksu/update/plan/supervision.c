// SPDX-License-Identifier: GPL-2.0
/*
 * The watchdogs of the services of systemd and of the users' service managers, which the pause
 * must not set off. The kernel sees to the hardware's.
 *
 * A user's manager that does not answer gives only a warning, since any user can stop theirs.
 */
#include <string.h>
#include <unistd.h>

#include "lib/systemd.h"
#include "plan/supervision.h"
#include "record/file.h"

#define SERVICES	"ServiceWatchdogs"
/* A service whose watchdog is due within that time has been kept from feeding it. */
#define DUE_SOON_S	5
#define PATIENCE_S	(2 * DUE_SOON_S)

/* PID 1's. */
int supervision_turn_off(struct record *rec)
{
	if (systemd_set_bool(SERVICES, false))
		return fail(rec, "cannot turn the services' watchdogs off: %s", systemd_error());
	return 0;
}

static void warn_of_user(struct record *rec, uid_t uid, const char *direction)
{
	char *error __autofree = format("%s", systemd_error());
	char *unit __autofree = format("user@%u.service", uid);

	systemd_leave_user();
	/* The user may have logged out. */
	if (systemd_text_is(unit, "Unit.ActiveState", "active"))
		record_warn(rec, "cannot turn the watchdogs of the services of %s %s: %s", unit,
			    direction, error);
}

static int save(struct record *rec)
{
	return record_save(rec) ? fail(rec, "cannot write %s: %m", rec->path) : 0;
}

/* The record is saved first, so that whoever finishes the update turns them on again. */
static int suspend_user(struct record *rec, uid_t uid)
{
	int ret = 0;

	systemd_forget_error();
	if (!systemd_enter_user(uid) && systemd_number(NULL, SERVICES)) {
		list_append(&rec->supervision.users, uid);
		ret = save(rec);
		if (!ret)
			systemd_set_bool(SERVICES, false);
	}
	if (systemd_error())
		warn_of_user(rec, uid, "off");
	systemd_leave_user();
	return ret;
}

int supervision_suspend(struct record *rec)
{
	struct texts managers __autoclear = {};

	systemd_forget_error();
	rec->supervision.services = systemd_number(NULL, SERVICES);
	managers = systemd_units("active", "user@*.service");
	if (systemd_error())
		return fail(rec, "cannot read the settings of systemd: %s", systemd_error());
	rec->unsupervised = true;
	if (save(rec) || supervision_turn_off(rec))
		return -1;
	for_each(manager, &managers)
		if (suspend_user(rec, atol(strchr(*manager, '@') + 1)))
			return -1;
	return 0;
}

static bool is_starved(const char *service, uint64_t since)
{
	uint64_t fed = systemd_number(service, "WatchdogTimestampMonotonic");

	return fed && fed < since &&
	       systemd_number(service, "WatchdogUSec") <
	       monotonic_us() + DUE_SOON_S * USEC_PER_SEC - fed;
}

/*
 * A timeout that has passed is handled only when the manager is idle, and one that is about to
 * pass leaves the service no time. Either would kill it if the watchdogs were on again.
 */
static void await_feeding(struct record *rec, int64_t since)
{
	struct texts services __autoclear = systemd_units("running reload*", "*.service");
	int64_t deadline = since + PATIENCE_S * USEC_PER_SEC;

	for_each(service, &services) {
		bool starved;

		while ((starved = is_starved(*service, since)) && monotonic_us() < deadline)
			usleep(POLL_US);
		if (starved)
			record_warn(rec, "%s has not fed its watchdog since the pause", *service);
	}
}

static void resume_user(struct record *rec, uid_t uid, int64_t since)
{
	int ret = systemd_enter_user(uid);

	if (!ret) {
		await_feeding(rec, since);
		ret = systemd_set_bool(SERVICES, true);
	}
	if (ret)
		warn_of_user(rec, uid, "on again");
	systemd_leave_user();
}

void supervision_resume(struct record *rec)
{
	int64_t since = monotonic_us();

	if (!rec->unsupervised)
		return;
	if (rec->supervision.services)
		await_feeding(rec, since);
	if (systemd_set_bool(SERVICES, rec->supervision.services))
		record_warn(rec, "cannot turn the services' watchdogs on again: %s",
			    systemd_error());
	for_each(uid, &rec->supervision.users)
		resume_user(rec, *uid, since);
}
