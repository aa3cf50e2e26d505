// SPDX-License-Identifier: GPL-2.0
/*
 * The watchdogs of systemd's services, which the pause must not set off. The record's
 * private "supervision" has whether they were on. The kernel sees to the hardware's.
 */
#include <unistd.h>

#include "common/systemd.h"
#include "worker/supervision.h"

#define SERVICES	"ServiceWatchdogs"
/* A service whose watchdog is due within that time has been kept from feeding it. */
#define DUE_SOON_S	5
#define PATIENCE_S	(2 * DUE_SOON_S)

int supervision_turn_off(struct record *rec)
{
	if (systemd_set_bool(SERVICES, false))
		return fail(rec, "cannot turn the services' watchdogs off: %s", systemd_error());
	return 0;
}

int supervision_suspend(struct record *rec)
{
	json_object *settings = must(json_object_new_object());

	systemd_forget_error();
	set_bool(settings, "/services", systemd_number(NULL, SERVICES));
	if (systemd_error()) {
		json_object_put(settings);
		return fail(rec, "cannot read the settings of systemd: %s", systemd_error());
	}
	set(rec->json, "/supervision", settings);
	if (record_save(rec))
		return fail(rec, "cannot write %s: %m", rec->path);
	return supervision_turn_off(rec);
}

static bool is_starved(const char *service, uint64_t since)
{
	uint64_t fed = systemd_number(service, "WatchdogTimestampMonotonic");

	return fed && fed < since &&
	       systemd_number(service, "WatchdogUSec") <
	       monotonic_us() + DUE_SOON_S * USEC_PER_SEC - fed;
}

/*
 * A timeout that has passed is handled only when PID 1 is idle, and one that is about to
 * pass leaves the service no time. Either would kill it if the watchdogs were on again.
 */
static void await_feeding(struct record *rec)
{
	json_object *entries = get(rec->json, "/units"), *entry;
	int64_t since = monotonic_us();

	for_each_item(entry, entries) {
		const char *name = get_text(entry, "/name");

		if (!entry_is(entry, "keep") || !ends_with(name, ".service"))
			continue;
		while (is_starved(name, since) &&
		       monotonic_us() < since + PATIENCE_S * USEC_PER_SEC)
			usleep(POLL_US);
		if (is_starved(name, since))
			record_warn(rec, "%s has not fed its watchdog since the pause", name);
	}
}

void supervision_resume(struct record *rec)
{
	json_object *settings = get(rec->json, "/supervision");

	if (!settings)
		return;
	if (get_bool(settings, "/services"))
		await_feeding(rec);
	if (systemd_set_bool(SERVICES, get_bool(settings, "/services")))
		record_warn(rec, "cannot turn the services' watchdogs on again: %s",
			    systemd_error());
}
