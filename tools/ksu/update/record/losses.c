// SPDX-License-Identifier: GPL-2.0
/*
 * What was to be kept, and does not run.
 *
 * Nothing tells why a process has ended, once its parent has reaped it. So a process
 * that was named is lost if it is gone for any reason. The others come and go in the
 * course of their work, and are lost only if the kernel or systemd knows of a failure.
 */
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "record/losses.h"
#include "lib/process.h"
#include "lib/syscalls.h"

#define NSEC_PER_SEC	1000000000LL

/* Returns the kept process @pid, or NULL. */
const struct kept_process *listed_process(const struct record *rec, pid_t pid)
{
	for_each(process, &rec->processes)
		if (process->pid == pid)
			return process;
	return NULL;
}

/* A loss goes by its process, or else by its unit, or else by its reason. */
static bool is_known(const struct record *rec, pid_t pid, const char *unit, const char *reason)
{
	for_each(loss, &rec->lost)
		if (pid ? loss->pid == pid :
			  same_text(unit ? loss->unit : loss->reason, unit ?: reason))
			return true;
	return false;
}

bool losses_have(const struct record *rec, pid_t pid)
{
	return pid && is_known(rec, pid, NULL, NULL);
}

/* @pid may be 0, and @unit NULL. Returns the entry, or NULL if the loss is known already. */
struct loss *losses_add(struct record *rec, pid_t pid, const char *unit, const char *reason)
{
	const struct kept_process *process = listed_process(rec, pid);
	struct loss *loss;

	if (is_known(rec, pid, unit, reason))
		return NULL;
	loss = list_add(&rec->lost);
	*loss = (struct loss){ .pid = pid, .unit = intern(unit), .reason = intern(reason) };
	if (process) {
		loss->comm = process->comm;
		loss->unit = loss->unit ?: process->unit;
	}
	return loss;
}

/* All that was to be kept. */
void losses_add_all(struct record *rec, const char *reason)
{
	for_each(pid, record_named_pids(rec))
		losses_add(rec, *pid, NULL, reason);
	for_each(entry, &rec->units)
		if (entry->action == ACTION_KEEP)
			losses_add(rec, entry->main_pid, entry->name, reason);
}

/* The pid of one that ended before the pause was not reserved, and may be another's now. */
bool has_come_through(pid_t pid)
{
	struct ksu_state_info info;
	struct process process;
	struct timespec now;
	int64_t age_ns;

	if (process_read(pid, &process) || process.zombie || process.kernel_thread)
		return false;
	ksu_state(&info);
	clock_gettime(CLOCK_BOOTTIME, &now);
	age_ns = now.tv_sec * NSEC_PER_SEC + now.tv_nsec -
		 process.start_ticks * (NSEC_PER_SEC / sysconf(_SC_CLK_TCK));
	return monotonic_us() * 1000 - age_ns < (int64_t)info.boot_ns;
}

/* At the end of an update that has restored its processes. */
void losses_find(struct record *rec)
{
	kernel_log_heed(rec);
	for_each(pid, record_named_pids(rec))
		if (!has_come_through(*pid))
			losses_add(rec, *pid, NULL, "it has ended during the update");
}

/* What @loss is called. NULL if it is neither a process nor a unit. */
char *losses_name(const struct loss *loss)
{
	char *name = loss->unit ? format("%s", loss->unit) : NULL;

	if (loss->pid)
		append(&name, "%spid %d", name ? ": " : "", loss->pid);
	if (loss->comm)
		append(&name, " (%s)", loss->comm);
	return name;
}
