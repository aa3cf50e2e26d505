// SPDX-License-Identifier: GPL-2.0
/*
 * What was to be kept, and does not run.
 *
 * Nothing tells why a process has ended, once PID 1 has reaped it. So what the
 * admin counts on is lost if it is gone for any reason: a process that was named,
 * a service's main process, or all of a unit. The others come and go in the course
 * of their work, and are lost only if the kernel says that it has ended them.
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common/update.h"

#define NSEC_PER_SEC	1000000000LL
#define KMSG_RECORD_MAX	8192
#define TRAP		"traps: "
#define NOT_CARRIED	"ksu: not carried: "

static json_object *listed_process(struct record *rec, pid_t pid)
{
	json_object *processes = get(rec->json, "/processes"), *process;

	for_each_item(process, processes)
		if (get_number(process, "/pid") == pid)
			return process;
	return NULL;
}

static bool is_known(struct record *rec, pid_t pid, const char *unit)
{
	json_object *lost = get(rec->json, "/lost"), *item;

	for_each_item(item, lost)
		if (pid ? get_number(item, "/pid") == pid :
			  unit && !strcmp(get_text(item, "/unit"), unit))
			return true;
	return false;
}

/* @pid may be 0, and @unit NULL. Returns the entry, or NULL if the loss is known already. */
json_object *losses_add(struct record *rec, pid_t pid, const char *unit, const char *reason)
{
	json_object *process = listed_process(rec, pid), *item;

	if (is_known(rec, pid, unit))
		return NULL;
	item = add_item(rec->json, "/lost/-");
	set(item, "/pid", pid ? must(json_object_new_int(pid)) : NULL);
	set(item, "/comm", json_object_get(get(process, "/comm")));
	set_text(item, "/unit", unit ?: json_object_get_string(get(process, "/unit")));
	set_text(item, "/reason", reason);
	return item;
}

void losses_add_unit(struct record *rec, json_object *entry, const char *reason)
{
	losses_add(rec, get_number(entry, "/main_pid"), get_text(entry, "/name"), reason);
}

/* All that was to be kept. */
void losses_add_all(struct record *rec, const char *reason)
{
	json_object *pids = record_named_pids(rec), *entries = get(rec->json, "/units"), *item;

	for_each_item(item, pids)
		losses_add(rec, json_object_get_int(item), NULL, reason);
	for_each_item(item, entries)
		if (entry_is_kept(item))
			losses_add_unit(rec, item, reason);
}

/* A login, or a service for one connection, ends when the other side leaves. */
bool entry_may_end(json_object *entry)
{
	const char *name = get_text(entry, "/name");

	if (matches_any_of("session-*.scope " GETTYS, name))
		return true;
	/* Where the record does not say, the name does: systemd numbers such instances. */
	return get(entry, "/connection") ? json_object_get_boolean(get(entry, "/connection")) :
					   matches_any_of("*@[0-9]*-*[-:]*.service", name);
}

/* The pid of one that ended before the pause was not reserved, and may be another's now. */
static bool has_come_through(pid_t pid)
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

bool entry_has_survived(json_object *entry)
{
	char *path __autofree = format("/sys/fs/cgroup%s/cgroup.events", get_text(entry, "/cgroup"));
	char *events __autofree = read_file(path);

	if (get_number(entry, "/main_pid"))
		return has_come_through(get_number(entry, "/main_pid"));
	return events && strstr(events, "populated 1");
}

/*
 * The kernel names the thread, which may be younger than the list. If it is no
 * listed process itself, then it belonged to one of that name which is gone.
 */
static pid_t crashed_process(struct record *rec, const char *comm, const char *bracket)
{
	json_object *processes = get(rec->json, "/processes"), *process;
	size_t len = bracket - comm;
	pid_t tid = atoi(bracket + 1);

	if (listed_process(rec, tid))
		return tid;
	for_each_item(process, processes) {
		const char *name = get_text(process, "/comm");
		pid_t pid = get_number(process, "/pid");

		if (strlen(name) == len && !strncmp(name, comm, len) && !has_come_through(pid))
			return pid;
	}
	return 0;
}

static void heed_message(struct record *rec, const char *message)
{
	const char *killed = strstr(message, ": Killed process "), *bracket = strchr(message, '[');
	bool trap = !strncmp(message, TRAP, strlen(TRAP));
	const char *reason = NULL;
	pid_t pid = 0;

	if (!strncmp(message, NOT_CARRIED, strlen(NOT_CARRIED))) {
		losses_add(rec, 0, NULL, message + strlen(NOT_CARRIED));
	} else if (killed) {
		pid = atoi(killed + strlen(": Killed process "));
		reason = "the kernel has killed it for lack of memory";
	} else if (bracket && (strstr(bracket, "]: segfault at ") || trap)) {
		pid = crashed_process(rec, message + (trap ? strlen(TRAP) : 0), bracket);
		reason = "it has crashed";
	}
	if (pid && listed_process(rec, pid))
		losses_add(rec, pid, NULL, reason);
}

static void read_kernel_log(struct record *rec)
{
	int fd = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	char line[KMSG_RECORD_MAX];
	struct ksu_state_info info;
	unsigned long long time_us;
	ssize_t len;

	if (fd < 0)
		return;
	ksu_state(&info);
	/* EPIPE says that the oldest messages have been overwritten. */
	while ((len = read(fd, line, sizeof(line) - 1)) > 0 || (len < 0 && errno == EPIPE)) {
		line[len < 0 ? 0 : len] = '\0';
		line[strcspn(line, "\n")] = '\0';
		if (sscanf(line, "%*u,%*u,%llu", &time_us) == 1 && time_us >= info.boot_ns / 1000 &&
		    strchr(line, ';'))
			heed_message(rec, strchr(line, ';') + 1);
	}
	close(fd);
}

/* At the end of an update that has restored its processes. */
void losses_find(struct record *rec)
{
	json_object *pids = record_named_pids(rec), *entries = get(rec->json, "/units"), *item;

	read_kernel_log(rec);
	for_each_item(item, pids)
		if (!has_come_through(json_object_get_int(item)))
			losses_add(rec, json_object_get_int(item), NULL, LOSS_ENDED);
	for_each_item(item, entries)
		if (entry_is_kept(item) && !entry_may_end(item) && !entry_has_survived(item))
			losses_add_unit(rec, item, LOSS_ENDED);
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
