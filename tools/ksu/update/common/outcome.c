// SPDX-License-Identifier: GPL-2.0
/* What has become of an update, as the running kernel tells it. */
#include <errno.h>
#include <string.h>

#include "common/losses.h"
#include "common/outcome.h"
#include "common/syscalls.h"

static void record_kernel_phases(struct record *rec, const struct ksu_state_info *info)
{
	const struct {
		const char *name;
		uint64_t start_ns;
	} phases[] = {
		{ "save", info->save_ns },
		{ "jump", info->jump_ns },
		{ "boot", info->boot_ns },
		{ "restore", info->restore_ns },
	};

	/* The kernel syncs and takes checksums before it pauses anything. */
	if (info->quiesce_ns && !strcmp(record_last_phase(rec), "quiesce"))
		record_postpone_phase(rec, info->quiesce_ns / 1000);
	else if (info->quiesce_ns && !record_has_phase(rec, "quiesce"))
		record_phase(rec, "quiesce", info->quiesce_ns / 1000);
	for (size_t i = 0; i < ARRAY_SIZE(phases); i++)
		if (phases[i].start_ns)
			record_phase(rec, phases[i].name, phases[i].start_ns / 1000);
	if (info->commit_ns)
		record_end_phase(rec, info->commit_ns / 1000);
}

static void record_failure(struct record *rec, struct ksu_failure *failure)
{
	json_object *json = add_item(rec->json, "/failure");

	set_text(json, "/release", failure->release);
	set_text(json, "/reason", failure->reason);
	set(json, "/log", must(json_object_new_array()));
	for (char *line = strtok(failure->log, "\n"); line; line = strtok(NULL, "\n"))
		set_text(json, "/log/-", line);
}

static void record_lost(struct record *rec)
{
	struct ksu_lost_process lost;

	for (__u32 i = 0; ksu_lost_process(i, &lost); i++) {
		json_object *json = losses_add(rec, lost.pid, NULL, lost.reason);

		/* It may be younger than the record's list. */
		if (json)
			set_text(json, "/comm", lost.comm);
	}
}

static void record_restored(struct record *rec, const struct ksu_state_info *info)
{
	json_object *kept = add_item(rec->json, "/kept");

	set_number(kept, "/processes", info->nr_processes - info->nr_lost);
	set_number(kept, "/threads", info->nr_threads);
	set_number(kept, "/files", info->nr_files);
	set_number(kept, "/memory_bytes", info->kept_bytes);
	set_number(kept, "/image_bytes", info->image_bytes);
	set_number(rec->json, "/pause_us", (info->commit_ns - info->quiesce_ns) / 1000);
	record_lost(rec);
}

static __printf(2, 3) void lose_all(struct record *rec, const char *fmt, ...)
{
	char *reason __autofree = format_rest(fmt);

	losses_add_all(rec, reason);
	record_conclude(rec, OUTCOME_LOST, "the processes were lost: %s", reason);
}

/* Concludes @rec if nothing was restored. Otherwise that is left to outcome_judge(). */
void outcome_note_boot(struct record *rec)
{
	struct ksu_state_info info;
	struct ksu_failure failure;

	if (ksu_state(&info) > 0)
		return;
	if (ksu_fell_back(&failure))
		record_failure(rec, &failure);
	record_running_kernel(rec, "/to");
	record_kernel_phases(rec, &info);

	switch (info.state) {
	case KSU_STATE_RESTORED:
		record_restored(rec, &info);
		break;
	case KSU_STATE_NONE:
		lose_all(rec, "the machine restarted without them in the %s phase",
			 record_last_phase(rec));
		break;
	case KSU_STATE_DISCARDED:
		lose_all(rec, "their image was discarded");
		break;
	default:
		lose_all(rec, "%.*s", KSU_REASON_LEN, info.error);
	}
}

/* Adds the first loss to @message. Returns whether there is any. */
static bool tell_of_losses(struct record *rec, char **message)
{
	char *name __autofree = losses_name(get(rec->json, "/lost/0"));
	size_t count = json_object_array_length(get(rec->json, "/lost"));
	struct ksu_state_info info;

	ksu_state(&info);
	if (info.error[0])
		append(message, ", %zu lost: %.*s", count, KSU_REASON_LEN, info.error);
	else if (count)
		append(message, ", %zu lost: %s%s", count,
		       name ?: get_text(rec->json, "/lost/0/reason"), count > 1 ? ", and others" : "");
	return info.error[0] || count;
}

/* The last step of an update that has restored its processes, once the losses are known. */
void outcome_judge(struct record *rec)
{
	char *message __autofree = NULL;
	int64_t nr_kept = get_number(rec->json, "/kept/processes");
	bool fell_back = get(rec->json, "/failure"), lost;

	if (record_outcome(rec) != OUTCOME_RUNNING || !get(rec->json, "/kept"))
		return;
	if (fell_back)
		append(&message, "%s failed (%s); fell back to ",
		       get_text(rec->json, "/failure/release"), get_text(rec->json, "/failure/reason"));
	else
		append(&message, "%s -> ", get_text(rec->json, "/from/release"));
	append(&message, "%s, paused %.1f s, %jd process%s kept", get_text(rec->json, "/to/release"),
	       get_number(rec->json, "/pause_us") / 1e6, (intmax_t)nr_kept, nr_kept == 1 ? "" : "es");
	lost = tell_of_losses(rec, &message);
	record_conclude(rec, lost ? OUTCOME_LOST : fell_back ? OUTCOME_FELL_BACK : OUTCOME_UPDATED,
			"%s", message);
}

/* The worker has ended somewhere between the jump and the verdict. */
static void judge_abandoned(struct record *rec)
{
	if (!get(rec->json, "/kept"))
		outcome_note_boot(rec);
	if (!get(rec->json, "/kept"))
		return;
	if (!record_has_this_kernel(rec, "/to")) {
		lose_all(rec, "the machine restarted before the update was over");
		return;
	}
	if (record_is_system(rec))
		record_warn(rec, "the worker vanished, so units and watchdogs that it has stopped may not run: see journalctl -u "
			    WORKER_UNIT);
	losses_find(rec);
	outcome_judge(rec);
}

/*
 * Concludes and saves @rec if it is still marked as running and the outcome
 * is known. Needs lock_records(), and that no worker runs.
 */
int outcome_settle(struct record *rec)
{
	struct ksu_state_info info;

	if (record_outcome(rec) != OUTCOME_RUNNING)
		return 0;

	/* A kernel without KSU has no image either, but one that will not say may have. */
	if (ksu_state(&info) < 0 && errno == EPERM)
		return -1;
	if (record_has_this_kernel(rec, "/from"))
		record_conclude(rec, OUTCOME_FAILED,
				"the worker vanished in the %s phase: see journalctl -u " WORKER_UNIT,
				record_last_phase(rec));
	else
		judge_abandoned(rec);
	return record_save(rec);
}
