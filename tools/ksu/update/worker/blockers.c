// SPDX-License-Identifier: GPL-2.0
/* Puts the kernel's blockers into the record, and into words. */
#include <string.h>

#include "common/process.h"
#include "worker/blockers.h"

/* Says which of a process's objects is meant, in @json and as returned text. */
static char *describe_object(json_object *json, const struct ksu_blocker *blocker)
{
	char start[20], end[20];

	if (blocker->kind == KSU_BLOCKER_FD) {
		set_number(json, "/fd", blocker->fd);
		return format(", fd %d", blocker->fd);
	}
	if (blocker->kind == KSU_BLOCKER_MAPPING) {
		/* As text, because many readers of JSON round beyond 53 bits. */
		snprintf(start, sizeof(start), "%llx", (unsigned long long)blocker->start);
		snprintf(end, sizeof(end), "%llx", (unsigned long long)blocker->end);
		set_text(json, "/start", start);
		set_text(json, "/end", end);
		return format(", mapping %s-%s", start, end);
	}
	if (blocker->tid && blocker->tid != blocker->pid)
		return format(", thread %d", blocker->tid);
	return format("%s", "");
}

static void describe_process(json_object *json, const struct ksu_blocker *blocker)
{
	char *comm __autofree = format("%.*s", KSU_COMM_LEN, blocker->comm);
	char *object __autofree = describe_object(json, blocker);
	char *unit __autofree = process_unit(blocker->pid);
	char *message __autofree = format("pid %d (%s)%s: %s", blocker->pid, comm, object,
					  get_text(json, "/reason"));

	set_text(json, "/unit", unit);
	set_number(json, "/pid", blocker->pid);
	if (blocker->tid)
		set_number(json, "/tid", blocker->tid);
	set_text(json, "/comm", comm);
	set_text(json, "/message", message);
}

static void suggest_disconnect(json_object *json, const struct ksu_blocker *blocker)
{
	char *value __autofree = format("%d:%d", blocker->pid, blocker->fd);
	char *message __autofree = format("%s. Let it be closed with --disconnect %s",
					  get_text(json, "/message"), value);

	set_text(json, "/disconnect", value);
	set_text(json, "/message", message);
}

void blocker_add(struct record *rec, const struct ksu_blocker *blocker, const char *reason)
{
	static const char *const kinds[] = {
		[KSU_BLOCKER_SYSTEM]	= "system",
		[KSU_BLOCKER_TARGET]	= "target",
		[KSU_BLOCKER_TASK]	= "task",
		[KSU_BLOCKER_FD]	= "fd",
		[KSU_BLOCKER_MAPPING]	= "mapping",
	};
	const char *kind = blocker->kind < ARRAY_SIZE(kinds) ? kinds[blocker->kind] : "other";
	json_object *json = record_blocker(rec, kind, reason);

	if (blocker->pid)
		describe_process(json, blocker);
	if (blocker->flags & KSU_BLOCKER_DISCONNECTABLE)
		suggest_disconnect(json, blocker);
}

/* Adds a blocker that reads like the kernel's, unless the process has exited. */
void blocker_add_process(struct record *rec, struct ksu_blocker *where, const char *reason)
{
	struct process process;

	if (process_read(where->pid, &process))
		return;
	memcpy(where->comm, process.comm, strnlen(process.comm, KSU_COMM_LEN));
	blocker_add(rec, where, reason);
}
