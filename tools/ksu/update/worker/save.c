// SPDX-License-Identifier: GPL-2.0
/* enable_save_state(), in terms of a record. A failure is -1, with errno set. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "worker/ties.h"

#define USUAL_BLOCKERS	1024
#define TIE_TRIES	3

static int enable_save_state(struct ksu_save_attr *attr, unsigned int flags)
{
	return syscall(KSU_NR_enable_save_state, attr, sizeof(*attr), flags);
}

/* A connection may end by itself meanwhile, and its descriptor go to another. */
static bool is_still_there(struct record *rec, json_object *disconnect)
{
	pid_t pid = get_number(disconnect, "/pid");
	struct stat st;

	if (!process_is_in_trees(get(rec->json, "/pids"), pid))
		return false;
	return !get(disconnect, "/fd") ||
	       (!process_stat_fd(pid, get_number(disconnect, "/fd"), &st) &&
		st.st_ino == (ino_t)get_number(disconnect, "/inode"));
}

/* Returns the array that it points @attr at. */
static struct ksu_disconnect *add_disconnects(struct record *rec, struct ksu_save_attr *attr)
{
	json_object *list = get(rec->json, "/disconnects"), *item;
	struct ksu_disconnect *array;

	array = must(calloc(json_object_array_length(list) + 1, sizeof(*array)));
	attr->disconnects = (uintptr_t)array;
	attr->nr_disconnects = 0;
	attr->disconnect_size = sizeof(*array);
	for_each_item(item, list)
		if (is_still_there(rec, item))
			array[attr->nr_disconnects++] = (struct ksu_disconnect){
				.pid = get_number(item, "/pid"),
				.fd = get(item, "/fd") ? get_number(item, "/fd") : -1,
			};
	return array;
}

static bool is_alive(pid_t pid)
{
	struct process process;

	return !process_read(pid, &process) && !process.zombie;
}

/* After ESRCH, which it leaves in errno. Returns whether it has taken any out of @attr. */
static bool drop_exited(struct ksu_save_attr *attr)
{
	__s32 *pids = (__s32 *)(uintptr_t)attr->pids;
	__u32 before = attr->nr_pids;

	attr->nr_pids = 0;
	for (__u32 i = 0; i < before; i++)
		if (getsid(pids[i]) >= 0)
			pids[attr->nr_pids++] = pids[i];
	errno = ESRCH;
	return attr->nr_pids < before;
}

/* Processes come and go. Only the exit of one that was named is an error. */
static int enable_for_living(struct record *rec, struct ksu_save_attr *attr, unsigned int flags)
{
	json_object *named = record_named_pids(rec), *pid;
	int ret;

	do {
		for_each_item(pid, named) {
			if (!is_alive(json_object_get_int(pid))) {
				errno = ESRCH;
				return -1;
			}
		}
		ret = enable_save_state(attr, flags);
	} while (ret < 0 && errno == ESRCH && drop_exited(attr));
	return ret;
}

/* What a tie or a disconnect names may go before the kernel looks, as when a user logs out. */
static int enable_with_ties(struct record *rec, struct ksu_save_attr *attr, unsigned int flags)
{
	/* Those of a mark name descriptors that must be open at the jump. */
	static struct ties ties;
	int tries = TIE_TRIES, ret;

	do {
		struct ksu_disconnect *disconnects __autofree = NULL;

		ties_free(&ties);
		ties_attach(rec, &ties, attr);
		disconnects = add_disconnects(rec, attr);
		ret = enable_for_living(rec, attr, flags);
	} while (ret < 0 && (errno == EBADF || errno == ENOENT || errno == ESRCH) && --tries);
	if (ret >= 0 && flags)
		ties_free(&ties);
	return ret;
}

int ksu_load_fallback(struct record *rec, int kernel_fd, int initrd_fd)
{
	struct ksu_save_attr attr = {
		.kernel_fd = kernel_fd,
		.initrd_fd = initrd_fd,
		.cmdline = (uintptr_t)get_text(rec->json, "/fallback/command_line"),
		.deadline = get_number(rec->json, "/fallback/deadline_s"),
	};

	return enable_save_state(&attr, KSU_SAVE_FALLBACK);
}

void ksu_unload_fallback(struct record *rec)
{
	ksu_load_fallback(rec, -1, -1);
}

/*
 * Returns the array that it points @attr at. The descendants are in it too, for
 * their parents may have exited by the time that the kernel looks.
 */
