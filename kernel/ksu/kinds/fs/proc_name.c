// SPDX-License-Identifier: GPL-2.0
/* Decides which paths in /proc can be carried. */

#include <linux/ctype.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <linux/pid_namespace.h>
#include <linux/proc_fs.h>
#include <linux/string.h>
#include <linux/sysctl.h>
#include <ksu/engine/feature.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/path.h>

#include "../../../../fs/proc/internal.h"

/*
 * A name in /proc that can be carried. Every series has these names from the start of
 * the boot, and their files keep no state other than a read position. If a name depends
 * on the configuration, the next kernel must have its @feature.
 */
struct known_name {
	const char *name;
	const char *feature;
};

#define SYSCTL(name) { "sys" name, "proc_sysctl" }

static const struct known_name global_names[] = {
	{ "" }, { "cmdline" }, { "cpuinfo" }, { "diskstats" }, { "filesystems" }, { "interrupts" },
	{ "loadavg" }, { "locks", "file_locks" }, { "meminfo" }, { "mtrr", "proc_mtrr" },
	{ "partitions" }, { "stat" }, { "swaps", "proc_swaps" }, { "uptime" }, { "version" },
	{ "vmstat" },
	SYSCTL(""), SYSCTL("/fs/file-max"), SYSCTL("/fs/file-nr"),
	SYSCTL("/fs/nr_open"), SYSCTL("/fs/pipe-max-size"),
	SYSCTL("/kernel/cap_last_cap"), SYSCTL("/kernel/domainname"),
	SYSCTL("/kernel/hostname"), SYSCTL("/kernel/ngroups_max"),
	SYSCTL("/kernel/osrelease"), SYSCTL("/kernel/ostype"),
	SYSCTL("/kernel/pid_max"), SYSCTL("/kernel/random/boot_id"),
	SYSCTL("/kernel/random/entropy_avail"), SYSCTL("/kernel/random/uuid"),
	SYSCTL("/kernel/threads-max"), SYSCTL("/net/core/somaxconn"),
	SYSCTL("/vm/max_map_count"), SYSCTL("/vm/min_free_kbytes"),
	SYSCTL("/vm/overcommit_memory"), SYSCTL("/vm/swappiness"),
	{}
};

static const struct known_name task_names[] = {
	{ "" }, { "auxv" }, { "cgroup" }, { "children", "proc_children" },
	{ "cmdline" }, { "comm" }, { "environ" }, { "fd" }, { "fdinfo" }, { "io", "io_accounting" },
	{ "limits" }, { "maps" }, { "mem" }, { "mountinfo" }, { "mounts" }, { "net" },
	{ "net/dev" }, { "net/netstat" }, { "net/route" }, { "net/snmp" }, { "net/tcp" },
	{ "net/udp" }, { "net/unix", "proc_unix" }, { "oom_score" }, { "oom_score_adj" },
	{ "pagemap", "proc_pages" }, { "smaps", "proc_pages" }, { "smaps_rollup", "proc_pages" },
	{ "stat" }, { "statm" }, { "status" }, { "task" },
	{}
};

/*
 * These are carried only with the whole system, whose loggers and monitors have them open.
 * mdstat comes with a module, which is back before the restore.
 */
static const struct known_name system_global_names[] = {
	{ "buddyinfo" }, { "devices" }, { "kmsg", "proc_kmsg" }, { "mdstat", "proc_mdstat" },
	{ "pressure/cpu", "proc_pressure" }, { "pressure/io", "proc_pressure" },
	{ "pressure/memory", "proc_pressure" }, { "softirqs" }, { "zoneinfo" },
	{}
};

static const struct known_name system_task_names[] = {
	{ "attr/current", "proc_attr" }, { "loginuid", "login_uid" }, { "sessionid", "login_uid" },
	{ "net/if_inet6", "ipv6" }, { "net/snmp6", "ipv6" }, { "net/sockstat" },
	{ "net/sockstat6", "ipv6" }, { "net/tcp6", "ipv6" }, { "net/udp6", "ipv6" },
	{}
};

static const struct known_name *find_name(const struct known_name *list, const char *name)
{
	for (; list->name; list++)
		if (!strcmp(name, list->name))
			return list;
	return NULL;
}

/* Advances *@name past the pid that it starts with. Returns whether that task is kept. */
static bool skip_kept_pid(const char **name)
{
	struct task_struct *task;
	pid_t nr = 0;

	while (isdigit(**name))
		nr = nr * 10 + *(*name)++ - '0';
	*name += **name == '/';

	guard(rcu)();
	task = find_task_by_pid_ns(nr, &init_pid_ns);
	return task && ksu_task_is_kept(task);
}

/* The task that saves is in the initial namespaces, so their sysctls are those that it sees. */
bool ksu_is_private_sysctl(const struct inode *inode)
{
	const struct ctl_table_header *head;

	if (inode->i_sb->s_magic != PROC_SUPER_MAGIC)
		return false;
	head = PROC_I(inode)->sysctl;
	return head && head->root->lookup && head->root->lookup(head->root) != head->set;
}

void ksu_proc_check_name(struct ksu_save *s, const struct path *path, const char *name)
{
	const struct known_name *entry, *list = global_names, *more = system_global_names;
	struct pid *pid = proc_pid(d_inode(path->dentry));
	bool kept = true;

	if (isdigit(*name)) {
		list = task_names;
		more = system_task_names;
		/* If the task has exited, its number may have passed to another process. */
		kept = (!pid || pid_has_task(pid, PIDTYPE_PID)) && skip_kept_pid(&name);
		if (kept && strstarts(name, "task/")) {
			name += strlen("task/");
			kept = skip_kept_pid(&name);
		}
	}
	entry = find_name(list, name);
	if (!entry && s->whole_system)
		entry = find_name(more, name);
	/* A program such as ps is looking at the one process that is not kept. */
	if (!kept && s->whole_system)
		ksu_refuse_as_passing(s);
	if (proc_pid_ns(path->dentry->d_sb) != &init_pid_ns)
		ksu_refuse_path(s, "file", path, "belongs to another pid namespace");
	else if (!kept)
		ksu_refuse_path(s, "file", path, "belongs to a process that is not kept");
	else if (!entry)
		ksu_refuse_path(s, "file", path, "cannot be carried");
	else if (entry->feature)
		ksu_need(s, entry->feature);
}
