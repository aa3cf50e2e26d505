// SPDX-License-Identifier: GPL-2.0
/* enable_save_state(), in terms of a record. A failure is -1, with errno set. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "lib/process.h"
#include "record/blocker.h"
#include "save/processes.h"
#include "save/save.h"

#define USUAL_BLOCKERS	1024
#define TRIES		3

static int enable_save_state(struct ksu_save_attr *attr, unsigned int flags)
{
	return syscall(KSU_NR_enable_save_state, attr, sizeof(*attr), flags);
}

/* A connection may end by itself meanwhile, and its descriptor go to another. */
static bool is_still_there(struct record *rec, const struct disconnect *disconnect)
{
	struct stat st;

	if (!process_is_in_trees(&rec->pids, disconnect->pid))
		return false;
	return disconnect->fd == NO_NUMBER ||
	       (!process_stat_fd(disconnect->pid, disconnect->fd, &st) &&
		st.st_ino == disconnect->inode);
}

/* Returns the array that it points @attr at. */
static struct ksu_disconnect *add_disconnects(struct record *rec, struct ksu_save_attr *attr)
{
	struct ksu_disconnect *array = must(calloc(rec->disconnects.count + 1, sizeof(*array)));

	attr->disconnects = (uintptr_t)array;
	attr->nr_disconnects = 0;
	attr->disconnect_size = sizeof(*array);
	for_each(item, &rec->disconnects)
		if (is_still_there(rec, item))
			array[attr->nr_disconnects++] = (struct ksu_disconnect){
				.pid = item->pid,
				.fd = item->fd,
			};
	return array;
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
	int ret;

	do {
		if (!named_processes_are_alive(rec)) {
			errno = ESRCH;
			return -1;
		}
		ret = enable_save_state(attr, flags);
	} while (ret < 0 && errno == ESRCH && drop_exited(attr));
	return ret;
}

/* What a disconnect names may go before the kernel looks, as when a user logs out. */
static int enable_with_disconnects(struct record *rec, struct ksu_save_attr *attr,
				   unsigned int flags)
{
	int tries = TRIES, ret;

	do {
		struct ksu_disconnect *disconnects __autofree = add_disconnects(rec, attr);

		ret = enable_for_living(rec, attr, flags);
	} while (ret < 0 && (errno == EBADF || errno == ESRCH) && --tries);
	return ret;
}

int ksu_load_fallback(struct record *rec, int kernel_fd, int initrd_fd)
{
	struct ksu_save_attr attr = {
		.kernel_fd = kernel_fd,
		.initrd_fd = initrd_fd,
		.cmdline = (uintptr_t)(rec->fallback.command_line ?: ""),
		.deadline = rec->deadline_s == NO_NUMBER ? 0 : rec->deadline_s,
	};

	return enable_save_state(&attr, KSU_SAVE_FALLBACK);
}

/*
 * Returns the array that it points @attr at. The descendants are in it too, for
 * their parents may have exited by the time that the kernel looks.
 */
static __s32 *add_pids(struct record *rec, struct ksu_save_attr *attr)
{
	__s32 *pids = must(calloc(rec->processes.count + 1, sizeof(*pids)));

	attr->pids = (uintptr_t)pids;
	for_each(process, &rec->processes)
		pids[attr->nr_pids++] = process->pid;
	return pids;
}

/* Makes the call for all that the record keeps. */
static int enable_for_record(struct record *rec, struct ksu_save_attr attr, unsigned int flags)
{
	__s32 *pids __autofree = rec->whole_system ? NULL : add_pids(rec, &attr);

	return enable_with_disconnects(rec, &attr, pids ? flags : flags | KSU_SAVE_SYSTEM);
}

int ksu_mark(struct record *rec)
{
	return enable_for_record(rec, (struct ksu_save_attr){}, 0);
}

