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

#include "common/losses.h"
#include "common/process.h"
#include "common/syscalls.h"

#define NSEC_PER_SEC	1000000000LL

/* Returns the entry for @pid in the record's "processes", or NULL. */
json_object *listed_process(struct record *rec, pid_t pid)
{
	json_object *processes = get(rec->json, "/processes"), *process;

	for_each_item(process, processes)
		if (get_number(process, "/pid") == pid)
			return process;
	return NULL;
}

/* A loss goes by its process, or else by its unit, or else by its reason. */
static bool is_known(struct record *rec, pid_t pid, const char *unit, const char *reason)
{
	json_object *lost = get(rec->json, "/lost"), *item;

	for_each_item(item, lost)
		if (pid ? get_number(item, "/pid") == pid :
			  !strcmp(get_text(item, unit ? "/unit" : "/reason"), unit ?: reason))
			return true;
	return false;
}

bool losses_have(struct record *rec, pid_t pid)
{
	return pid && is_known(rec, pid, NULL, NULL);
}

/* @pid may be 0, and @unit NULL. Returns the entry, or NULL if the loss is known already. */
json_object *losses_add(struct record *rec, pid_t pid, const char *unit, const char *reason)
{
	json_object *process = listed_process(rec, pid), *item;

	if (is_known(rec, pid, unit, reason))
		return NULL;
	item = add_item(rec->json, "/lost/-");
	set(item, "/pid", pid ? must(json_object_new_int(pid)) : NULL);
	set(item, "/comm", json_object_get(get(process, "/comm")));
	set_text(item, "/unit", unit ?: json_object_get_string(get(process, "/unit")));
	set_text(item, "/reason", reason);
	return item;
}

/* All that was to be kept. */
void losses_add_all(struct record *rec, const char *reason)
{
	json_object *pids = record_named_pids(rec), *entries = get(rec->json, "/units"), *item;

	for_each_item(item, pids)
		losses_add(rec, json_object_get_int(item), NULL, reason);
	for_each_item(item, entries)
		if (entry_is(item, "keep"))
			losses_add(rec, get_number(item, "/main_pid"), get_text(item, "/name"),
				   reason);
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
	json_object *pids = record_named_pids(rec), *item;

	kernel_log_heed(rec);
	for_each_item(item, pids)
		if (!has_come_through(json_object_get_int(item)))
			losses_add(rec, json_object_get_int(item), NULL,
				   "it has ended during the update");
}

/* What @item of "lost" is called. NULL if it is neither a process nor a unit. */
char *losses_name(json_object *item)
{
	char *name = get(item, "/unit") ? format("%s", get_text(item, "/unit")) : NULL;

	if (get(item, "/pid"))
		append(&name, "%spid %s", name ? ": " : "", get_text(item, "/pid"));
	if (get(item, "/comm"))
		append(&name, " (%s)", get_text(item, "/comm"));
	return name;
}
