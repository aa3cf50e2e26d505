// SPDX-License-Identifier: GPL-2.0
/* What became of an update whose worker is gone. */
#include <errno.h>
#include <string.h>

#include "update.h"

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
		json_object *json = add_item(rec->json, "/lost/-");

		set_number(json, "/pid", lost.pid);
		set_text(json, "/comm", lost.comm);
		set_text(json, "/reason", lost.reason);
	}
}

static void conclude_restored(struct record *rec, const struct ksu_state_info *info)
{
	char *figures __autofree = NULL;
	json_object *kept = add_item(rec->json, "/kept");
	int64_t pause_us = (info->commit_ns - info->quiesce_ns) / 1000;
	__u32 nr_kept = info->nr_processes - info->nr_lost;

	set_number(kept, "/processes", nr_kept);
	set_number(kept, "/threads", info->nr_threads);
	set_number(kept, "/files", info->nr_files);
	set_number(kept, "/memory_bytes", info->kept_bytes);
	set_number(kept, "/image_bytes", info->image_bytes);
	set_number(rec->json, "/pause_us", pause_us);
	figures = format("paused %.1f s, %u process%s kept", pause_us / 1e6, nr_kept,
			 nr_kept == 1 ? "" : "es");
	record_lost(rec);
	if (info->error[0])
		append(&figures, ", %u lost: %.*s", info->nr_lost, KSU_REASON_LEN, info->error);
	if (get(rec->json, "/failure"))
		record_conclude(rec, info->error[0] ? OUTCOME_LOST : OUTCOME_FELL_BACK,
				"%s failed (%s); fell back to %s, %s",
				get_text(rec->json, "/failure/release"),
				get_text(rec->json, "/failure/reason"),
				get_text(rec->json, "/to/release"), figures);
	else
		record_conclude(rec, OUTCOME_UPDATED, "%s -> %s, %s",
				get_text(rec->json, "/from/release"),
				get_text(rec->json, "/to/release"), figures);
}

static void conclude_after_boot(struct record *rec, const struct ksu_state_info *info)
{
	struct ksu_failure failure;

	if (ksu_fell_back(&failure))
		record_failure(rec, &failure);
	record_running_kernel(rec, "/to");
	record_kernel_phases(rec, info);

	switch (info->state) {
	case KSU_STATE_RESTORED:
		conclude_restored(rec, info);
		break;
	case KSU_STATE_NONE:
		record_conclude(rec, OUTCOME_LOST,
				"the processes were lost: the machine restarted without them in the %s phase",
				record_last_phase(rec));
		break;
	case KSU_STATE_DISCARDED:
		record_conclude(rec, OUTCOME_LOST,
				"the processes were lost: their image was discarded");
		break;
	default:
		record_conclude(rec, OUTCOME_LOST, "the processes were lost: %.*s",
				KSU_REASON_LEN, info->error);
	}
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
	if (record_has_this_boot(rec, "/from"))
		record_conclude(rec, OUTCOME_FAILED,
				"the worker vanished in the %s phase: see journalctl -u " WORKER_UNIT,
				record_last_phase(rec));
	else if (info.state != KSU_STATE_WAITING)
		conclude_after_boot(rec, &info);
	return record_save(rec);
}
