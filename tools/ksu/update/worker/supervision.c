// SPDX-License-Identifier: GPL-2.0
/*
 * systemd's watchdogs, which the pause must not set off: those of the services, and the
 * hardware's, whose open file cannot be carried. The record's private "supervision" has
 * what they were set to.
 */
#include <unistd.h>

#include "common/systemd.h"
#include "worker/supervision.h"
#include "worker/watchdog.h"

#define SERVICES	"ServiceWatchdogs"
#define HARDWARE	"RuntimeWatchdogUSec"
#define AS_CONFIGURED	UINT64_MAX
#define DROP_IN_DIR	"/run/systemd/system.conf.d"
#define DROP_IN		DROP_IN_DIR "/zzz-ksu-update.conf"
/* A service whose watchdog is due within that time has been kept from feeding it. */
#define DUE_SOON_S	5
#define PATIENCE_S	(2 * DUE_SOON_S)

static int reload(void)
{
	return systemd_call(NULL, "Reload", "");
}

/* To systemd 252, a timeout of 0 means the configured one, so that has to change too. */
static int release_hardware(struct record *rec)
{
	if (systemd_set_number(HARDWARE, 0))
		return fail(rec, "cannot turn systemd's watchdog off: %s", systemd_error());
	if (!has_watchdog(1))
		return 0;
	mkdir(DROP_IN_DIR, 0755);
	if (replace_file(DROP_IN, "[Manager]\nRuntimeWatchdogSec=0"))
		return fail(rec, "cannot write " DROP_IN ": %m");
	if (reload())
		return fail(rec, "cannot reload systemd: %s", systemd_error());
	if (has_watchdog(1))
		return fail(rec, "systemd keeps its watchdog open, as it does with systemd.watchdog_sec= on the kernel's command line");
	return 0;
}

/* A reload turns the services' watchdogs on, so they come last. */
int supervision_suspend(struct record *rec)
{
	json_object *settings = must(json_object_new_object());

	systemd_forget_error();
	set_bool(settings, "/services", systemd_number(NULL, SERVICES));
	if (has_watchdog(1))
		set_number(settings, "/hardware_us", systemd_number(NULL, HARDWARE));
	if (systemd_error()) {
		json_object_put(settings);
		return fail(rec, "cannot read the settings of systemd: %s", systemd_error());
	}
	set(rec->json, "/supervision", settings);
	if (record_save(rec))
		return fail(rec, "cannot write %s: %m", rec->path);
	if (get(settings, "/hardware_us") && release_hardware(rec))
		return -1;
	if (systemd_set_bool(SERVICES, false))
		return fail(rec, "cannot turn the services' watchdogs off: %s", systemd_error());
	return 0;
}

/* Starts the hardware's watchdog at once. The rest is left to supervision_resume(). */
void supervision_guard_machine(struct record *rec)
{
	if (get(rec->json, "/supervision/hardware_us"))
		systemd_set_number(HARDWARE, get_number(rec->json, "/supervision/hardware_us"));
}

/* systemd does not tell whether the timeout was configured, or was set while it ran. */
static void restore_hardware(struct record *rec)
{
	uint64_t timeout = get_number(rec->json, "/supervision/hardware_us");

	if ((!unlink(DROP_IN) && reload()) || systemd_set_number(HARDWARE, AS_CONFIGURED) ||
	    (systemd_number(NULL, HARDWARE) != timeout && systemd_set_number(HARDWARE, timeout)))
		record_warn(rec, "cannot turn systemd's watchdog on again: %s", systemd_error());
	else if (!has_watchdog(1))
		record_warn(rec, "systemd has not been able to open its watchdog again");
	rmdir(DROP_IN_DIR);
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
	if (get_bool(settings, "/services") || get(settings, "/hardware_us"))
		await_feeding(rec);
	if (get(settings, "/hardware_us"))
		restore_hardware(rec);
	if (systemd_set_bool(SERVICES, get_bool(settings, "/services")))
		record_warn(rec, "cannot turn the services' watchdogs on again: %s",
			    systemd_error());
}
