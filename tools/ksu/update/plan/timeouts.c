// SPDX-License-Identifier: GPL-2.0
/*
 * The clock runs on through the pause, so systemd would kill a unit whose time to start or stop
 * ran out in it. Nothing can stop that timer. But a unit whose time is nearly up settles soon
 * one way or the other, so the update waits for it.
 */
#include <unistd.h>

#include "lib/systemd.h"
#include "plan/timeouts.h"
#include "record/blocker.h"

#define UNSETTLED	"activating deactivating reloading"
#define TYPES		"*.service *.scope *.socket *.mount *.swap"
/* It is far more than a pause takes, and leaves room within systemd's usual 90 seconds. */
#define MARGIN_US	(60 * USEC_PER_SEC)
#define PATIENCE_US	(MARGIN_US + 10 * USEC_PER_SEC)

static uint64_t time_limit_of(const char *unit)
{
	if (!matches_any_of("*.service *.scope", unit))
		return systemd_number(unit, "TimeoutUSec");
	if (ends_with(unit, ".scope") || systemd_text_is(unit, "Unit.ActiveState", "deactivating"))
		return systemd_number(unit, "TimeoutStopUSec");
	return systemd_number(unit, "TimeoutStartUSec");
}

/* A unit that is past its limit has had it extended, by an amount that systemd does not tell. */
static bool is_pressed(const char *unit)
{
	uint64_t limit = time_limit_of(unit);

	if (!limit || limit == UINT64_MAX ||
	    systemd_text_is(unit, "Unit.SubState", "auto-restart*"))
		return false;
	return systemd_number(unit, "Unit.StateChangeTimestampMonotonic") + limit <
	       (uint64_t)monotonic_us() + MARGIN_US;
}

/* The unit that runs the command cannot settle before the update is over. */
static struct texts pressed_units(const struct record *rec)
{
	struct texts unsettled __autoclear = systemd_units(UNSETTLED, TYPES), pressed = {};

	for_each(unit, &unsettled)
		if (!same_text(*unit, rec->caller_unit) && is_pressed(*unit))
			list_append(&pressed, *unit);
	return pressed;
}

/* Adds a blocker for each unit that is still short of time after the wait. */
void timeouts_await(struct record *rec)
{
	int64_t deadline = monotonic_us() + PATIENCE_US;
	struct texts pressed __autoclear = pressed_units(rec);

	while (pressed.count && monotonic_us() < deadline) {
		usleep(5 * POLL_US);
		list_clear(&pressed);
		pressed = pressed_units(rec);
	}
	for_each(unit, &pressed)
		record_block_unit(rec, *unit,
				  "is starting or stopping, and could run out of time in the pause")
			->passing = true;
}
