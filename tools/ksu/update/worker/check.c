// SPDX-License-Identifier: GPL-2.0
/* What both ways to update check before they change anything. */
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "common/cmdline.h"
#include "machine/attachment.h"
#include "system/system.h"
#include "worker/check.h"
#include "worker/kernels.h"
#include "worker/locks.h"
#include "worker/save.h"

static bool cgroup_is_unified(void)
{
	struct statfs fs;

	return !statfs("/sys/fs/cgroup", &fs) && fs.f_type == CGROUP2_SUPER_MAGIC;
}

void check_kexec_and_cgroups(struct record *rec)
{
	char *disabled __autofree = read_file("/proc/sys/kernel/kexec_load_disabled");

	if (disabled && atoi(disabled))
		record_blocker(rec, "system", "kernel.kexec_load_disabled is set");
	if (!cgroup_is_unified())
		record_blocker(rec, "system", "/sys/fs/cgroup is not the unified hierarchy");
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
		record_blocker(rec, "system", LOADER " must be an executable file on a disk");
	log = open("/dev/kmsg", O_RDONLY | O_CLOEXEC);
	if ((log < 0 && errno == EPERM) || turns_log_off(get_text(rec->json, "/to/command_line")))
		record_blocker(rec, "system",
			       "printk.devkmsg is off, so the update could not tell of a loss");
	close(log);
}

static int ask_kernel(struct record *rec, int dump)
{
	struct kernel_files next = kernels_next();

	if (record_is_system(rec) ? !system_check(rec, next.kernel, next.initrd, dump) :
				    ksu_check(rec, next.kernel, next.initrd, dump) >= 0)
		return 0;
	/* The saver has said why it failed. */
	if (get(rec->json, "/message"))
		return -1;
	if (errno == ESRCH)
		return record_conclude(rec, OUTCOME_INVALID, "a process to keep has exited");
	if (errno == EBUSY)
		return record_conclude(rec, OUTCOME_BUSY, "another update is running");
	if (dump >= 0 && errno == EPERM)
		return record_conclude(rec, OUTCOME_INVALID, "a kernel in lockdown writes no dump");
	if (dump >= 0 && errno == EACCES)
		return record_conclude(rec, OUTCOME_INVALID, "%s would be open to other users",
				       get_text(rec->json, "/dump"));
	return fail(rec, "cannot %s the processes: %m", dump < 0 ? "check" : "dump");
}

/* An image holds secrets, so its file is new and private. It stays only if it is whole. */
static int ask_kernel_with_dump(struct record *rec)
{
	char *path __autofree = format("%s", get_text(rec->json, "/dump"));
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
		set(rec->json, "/dump", NULL);
	return ret;
}

/* Has the kernel make a trial save, and check the next kernel. */
int check_processes(struct record *rec)
{
	if (kernels_open(rec))
		return -1;
	return get(rec->json, "/dump") ? ask_kernel_with_dump(rec) : ask_kernel(rec, -1);
}

static void check_room(struct record *rec)
{
	char *reason __autofree = NULL;

	if (!record_reserve_room(rec))
		return;
	reason = format("the record for the next boot cannot be kept in " STATE_DIR ": %m");
	record_blocker(rec, "system", reason);
}

/* The last checks. Returns 0 if an update is to follow. */
int check_conclude(struct record *rec)
{
	size_t count;

	/* The kernel's own reason, such as a bad signature, says more. */
	if (is_empty(rec->json, "/blockers"))
		kernels_check_sums(rec);
	locks_take(rec);
	check_room(rec);
	count = json_object_array_length(get(rec->json, "/blockers"));
	if (count)
		return record_conclude(rec, OUTCOME_BLOCKED, "%zu blocker%s; nothing was changed",
				       count, count == 1 ? "" : "s");
	if (record_is_dry_run(rec))
		return record_conclude(rec, OUTCOME_READY, "ready: nothing stands in the way");
	return 0;
}

/* For the phases that follow the check. */
int fail_if_blocked(struct record *rec)
{
	if (is_empty(rec->json, "/blockers"))
		return 0;
	return fail(rec, "something has changed since the check");
}
