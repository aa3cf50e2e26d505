// SPDX-License-Identifier: GPL-2.0
/*
 * The kept services whose main processes have failed since the pause began. One that has
 * merely done its work is no loss.
 */
#include <unistd.h>

#include "record/losses.h"
#include "lib/systemd.h"
#include "plan/plan.h"
#include "plan/unit.h"

#define REAP_PATIENCE_S	5
#define KILLED		"signal core-dump watchdog oom-kill timeout"

/* For these, an exit code or a restart says nothing of the update. */
static bool may_end(const struct plan_entry *entry)
{
	return entry->busy || entry->connection || matches_any_of(GETTYS, entry->name);
}

static void await_reaping(const char *name, pid_t pid, int64_t deadline)
{
	while (systemd_number(name, "MainPID") == (uint64_t)pid && monotonic_us() < deadline)
		usleep(POLL_US);
}

/* Returns the reason for the loss, or NULL. A restart makes systemd forget the result. */
static char *failure_of(const struct plan_entry *entry, const char *name)
{
	char *result __autofree = systemd_text(name, "Result");

	if (may_end(entry) ? matches_any_of(KILLED, result) :
			     *result && !matches_any_of("success", result))
		return format("it has failed during the update, with the result '%s'", result);
	if (!may_end(entry) && systemd_number(name, "NRestarts") > entry->nr_restarts)
		return format("it has ended during the update, and systemd has restarted it");
	return NULL;
}

static void find_failure(struct record *rec, const struct plan_entry *entry, int64_t deadline)
{
	char *reason __autofree = NULL;
	const char *name = entry->name;
	pid_t pid = entry->main_pid;

	/* The pause may have used up the time for a start, whose processes are then yet to die. */
	if (entry->busy && systemd_text_is(name, "Result", "timeout")) {
		losses_add(rec, pid, name, "it was starting, and has run out of time");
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

	for_each(entry, &rec->units) {
		if (entry->action != ACTION_KEEP || !ends_with(entry->name, ".service"))
			continue;
		find_failure(rec, entry, deadline);
		entry->judged = true;
		entry->adopted = !losses_have(rec, entry->main_pid);
	}
}
