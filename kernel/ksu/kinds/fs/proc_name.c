// SPDX-License-Identifier: GPL-2.0
/* Decides which paths in /proc can be found again in the next kernel. */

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
#include <ksu/kinds/kernel_file.h>
#include <ksu/kinds/net_ns.h>
#include <ksu/kinds/path.h>

#include "../../../../fs/proc/internal.h"

/* A common name that depends on the configuration. All that lies below it needs @feature too. */
struct optional_name {
	const char *name;
	const char *feature;
};

static const struct optional_name global_names[] = {
	{ "kmsg", "proc_kmsg" }, { "locks", "file_locks" }, { "mdstat", "proc_mdstat" },
	{ "mtrr", "proc_mtrr" }, { "pressure", "proc_pressure" }, { "swaps", "proc_swaps" },
	{ "sys", "proc_sysctl" }, { "sys/net/ipv6", "ipv6" },
	{}
};

static const struct optional_name task_names[] = {
	{ "attr", "proc_attr" }, { "children", "proc_children" }, { "io", "io_accounting" },
	{ "loginuid", "login_uid" }, { "net/if_inet6", "ipv6" }, { "net/snmp6", "ipv6" },
	{ "net/sockstat6", "ipv6" }, { "net/tcp6", "ipv6" }, { "net/udp6", "ipv6" },
	{ "net/unix", "proc_unix" }, { "numa_maps", "numa_nodes" }, { "pagemap", "proc_pages" },
	{ "sessionid", "login_uid" }, { "smaps", "proc_pages" }, { "smaps_rollup", "proc_pages" },
	{}
};

static void need_features(struct ksu_save *s, const struct optional_name *list, const char *name)
{
	for (; list->name; list++) {
		size_t len = str_has_prefix(name, list->name);

		if (len && (!name[len] || name[len] == '/'))
			ksu_need(s, list->feature);
	}
}

/* Advances *@name past the pid that it starts with. Returns whether that task is kept. */
static bool skip_kept_pid(const char **name, struct pid_namespace *ns)
{
	struct task_struct *task;
	pid_t nr = 0;

	while (isdigit(**name))
		nr = nr * 10 + *(*name)++ - '0';
	*name += **name == '/';

	guard(rcu)();
	task = find_task_by_pid_ns(nr, ns);
	return task && ksu_task_is_kept(task);
}

/* Advances *@name past "PID/" or "PID/task/TID/". Returns whether that task is kept. */
static bool skip_task(const char **name, struct pid_namespace *ns)
{
	bool kept = skip_kept_pid(name, ns);

	if (!strstarts(*name, "task/"))
		return kept;
	*name += strlen("task/");
	return skip_kept_pid(name, ns) && kept;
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

static bool is_removed(const struct inode *inode)
{
	const struct ctl_table_header *head = PROC_I(inode)->sysctl;

	if (head)
		return READ_ONCE(head->unregistering);
	return PDE(inode) && atomic_read(&PDE(inode)->in_use) < 0;
}

static const char *find_task_blocker(struct ksu_save *s, struct dentry *dentry, const char *name,
				     bool gone)
{
	const struct inode *inode = d_inode(dentry);

	/* If the task has exited, its number may have passed to another process. */
	if ((!skip_task(&name, proc_pid_ns(inode->i_sb)) || ksu_is_gone(s, dentry)) && !gone)
		return "belongs to a process that is not kept";
	/* These exist only once their task has its descriptors or mappings. */
	if (strstarts(name, "fd/") || strstarts(name, "fdinfo/") || strstarts(name, "map_files/") ||
	    (gone && !strcmp(name, "fdinfo"))) {
		ksu_refuse_as_passing(s);
		return "stands for a descriptor or a mapping, and cannot be carried";
	}
	need_features(s, task_names, name);
	return NULL;
}

static const char *find_blocker(struct ksu_save *s, struct dentry *dentry, const char *name,
				bool gone)
{
	const struct inode *inode = d_inode(dentry);
	const char *why;

	if (is_removed(inode))
		return "has been removed";
	why = ksu_proc_net_blocker(s, dentry, gone);
	if (ksu_is_private_sysctl(inode) && !ksu_net_of_sysctls(PROC_I(inode)->sysctl->set))
		why = "belongs to a private namespace";
	if (why) {
		/* Usually a program has such a file open only for a moment. */
		ksu_refuse_as_passing(s);
		return why;
	}
	if (isdigit(*name))
		return find_task_blocker(s, dentry, name, gone);
	need_features(s, global_names, name);
	return NULL;
}

static void check_name(struct ksu_save *s, const struct path *path, const char *name, bool gone)
{
	const char *why = find_blocker(s, path->dentry, name, gone);

	if (why)
		ksu_refuse_path(s, "file", path, why);
}

void ksu_proc_check_name(struct ksu_save *s, const struct path *path, const char *name)
{
	check_name(s, path, name, false);
}

void ksu_proc_check_gone_name(struct ksu_save *s, const struct path *path, const char *name)
{
	check_name(s, path, name, true);
}
