// SPDX-License-Identifier: GPL-2.0
/* What both ways to update check before they change anything. */
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "lib/cmdline.h"
#include "machine/attachment.h"
#include "record/blocker.h"
#include "record/file.h"
#include "save/save.h"
#include "system/system.h"
#include "worker/check.h"
#include "worker/kernels.h"
#include "worker/locks.h"

static bool cgroup_is_unified(void)
{
	struct statfs fs;

	return !statfs("/sys/fs/cgroup", &fs) && fs.f_type == CGROUP2_SUPER_MAGIC;
}

void check_kexec_and_cgroups(struct record *rec)
{
	char *disabled __autofree = read_file("/proc/sys/kernel/kexec_load_disabled");

	if (disabled && atoi(disabled))
		record_block(rec, BLOCKER_SYSTEM,
			     "kernel.kexec_load_disabled is set, and only a reboot clears it. Take it out of /etc/sysctl.d first");
	if (!cgroup_is_unified())
		record_block(rec, BLOCKER_SYSTEM, "/sys/fs/cgroup is not the unified hierarchy");
}

static bool turns_log_off(const char *command_line)
{
	char *value __autofree = cmdline_value(command_line, "printk.devkmsg");

	return value && !strcmp(value, "off");
}

/* The fallback needs the loader too, and /dev/kmsg is its only way to tell of a loss. */
void check_loader(struct record *rec)
{
	struct statfs fs;
	int log;

	if (access(LOADER, X_OK) || statfs(LOADER, &fs) || fs.f_type == TMPFS_MAGIC)
		record_block(rec, BLOCKER_SYSTEM, LOADER " must be an executable file on a disk");
	log = open("/dev/kmsg", O_RDONLY | O_CLOEXEC);
	if ((log < 0 && errno == EPERM) || turns_log_off(rec->next.command_line))
		record_block(rec, BLOCKER_SYSTEM,
			     "printk.devkmsg is off, so the update could not tell of a loss");
	close(log);
}

static int ask_kernel(struct record *rec, int dump)
{
	struct kernel_files next = kernels_next();

	if (rec->whole_system ? !system_check(rec, next.kernel, next.initrd, dump) :
				    ksu_check(rec, next.kernel, next.initrd, dump) >= 0)
		return 0;
	/* The saver has said why it failed. */
	if (rec->message)
		return -1;
	if (errno == ESRCH)
		return record_conclude(rec, OUTCOME_INVALID, "a process to keep has exited");
	if (errno == EBUSY)
		return record_conclude(rec, OUTCOME_BUSY, "another update is running");
	if (dump >= 0 && errno == EPERM)
		return record_conclude(rec, OUTCOME_INVALID, "a kernel in lockdown writes no dump");
	if (dump >= 0 && errno == EACCES)
		return record_conclude(rec, OUTCOME_INVALID, "%s would be open to other users",
				       rec->dump);
	return fail(rec, "cannot %s the processes: %m", dump < 0 ? "check" : "dump");
}

/* An image holds secrets, so its file is new and private. It stays only if it is whole. */
static int ask_kernel_with_dump(struct record *rec)
{
	const char *path = rec->dump;
	int dump = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	bool whole = false;
	int ret;

	if (dump < 0) {
		ret = record_conclude(rec, OUTCOME_INVALID, "cannot create %s: %m", path);
	} else {
		ret = ask_kernel(rec, dump);
		whole = !ret && lseek(dump, 0, SEEK_END) > 0;
		close(dump);
		if (!whole)
			unlink(path);
	}
	if (!whole)
		rec->dump = NULL;
	return ret;
}

/* Has the kernel make a trial save, and check the next kernel. */
int check_processes(struct record *rec)
{
	if (kernels_open(rec))
		return -1;
	return rec->dump ? ask_kernel_with_dump(rec) : ask_kernel(rec, -1);
}

static void check_room(struct record *rec)
{
	if (record_reserve_room(rec))
		record_block(rec, BLOCKER_SYSTEM,
			     "the record for the next boot cannot be kept in " STATE_DIR ": %m");
}

int conclude_if_blocked(struct record *rec)
{
	size_t count = rec->blockers.count;

	if (!count)
		return 0;
	return record_conclude(rec, OUTCOME_BLOCKED, "%zu blocker%s; nothing was changed", count,
			       count == 1 ? "" : "s");
}

/* The last checks. Returns 0 if an update is to follow. */
int check_conclude(struct record *rec)
{
	/* The kernel's own reason, such as a bad signature, says more. */
	if (!rec->blockers.count)
		kernels_check_sums(rec);
	locks_take(rec);
	check_room(rec);
	if (conclude_if_blocked(rec))
		return -1;
	if (rec->dry_run)
		return record_conclude(rec, OUTCOME_READY, "ready: nothing stands in the way");
	return 0;
}

/* For the phases that follow the check. */
int fail_if_blocked(struct record *rec)
{
	if (!rec->blockers.count)
		return 0;
	return fail(rec, "something has changed since the check");
}
