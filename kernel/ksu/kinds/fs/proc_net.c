// SPDX-License-Identifier: GPL-2.0
/*
 * Carries the names in /proc/PID/net and /proc/sys/net. The same name leads to another entry
 * in each network namespace, so such a path says which one it belongs to.
 */

#include <linux/namei.h>
#include <linux/nsproxy.h>
#include <linux/sched/task.h>
#include <linux/slab.h>
#include <linux/sysctl.h>
#include <net/net_namespace.h>
#include <ksu/engine/restore.h>
#include <ksu/kinds/kernel_file.h>
#include <ksu/kinds/net_ns.h>
#include <ksu/schema/fs.h>

#include "../../../../fs/proc/internal.h"

/* Returns the entry of a directory /proc/PID/net that @dentry is or lies below, or NULL. */
static const struct dentry *top_entry(const struct dentry *dentry)
{
	for (; !IS_ROOT(dentry) && PDE(d_inode(dentry)); dentry = dentry->d_parent)
		if (proc_pid(d_inode(dentry->d_parent)))
			return dentry;
	return NULL;
}

/* Returns the namespace that @dentry belongs to, or NULL. Nothing keeps that alive. */
static struct net *network_of(const struct dentry *dentry)
{
	const struct ctl_table_header *head = PROC_I(d_inode(dentry))->sysctl;
	const struct dentry *top = top_entry(dentry);

	if (head)
		return ksu_net_of_sysctls(head->set);
	return top ? PDE(d_inode(top))->parent->data : NULL;
}

const char *ksu_proc_net_blocker(struct ksu_save *s, const struct dentry *dentry, bool gone)
{
	const struct dentry *top = top_entry(dentry);
	struct net *net = network_of(dentry), *tasks_net;
	struct task_struct *task = s->where.task;

	if (!net || (net == &init_net && (!top || gone)))
		return NULL;

	guard(rcu)();
	if (top)
		task = pid_task(proc_pid(d_inode(top->d_parent)), PIDTYPE_PID);
	if (gone || !task)
		return "belongs to another network namespace";
	task_lock(task);
	tasks_net = task->nsproxy ? task->nsproxy->net_ns : NULL;
	task_unlock(task);

	if (!tasks_net)
		return "belongs to a zombie";
	/* The task is what keeps the namespace alive. */
	if (net != tasks_net || (net != &init_net && !s->whole_system))
		return "belongs to another network namespace";
	return NULL;
}

void ksu_proc_net_save(struct ksu_save *s, const struct dentry *dentry, ksu_id_t id)
{
	struct net *net = ksu_save_blocked(s) ? NULL : network_of(dentry);

	if (net)
		ksu_net_ns_save_for(s, net, id);
}

/* The task of a directory /proc/PID/net may not have entered @net yet. */
static struct dentry *lookup(struct dentry *dir, const char *name, struct net *net)
{
	struct dentry *dentry, *other;

	if (!d_can_lookup(dir))
		return ERR_PTR(-ENOTDIR);
	if (d_inode(dir)->i_op != &proc_net_inode_operations)
		return lookup_positive_unlocked(name, dir, strlen(name));

	dentry = d_alloc_name(dir, name);
	if (!dentry)
		return ERR_PTR(-ENOMEM);
	other = proc_lookup_de(d_inode(dir), dentry, net->proc_net);
	if (other)
		dput(dentry);
	return other ?: dentry;
}

struct dentry *ksu_proc_net_find(struct ksu_restore *r, struct super_block *sb,
				 const struct ksu_object *obj)
{
	char *name __free(kfree) = kstrdup(ksu_rec(obj, path)->name, GFP_KERNEL);
	struct net *net = name ? ksu_net_ns_of(r, obj) : ERR_PTR(-ENOMEM);
	struct nsproxy *own = IS_ERR(net) ? ERR_CAST(net) : ksu_net_ns_enter(net);
	struct dentry *at;
	char *rest = name;

	if (IS_ERR(own))
		return ERR_CAST(own);
	for (at = dget(sb->s_root); rest && !IS_ERR(at);) {
		struct dentry *dir = at;

		at = lookup(dir, strsep(&rest, "/"), net);
		dput(dir);
	}
	ksu_net_ns_leave(own);
	return at;
}
