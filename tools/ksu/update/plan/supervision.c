// SPDX-License-Identifier: GPL-2.0
/*
 * The watchdogs of the services of systemd, and of the service managers of users and containers,
 * which the pause must not set off. The kernel sees to the hardware's.
 *
 * Only PID 1 has to answer. Another manager gives a warning, since any user can stop theirs.
 */
#include <string.h>
#include <unistd.h>

#include "lib/container.h"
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

	systemd_leave();
	/* The user may have logged out. */
	if (systemd_text_is(unit, "Unit.ActiveState", "active"))
		record_warn(rec, "cannot turn the watchdogs of the services of %s %s: %s", unit,
			    direction, error);
}

static void warn_of_container(struct record *rec, pid_t manager, const char *direction)
{
	/* The container may have ended. */
	if (container_is_manager(manager))
		record_warn(rec, "cannot turn the watchdogs of the services in the container of pid %d %s: %s",
			    manager, direction, systemd_error());
}

static int save(struct record *rec)
{
	return record_save(rec) ? fail(rec, "cannot write %s: %m", rec->path) : 0;
}

/* The record is saved first, so that whoever finishes the update turns them on again. */
static int save_and_turn_off(struct record *rec)
{
	if (save(rec))
		return -1;
	systemd_set_bool(SERVICES, false);
	return 0;
}

static int suspend_user(struct record *rec, uid_t uid)
{
	int ret = 0;

	systemd_forget_error();
	if (!systemd_enter_user(uid) && systemd_number(NULL, SERVICES)) {
		list_append(&rec->supervision.users, uid);
		ret = save_and_turn_off(rec);
	}
	if (systemd_error())
		warn_of_user(rec, uid, "off");
	systemd_leave();
	return ret;
}

static int suspend_container(struct record *rec, pid_t manager)
{
	int ret = 0;

	systemd_forget_error();
	if (!systemd_enter_container(manager) && systemd_number(NULL, SERVICES)) {
		list_append(&rec->supervision.containers, manager);
		ret = save_and_turn_off(rec);
	}
	if (systemd_error())
		warn_of_container(rec, manager, "off");
	systemd_leave();
	return ret;
}

int supervision_suspend(struct record *rec)
{
	struct pids containers __autoclear = container_managers();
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
	for_each(manager, &containers)
		if (suspend_container(rec, *manager))
			return -1;
	return 0;
}

/* The clock of the service's manager is @ahead of the host's. */
static bool is_starved(const char *service, uint64_t since, int64_t ahead)
{
	uint64_t fed = systemd_number(service, "WatchdogTimestampMonotonic");

	return fed && fed < since + ahead &&
	       systemd_number(service, "WatchdogUSec") <
	       monotonic_us() + ahead + DUE_SOON_S * USEC_PER_SEC - fed;
}

/*
 * A timeout that has passed is handled only when the manager is idle, and one that is about to
 * pass leaves the service no time. Either would kill it if the watchdogs were on again.
 */
static void await_feeding(struct record *rec, int64_t since, int64_t ahead)
{
	struct texts services __autoclear = systemd_units("running reload*", "*.service");
	int64_t deadline = since + PATIENCE_S * USEC_PER_SEC;

	for_each(service, &services) {
		bool starved;

		while ((starved = is_starved(*service, since, ahead)) && monotonic_us() < deadline)
			usleep(POLL_US);
		if (starved)
			record_warn(rec, "%s has not fed its watchdog since the pause", *service);
	}
}

static void resume_user(struct record *rec, uid_t uid, int64_t since)
{
	int ret = systemd_enter_user(uid);

	if (!ret) {
		await_feeding(rec, since, 0);
		ret = systemd_set_bool(SERVICES, true);
	}
	if (ret)
		warn_of_user(rec, uid, "on again");
	systemd_leave();
}

static void resume_container(struct record *rec, pid_t manager, int64_t since)
{
	int ret = systemd_enter_container(manager);

	if (!ret) {
		await_feeding(rec, since, container_clock_offset_us(manager));
		ret = systemd_set_bool(SERVICES, true);
	}
	if (ret)
		warn_of_container(rec, manager, "on again");
	systemd_leave();
}

void supervision_resume(struct record *rec)
{
	int64_t since = monotonic_us();

	if (!rec->unsupervised)
		return;
	if (rec->supervision.services)
		await_feeding(rec, since, 0);
	if (systemd_set_bool(SERVICES, rec->supervision.services))
		record_warn(rec, "cannot turn the services' watchdogs on again: %s",
			    systemd_error());
	for_each(uid, &rec->supervision.users)
		resume_user(rec, *uid, since);
	for_each(manager, &rec->supervision.containers)
		resume_container(rec, *manager, since);
}