static __s32 *add_pids(struct record *rec, struct ksu_save_attr *attr)
{
	json_object *processes = get(rec->json, "/processes"), *process;
	__s32 *pids = must(calloc(json_object_array_length(processes) + 1, sizeof(*pids)));

	attr->pids = (uintptr_t)pids;
	for_each_item(process, processes)
		pids[attr->nr_pids++] = get_number(process, "/pid");
	return pids;
}

/* Returns how many of the record's processes had exited. */
int ksu_mark(struct record *rec)
{
	__s32 *pids __autofree = NULL;
	struct ksu_save_attr attr = {};
	__u32 listed;

	if (record_keeps_units(rec))
		return enable_save_state(&attr, KSU_SAVE_SYSTEM);
	pids = add_pids(rec, &attr);
	listed = attr.nr_pids;
	return enable_with_ties(rec, &attr, 0) ?: (int)(listed - attr.nr_pids);
}

/* One by one, because any may have exited, and other marks are not ours. */
void ksu_unmark(struct record *rec)
{
	json_object *processes = get(rec->json, "/processes"), *process;

	for_each_item(process, processes) {
		__s32 pid = get_number(process, "/pid");
		struct ksu_save_attr attr = { .pids = (uintptr_t)&pid, .nr_pids = 1 };

		enable_save_state(&attr, KSU_SAVE_UNMARK);
	}
}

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

/* Closing it would not help: a program whose bus has gone exits, or is of no use. */
static bool explain_bus(json_object *json)
{
	char *message __autofree = format("%s. The state of a D-Bus connection cannot be carried",
					  get_text(json, "/message"));
	const char *reason = get_text(json, "/reason");
	bool is_bus = strstr(reason, "(dbus-daemon)") || strstr(reason, "(dbus-broker)");

	if (is_bus)
		set_text(json, "/message", message);
	return is_bus;
}

static void add_blocker(struct record *rec, const struct ksu_blocker *blocker, const char *reason)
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
	if (blocker->flags & KSU_BLOCKER_DISCONNECTABLE && !(record_keeps_units(rec) && explain_bus(json)))
		suggest_disconnect(json, blocker);
}

/* Adds a blocker that reads like the kernel's, unless the process has exited. */
void ksu_block_process(struct record *rec, struct ksu_blocker *where, const char *reason)
{
	struct process process;

	if (process_read(where->pid, &process))
		return;
	memcpy(where->comm, process.comm, strnlen(process.comm, KSU_COMM_LEN));
	add_blocker(rec, where, reason);
}

/* Returns the number of blockers, having added them to @rec. */
static int collect_blockers(struct record *rec, struct ksu_save_attr *attr, unsigned int flags)
{
	struct ksu_blocker *blockers __autofree = NULL;
	int count = USUAL_BLOCKERS / 2;

	attr->blocker_size = sizeof(*blockers);
	do {
		free(blockers);
		attr->nr_blockers = 2 * count;
		blockers = must(calloc(attr->nr_blockers, sizeof(*blockers)));
		attr->blockers = (uintptr_t)blockers;
		count = attr->pids ? enable_with_ties(rec, attr, flags) :
				     enable_save_state(attr, flags);
	} while (count > (int)attr->nr_blockers);

	for (int i = 0; i < count; i++) {
		char *reason __autofree = format("%.*s", KSU_REASON_LEN, blockers[i].reason);

		add_blocker(rec, &blockers[i], reason);
	}
	return count;
}

int ksu_check(struct record *rec, int kernel_fd, int initrd_fd, int dump_fd)
{
	unsigned int dump = dump_fd < 0 ? 0 : KSU_SAVE_DUMP;
	struct ksu_save_attr attr = {
		.dump_fd = dump ? dump_fd : 0,
		.kernel_fd = kernel_fd,
		.initrd_fd = initrd_fd,
		.cmdline = (uintptr_t)get_text(rec->json, "/to/command_line"),
	};
	unsigned int system = record_keeps_units(rec) ? KSU_SAVE_SYSTEM : 0;
	__s32 *pids __autofree = system ? NULL : add_pids(rec, &attr);

	return collect_blockers(rec, &attr, KSU_SAVE_CHECK | KSU_SAVE_TARGET | system | dump);
}

int ksu_explain_refusal(struct record *rec)
{
	struct ksu_save_attr attr = {};

	return collect_blockers(rec, &attr, KSU_SAVE_REFUSAL);
}