/* One by one, because any may have exited, and other marks are not ours. */
void ksu_unmark(struct record *rec)
{
	for_each(process, &rec->processes) {
		__s32 pid = process->pid;
		struct ksu_save_attr attr = { .pids = (uintptr_t)&pid, .nr_pids = 1 };

		enable_save_state(&attr, KSU_SAVE_UNMARK);
	}
}

static bool all_pass(const struct ksu_blocker *blockers, int count)
{
	for (int i = 0; i < count; i++)
		if (!(blockers[i].flags & KSU_BLOCKER_PASSING))
			return false;
	return count > 0;
}

/* Returns the number of blockers, and replaces @list with them. */
static int ask_for_blockers(struct record *rec, struct ksu_save_attr *attr, unsigned int flags,
			    struct ksu_blocker **list)
{
	struct ksu_blocker *blockers = *list;
	int count = USUAL_BLOCKERS / 2;

	attr->blocker_size = sizeof(*blockers);
	do {
		free(blockers);
		attr->nr_blockers = 2 * count;
		blockers = must(calloc(attr->nr_blockers, sizeof(*blockers)));
		attr->blockers = (uintptr_t)blockers;
		count = flags & KSU_SAVE_CHECK ? enable_for_record(rec, *attr, flags) :
						 enable_save_state(attr, flags);
	} while (count > (int)attr->nr_blockers);
	*list = blockers;
	return count;
}

/* The threads of a process are refused one by one, mostly for what they have in common. */
static bool is_another_thread(struct record *rec, const struct ksu_blocker *refusal)
{
	for (size_t i = rec->blockers.count; i-- && rec->blockers.all[i].pid == refusal->pid;) {
		struct blocker *known = &rec->blockers.all[i];

		if (refusal->kind == KSU_BLOCKER_TASK && known->kind == BLOCKER_TASK &&
		    known->tid != refusal->tid &&
		    !strncmp(known->reason, refusal->reason, KSU_REASON_LEN)) {
			known->repeats++;
			blocker_describe(known, NULL);
			return true;
		}
	}
	return false;
}

/* Returns the number of blockers, having added them to @rec. */
static int collect_blockers(struct record *rec, struct ksu_save_attr *attr, unsigned int flags)
{
	struct ksu_blocker *blockers __autofree = NULL;
	int count, tries = flags & KSU_SAVE_CHECK ? PASSING_TRIES : 1;

	for (;; usleep(POLL_US)) {
		count = ask_for_blockers(rec, attr, flags, &blockers);
		if (!all_pass(blockers, count) || !--tries)
			break;
	}
	for (int i = 0; i < count; i++)
		if (!is_another_thread(rec, &blockers[i]))
			record_block_as_kernel(rec, &blockers[i]);
	return count;
}

int ksu_check(struct record *rec, int kernel_fd, int initrd_fd, int dump_fd)
{
	unsigned int dump = dump_fd < 0 ? 0 : KSU_SAVE_DUMP;
	struct ksu_save_attr attr = {
		.dump_fd = dump ? dump_fd : 0,
		.kernel_fd = kernel_fd,
		.initrd_fd = initrd_fd,
		.cmdline = (uintptr_t)rec->next.command_line,
	};

	return collect_blockers(rec, &attr, KSU_SAVE_CHECK | KSU_SAVE_TARGET | dump);
}

int ksu_explain_refusal(struct record *rec)
{
	struct ksu_save_attr attr = {};

	return collect_blockers(rec, &attr, KSU_SAVE_REFUSAL);
}

/* Returns whether the last refusal was only for blockers that last a moment. It keeps errno. */
bool ksu_refusal_will_pass(void)
{
	struct ksu_blocker *blockers __autofree = NULL;
	struct ksu_save_attr attr = {};
	int error = errno;
	int count = ask_for_blockers(NULL, &attr, KSU_SAVE_REFUSAL, &blockers);

	errno = error;
	return all_pass(blockers, count);
}
