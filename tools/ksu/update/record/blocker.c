// SPDX-License-Identifier: GPL-2.0
/* Puts blockers into the record, and into words. */
#include <inttypes.h>

#include "lib/process.h"
#include "record/blocker.h"

static void describe_process(char **text, const struct blocker *blocker)
{
	append(text, "pid %d (%s)", blocker->pid, blocker->comm);
	if (blocker->kind == BLOCKER_FD)
		append(text, ", fd %d", blocker->fd);
	else if (blocker->kind == BLOCKER_MAPPING)
		append(text, ", mapping %" PRIx64 "-%" PRIx64, blocker->start, blocker->end);
	else if (blocker->tid && blocker->tid != blocker->pid)
		append(text, ", thread %d", blocker->tid);
	append(text, ": ");
}

/* Sets the message from the other members. @advice is a sentence, or NULL. */
void blocker_describe(struct blocker *blocker, const char *advice)
{
	char *text __autofree = NULL;

	if (blocker->pid)
		describe_process(&text, blocker);
	else if (blocker->unit)
		append(&text, "%s: ", blocker->unit);
	append(&text, "%s", blocker->reason);
	if (blocker->repeats)
		append(&text, " (and the same in %u more place%s)", blocker->repeats,
		       blocker->repeats == 1 ? "" : "s");
	if (advice)
		append(&text, ". %s", advice);
	else if (blocker->disconnect)
		append(&text, ". Let it be closed with --disconnect %s", blocker->disconnect);
	blocker->message = intern(text);
}

static struct blocker *add(struct record *rec, struct blocker blocker)
{
	struct blocker *added = list_add(&rec->blockers);

	*added = blocker;
	if (added->kind != BLOCKER_FD)
		added->fd = NO_NUMBER;
	blocker_describe(added, NULL);
	return added;
}

/* Adds a blocker that concerns no process. It is valid until the next is added. */
struct blocker *record_block(struct record *rec, enum blocker_kind kind, const char *fmt, ...)
{
	char *reason __autofree = format_rest(fmt);

	return add(rec, (struct blocker){ .kind = kind, .reason = intern(reason) });
}

struct blocker *record_block_unit(struct record *rec, const char *unit, const char *reason)
{
	return add(rec, (struct blocker){
		.kind = BLOCKER_UNIT,
		.unit = intern(unit),
		.reason = intern(reason),
	});
}

static const char *unit_of(pid_t pid)
{
	char *unit __autofree = process_unit(pid);

	return intern(unit);
}

/* @where names the process and its object. Nothing is added if that has exited. */
void record_block_process(struct record *rec, struct blocker where, const char *reason)
{
	struct process process;

	if (process_read(where.pid, &process))
		return;
	where.unit = unit_of(where.pid);
	where.comm = intern(process.comm);
	where.reason = intern(reason);
	add(rec, where);
}

void record_block_as_kernel(struct record *rec, const struct ksu_blocker *refusal)
{
	static const enum blocker_kind kinds[] = {
		[KSU_BLOCKER_SYSTEM]	= BLOCKER_SYSTEM,
		[KSU_BLOCKER_TARGET]	= BLOCKER_TARGET,
		[KSU_BLOCKER_TASK]	= BLOCKER_TASK,
		[KSU_BLOCKER_FD]	= BLOCKER_FD,
		[KSU_BLOCKER_MAPPING]	= BLOCKER_MAPPING,
	};
	struct blocker blocker = {
		.kind = refusal->kind < ARRAY_SIZE(kinds) ? kinds[refusal->kind] : BLOCKER_OTHER,
		.pid = refusal->pid,
		.tid = refusal->tid,
		.fd = refusal->fd,
		.passing = refusal->flags & KSU_BLOCKER_PASSING,
		.reason = internf("%.*s", KSU_REASON_LEN, refusal->reason),
	};

	if (blocker.kind == BLOCKER_MAPPING) {
		blocker.start = refusal->start;
		blocker.end = refusal->end;
	} else {
		blocker.mount_id = refusal->start;
	}
	if (blocker.pid) {
		blocker.unit = unit_of(blocker.pid);
		blocker.comm = internf("%.*s", KSU_COMM_LEN, refusal->comm);
	}
	if (refusal->flags & KSU_BLOCKER_DISCONNECTABLE)
		blocker.disconnect = internf("%d:%d", blocker.pid, blocker.fd);
	add(rec, blocker);
}
