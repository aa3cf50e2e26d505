// SPDX-License-Identifier: GPL-2.0
/*
 * The kept services whose main processes have failed since the pause began. One that has
 * merely done its work is no loss.
 */
#include <unistd.h>

#include "common/losses.h"
#include "common/systemd.h"
#include "worker/plan.h"
#include "worker/unit.h"

#define REAP_PATIENCE_S	5
#define KILLED		"signal core-dump watchdog oom-kill timeout"

/* For these, an exit code or a restart says nothing of the update. */
static bool may_end(json_object *entry)
{
	return get_bool(entry, "/busy") || get_bool(entry, "/connection") ||
	       matches_any_of(GETTYS, get_text(entry, "/name"));
}

static void await_reaping(const char *name, pid_t pid, int64_t deadline)
{
	while (systemd_number(name, "MainPID") == (uint64_t)pid && monotonic_us() < deadline)
		usleep(POLL_US);
}

/* Returns the reason for the loss, or NULL. A restart makes systemd forget the result. */
static char *failure_of(json_object *entry, const char *name)
{
	char *result __autofree = systemd_text(name, "Result");

	if (may_end(entry) ? matches_any_of(KILLED, result) :
			     *result && !matches_any_of("success", result))
		return format("it has failed during the update, with the result '%s'", result);
	if (!may_end(entry) &&
	    (int64_t)systemd_number(name, "NRestarts") > get_number(entry, "/nr_restarts"))
		return format("it has ended during the update, and systemd has restarted it");
	return NULL;
}

static void find_failure(struct record *rec, json_object *entry, int64_t deadline)
{
	char *reason __autofree = NULL;
	const char *name = get_text(entry, "/name");
	pid_t pid = get_number(entry, "/main_pid");

	/* The pause may have used up the time for a start, whose processes are then yet to die. */
	if (get_bool(entry, "/busy") && systemd_text_is(name, "Result", "timeout")) {
		losses_add(rec, pid, name, "it was starting or stopping, and has run out of time");
		return;
	}
	if (!pid || has_come_through(pid))
		return;
	await_reaping(name, pid, deadline);
	reason = failure_of(entry, name);
	if (reason)
		losses_add(rec, pid, name, reason);
}

/* After losses_find(), whose reasons say more. */
void failures_find(struct record *rec)
{
	int64_t deadline = monotonic_us() + REAP_PATIENCE_S * USEC_PER_SEC;
	json_object *entries = get(rec->json, "/units"), *entry;

	for_each_item(entry, entries) {
		if (!entry_is(entry, "keep") || !ends_with(get_text(entry, "/name"), ".service"))
			continue;
		find_failure(rec, entry, deadline);
		set_bool(entry, "/adopted", !losses_have(rec, get_number(entry, "/main_pid")));
	}
}
