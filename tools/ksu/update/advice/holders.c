// SPDX-License-Identifier: GPL-2.0
/* Finds the processes behind a blocker, of which the kernel names only one. */
#include <fcntl.h>
#include <linux/kcmp.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "advice/finding.h"
#include "lib/process.h"

static void add_pid(struct pids *pids, pid_t pid)
{
	if (!pids_have(pids, pid))
		list_append(pids, pid);
}

/* It asks no server, which might not answer. */
static bool look_at(const char *link, struct statx *st)
{
	return !statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, st);
}

static dev_t device_of(const struct statx *st)
{
	return makedev(st->stx_dev_major, st->stx_dev_minor);
}

static void list_open_files(struct open_files *files)
{
	glob_t links __autoglob = glob_paths("/proc/[0-9]*/fd/*");

	for (size_t i = 0; i < links.gl_pathc; i++) {
		struct open_file file;
		struct statx st;

		if (sscanf(links.gl_pathv[i], "/proc/%d/fd/%d", &file.pid, &file.fd) != 2 ||
		    !look_at(links.gl_pathv[i], &st))
			continue;
		file.dev = device_of(&st);
		file.inode = st.stx_ino;
		list_append(files, file);
	}
}

/* Adds the processes that share the open file @fd of @pid. */
void add_file_holders(struct open_files *files, pid_t pid, int fd, struct pids *holders)
{
	char *link __autofree = format("/proc/%d/fd/%d", pid, fd);
	struct statx st;

	if (!look_at(link, &st))
		return;
	if (!files->count)
		list_open_files(files);
	for_each(file, files)
		if (file->inode == st.stx_ino && file->dev == device_of(&st) &&
		    !syscall(SYS_kcmp, pid, file->pid, KCMP_FILE, fd, file->fd))
			add_pid(holders, file->pid);
}

/* Returns 0 if it cannot be told. */
static ino_t namespace_of(pid_t pid, const char *name)
{
	char *link __autofree = format("/proc/%d/ns/%s", pid, name);
	struct stat st;

	return stat(link, &st) ? 0 : st.st_ino;
}

static bool has_own_namespace(pid_t pid, const char *name)
{
	ino_t own = namespace_of(pid, name);

	return own && own != namespace_of(1, name);
}

/* Adds the processes in the mount namespace of @pid, unless that is the initial one. */
void add_namespace_members(pid_t pid, struct pids *members)
{
	struct process *all __autofree = NULL;
	ino_t own = namespace_of(pid, "mnt");
	size_t count;

	if (!has_own_namespace(pid, "mnt"))
		return;
	all = process_all(&count);
	for (size_t i = 0; i < count; i++)
		if (namespace_of(all[i].pid, "mnt") == own)
			add_pid(members, all[i].pid);
}

static bool uses_any(pid_t pid, const struct mounts *mounts, bool any_namespace)
{
	glob_t links __autoglob = glob_paths("/proc/%d/{cwd,root,fd/*,map_files/*}", pid);
	struct statx st;

	for (size_t i = 0; i < links.gl_pathc; i++) {
		if (!look_at(links.gl_pathv[i], &st))
			continue;
		for_each(mount, mounts)
			if (st.stx_mnt_id == (__u64)mount->id ||
			    (any_namespace && device_of(&st) == mount->dev))
				return true;
	}
	return false;
}

/* Returns the processes that keep @mounts busy or, with @any_namespace, their file systems. */
struct pids mount_users(const struct mounts *mounts, bool any_namespace)
{
	size_t count;
	struct process *all __autofree = process_all(&count);
	struct pids users = {};

	for (size_t i = 0; i < count; i++)
		if (!all[i].kernel_thread && uses_any(all[i].pid, mounts, any_namespace))
			list_append(&users, all[i].pid);
	return users;
}

/* Returns the process that must go for @holder to block no more, which may be its tracer. */
pid_t culprit_of(const struct blocker *blocker, pid_t holder)
{
	char *tracer __autofree = process_status(blocker->tid ?: holder, "TracerPid");

	if (blocker->kind == BLOCKER_TASK && holder == blocker->pid && tracer && atoi(tracer))
		return process_of_thread(atoi(tracer)) ?: holder;
	return holder;
}

static bool has_sigterm(pid_t pid, const char *key)
{
	char *mask __autofree = process_status(pid, key);

	return mask && strtoull(mask, NULL, 16) & 1ULL << (SIGTERM - 1);
}

/* The first process of a pid namespace gets only the signals that it has a handler for. */
bool survives_sigterm(pid_t pid)
{
	char *numbers __autofree = process_status(pid, "NSpid");

	return has_sigterm(pid, "SigIgn") ||
	       (numbers && ends_with(numbers, "\t1") && !has_sigterm(pid, "SigCgt"));
}
