// SPDX-License-Identifier: GPL-2.0
/* What has become of an update, as the running kernel tells it. */
#include <errno.h>
#include <string.h>

#include "lib/syscalls.h"
#include "record/file.h"
#include "record/losses.h"
#include "record/outcome.h"
#include "record/running.h"

static void record_kernel_phases(struct record *rec, const struct ksu_state_info *info)
{
	const struct {
		enum phase_id id;
		uint64_t start_ns;
	} phases[] = {
		{ PHASE_SAVE, info->save_ns },
		{ PHASE_JUMP, info->jump_ns },
		{ PHASE_BOOT, info->boot_ns },
		{ PHASE_RESTORE, info->restore_ns },
	};

	/* The kernel syncs and takes checksums before it pauses anything. */
	if (info->quiesce_ns && record_last_phase(rec) == PHASE_QUIESCE)
		record_postpone_phase(rec, info->quiesce_ns / 1000);
	else if (info->quiesce_ns && !record_has_phase(rec, PHASE_QUIESCE))
		record_phase(rec, PHASE_QUIESCE, info->quiesce_ns / 1000);
	for (size_t i = 0; i < ARRAY_SIZE(phases); i++)
		if (phases[i].start_ns)
			record_phase(rec, phases[i].id, phases[i].start_ns / 1000);
	if (info->commit_ns)
		record_end_phase(rec, info->commit_ns / 1000);
}

static void record_failure(struct record *rec, struct ksu_failure *failure)
{
	rec->fell_back = true;
	rec->failure.release = intern(failure->release);
	rec->failure.reason = intern(failure->reason);
	list_clear(&rec->failure.log);
	for (char *line = strtok(failure->log, "\n"); line; line = strtok(NULL, "\n"))
		list_append(&rec->failure.log, intern(line));
}

static void record_lost(struct record *rec)
{
	struct ksu_lost_process lost;

	for (__u32 i = 0; ksu_lost_process(i, &lost); i++) {
		struct loss *loss = losses_add(rec, lost.pid, NULL, lost.reason);

		/* It may be younger than the record's list. */
		if (loss)
			loss->comm = intern(lost.comm);
	}
}

static void record_restored(struct record *rec, const struct ksu_state_info *info)
{
	rec->restored = true;
	rec->kept = (struct totals){
		.processes = info->nr_processes - info->nr_lost,
		.threads = info->nr_threads,
		.files = info->nr_files,
		.memory_bytes = info->kept_bytes,
		.image_bytes = info->image_bytes,
	};
	rec->pause_us = (info->commit_ns - info->quiesce_ns) / 1000;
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
	rec->to = running_kernel();
	record_kernel_phases(rec, &info);

	switch (info.state) {
	case KSU_STATE_RESTORED:
		record_restored(rec, &info);
		break;
	case KSU_STATE_NONE:
		lose_all(rec, "the machine restarted without them in the %s phase",
			 record_phase_name(rec));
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
	char *name __autofree = rec->lost.count ? losses_name(rec->lost.all) : NULL;
	size_t count = rec->lost.count;
	struct ksu_state_info info;

	ksu_state(&info);
	if (info.error[0])
		append(message, ", %zu lost: %.*s", count, KSU_REASON_LEN, info.error);
	else if (count)
		append(message, ", %zu lost: %s%s", count, name ?: rec->lost.all->reason,
		       count > 1 ? ", and others" : "");
	return info.error[0] || count;
}

/* The last step of an update that has restored its processes, once the losses are known. */
void outcome_judge(struct record *rec)
{
	char *message __autofree = NULL;
	enum outcome outcome = rec->fell_back ? OUTCOME_FELL_BACK : OUTCOME_UPDATED;

	if (rec->outcome != OUTCOME_RUNNING || !rec->restored)
		return;
	if (rec->fell_back)
		append(&message, "%s failed (%s); fell back to ", rec->failure.release,
		       rec->failure.reason);
	else
		append(&message, "%s -> ", rec->from.release);
	append(&message, "%s, paused %.1f s, %u process%s kept", rec->to.release,
	       rec->pause_us / 1e6, rec->kept.processes, rec->kept.processes == 1 ? "" : "es");
	if (tell_of_losses(rec, &message))
		outcome = OUTCOME_LOST;
	record_conclude(rec, outcome, "%s", message);
}

/* The worker has ended somewhere between the jump and the verdict. */
static void judge_abandoned(struct record *rec)
{
	if (!rec->restored)
		outcome_note_boot(rec);
	if (!rec->restored)
		return;
	if (!is_this_kernel(&rec->to)) {
		lose_all(rec, "the machine restarted before the update was over");
		return;
	}
	if (rec->whole_system)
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

	if (rec->outcome != OUTCOME_RUNNING)
		return 0;

	/* A kernel without KSU has no image either, but one that will not say may have. */
	if (ksu_state(&info) < 0 && errno == EPERM)
		return -1;
	if (is_this_kernel(&rec->from))
		record_conclude(rec, OUTCOME_FAILED,
				"the worker vanished in the %s phase: see journalctl -u " WORKER_UNIT,
				record_phase_name(rec));
	else
		judge_abandoned(rec);
	return record_save(rec);
}
