// SPDX-License-Identifier: GPL-2.0
/* Groups the blockers by what lifts them, with the root cause of each group first. */
#include <sys/param.h>

#include "advice/advice.h"
#include "advice/finding.h"
#include "machine/kmod.h"
#include "record/blocker.h"

/* The lower the rank of a blocker, the likelier it is that the others follow from it. */
enum rank { RANK_MACHINE, RANK_TASK, RANK_OBJECT, RANK_UNIT, RANK_LOCK, NR_RANKS };

static enum rank rank_of(const struct blocker *blocker)
{
	if (blocker->kind == BLOCKER_LOCK)
		return RANK_LOCK;
	if (blocker->kind == BLOCKER_UNIT)
		return RANK_UNIT;
	if (!blocker->pid)
		return RANK_MACHINE;
	return blocker->kind == BLOCKER_TASK && !blocker->mount_id ? RANK_TASK : RANK_OBJECT;
}

/* A process may have thousands of threads or descriptors with the same fault. */
static bool is_repeat(struct findings *findings, const struct blocker *blocker)
{
	struct blocker *last = findings->count ? &findings->all[findings->count - 1].blocker : NULL;

	if (!last || !blocker->pid || last->pid != blocker->pid || last->kind != blocker->kind ||
	    last->mount_id != blocker->mount_id || !same_text(last->reason, blocker->reason))
		return false;
	last->repeats++;
	return true;
}

/* Takes the blockers out of @rec, by rank. */
static struct findings take_blockers(struct record *rec)
{
	struct findings findings = {};

	for (enum rank rank = 0; rank < NR_RANKS; rank++)
		for_each(blocker, &rec->blockers)
			if (rank_of(blocker) == rank && !is_repeat(&findings, blocker))
				list_add(&findings)->blocker = *blocker;
	list_clear(&rec->blockers);
	return findings;
}

static bool belong_together(const struct finding *a, const struct finding *b)
{
	if (a->excused || b->excused)
		return false;
	if (is_same_lack(a->blocker.reason, b->blocker.reason))
		return true;
	for_each(step, &a->steps)
		if (steps_find(&b->steps, step->target))
			return true;
	return !a->steps.count && !b->steps.count && a->blocker.kind == b->blocker.kind &&
	       a->blocker.unit == b->blocker.unit &&
	       same_text(a->blocker.reason, b->blocker.reason);
}

static size_t leader_of(const struct findings *findings, size_t index)
{
	while (findings->all[index].leader != index)
		index = findings->all[index].leader;
	return index;
}

static void form_groups(struct findings *findings)
{
	for (size_t i = 0; i < findings->count; i++) {
		findings->all[i].leader = i;
		for (size_t j = 0; j < i; j++) {
			size_t a = leader_of(findings, i), b = leader_of(findings, j);

			if (a != b && belong_together(&findings->all[i], &findings->all[j]))
				findings->all[MAX(a, b)].leader = MIN(a, b);
		}
	}
}

/* No reason is given twice for one group. */
static void add_follower(struct blocker *leader, const struct blocker *follower)
{
	struct blocker *same = same_text(leader->reason, follower->reason) ? leader : NULL;

	leader->passing &= follower->passing;
	for_each(known, &leader->also)
		if (same_text(known->reason, follower->reason))
			same = known;
	if (same)
		same->repeats += 1 + follower->repeats;
	else
		list_append(&leader->also, *follower);
}

/* A unit that restarts runs until the update, which is too late for an unmount or a stop. */
static void stop_rather_than_restart(struct steps *steps)
{
	bool at_once = false;

	for_each(step, steps)
		at_once |= step->action == REMEDY_UNMOUNT || step->action == REMEDY_STOP;
	for_each(step, steps)
		if (at_once && step->action == REMEDY_RESTART)
			*step = step_to_stop(step->target);
}

static void report_group(struct record *rec, const struct findings *findings, size_t leader)
{
	struct blocker blocker = findings->all[leader].blocker;
	struct steps steps __autoclear = {};

	for (size_t i = leader; i < findings->count; i++) {
		if (leader_of(findings, i) != leader)
			continue;
		if (i != leader)
			add_follower(&blocker, &findings->all[i].blocker);
		for_each(step, &findings->all[i].steps)
			steps_add(&steps, *step);
	}
	stop_rather_than_restart(&steps);
	for_each(follower, &blocker.also)
		blocker_describe(follower, NULL);
	put_into_words(&blocker, &steps);
	list_append(&rec->blockers, blocker);
}

/* Enters in the plan that the unit of @blocker is in the way. */
static void blame(struct record *rec, const struct blocker *blocker)
{
	struct plan_entry *entry = plan_entry(rec, blocker->unit);

	if (entry && entry->action == ACTION_KEEP) {
		entry->action = ACTION_BLOCK;
		entry->reason = blocker->reason;
	}
}

static void apply_plan(const struct record *rec, struct units *units)
{
	count_processes(units);
	for_each(unit, units) {
		const struct plan_entry *entry = plan_entry(rec, unit->name);

		unit->pinned = entry && entry->pinned;
		if (plan_stops(rec, unit->name))
			unit->fate = FATE_STOPS;
		else if (unit->nr_processes)
			unit->fate = FATE_STAYS;
	}
}

/* @excused is NULL if the plan's units have stopped already. */
static int advise(struct record *rec, struct units *units, void *excused)
{
	struct survey survey = { rec, units, .excuses = excused, .mounts = mounts_of(1) };
	struct findings findings __autoclear = take_blockers(rec);

	apply_plan(rec, units);
	for_each(finding, &findings)
		find_steps(&survey, finding);
	form_groups(&findings);
	for (size_t i = 0; i < findings.count; i++) {
		if (findings.all[i].excused) {
			*(bool *)excused = true;
			continue;
		}
		if (excused)
			blame(rec, &findings.all[i].blocker);
		if (findings.all[i].leader == i)
			report_group(rec, &findings, i);
	}
	for_each(finding, &findings)
		list_clear(&finding->steps);
	list_clear(&survey.mounts);
	list_clear(&survey.unmounts);
	list_clear(&survey.files);
	return 0;
}

/* Also drops the blockers that will be gone once the plan's units stop, and sets @excused then. */
int advise_on_check(struct record *rec, bool *excused)
{
	return rec->blockers.count ? units_decide(rec, ALL_UNITS, advise, excused) : 0;
}

/* For the blockers that have come to light after the check. */
void advise_on_failure(struct record *rec)
{
	const char *cause = rec->message;

	if (rec->blockers.count)
		units_decide(rec, ALL_UNITS, advise, NULL);
	rec->message = cause;
}
