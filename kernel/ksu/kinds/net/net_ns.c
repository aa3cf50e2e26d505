// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the network namespaces that only cut a service off, as PrivateNetwork=
 * does. The restore makes a new one, and brings its loopback device up if that was up.
 * net_ns_check.c refuses any namespace for which that would not do.
 */

#include <linux/netdevice.h>
#include <linux/nsproxy.h>
#include <linux/rtnetlink.h>
#include <linux/sched/task.h>
#include <ksu/engine/feature.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/net_ns.h>
#include <ksu/kinds/number.h>
#include <ksu/kinds/sandbox.h>
#include <ksu/kinds/without_limit.h>
#include <ksu/schema/net.h>

static void save_net(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct net *net = live;
	struct ksu_net_ns_rec rec = {
		.loopback_up = netif_running(net->loopback_dev),
		.owner = ksu_user_ns_save(s, net->user_ns),
		.creator = from_kuid(&init_user_ns, net->ucounts->uid),
	};

	ksu_need(s, "net_ns");
	ksu_net_ns_check(s, net);
	ksu_ns_number_save(s, &net->ns, id);
	ksu_emit(s, net_ns, id, 0, &rec);
}

static void drop_net(struct ksu_save *s, void *net, ksu_id_t id)
{
	put_net(net);
}

/* The check is deferred because it takes the RTNL, and the caller may have locked a socket. */
ksu_id_t ksu_net_ns_save(struct ksu_save *s, struct net *net)
{
	ksu_id_t id = 0;

	if (net_eq(net, &init_net) || !s->whole_system || !ksu_save_once(s, net_ns, net, &id))
		return id;
	/* A sysfs mount outlasts its namespace. */
	if (!maybe_get_net(net))
		ksu_refuse(s, "a network namespace that has ended cannot be carried");
	else if (!ksu_save_on_undo(s, drop_net, net, 0))
		ksu_save_last(s, save_net, net, id);
	return id;
}

void ksu_net_ns_save_for(struct ksu_save *s, struct net *net, ksu_id_t id)
{
	struct ksu_in_net_ns_rec rec = { .ns = ksu_net_ns_save(s, net) };

	if (rec.ns)
		ksu_emit(s, in_net_ns, 0, id, &rec);
	else if (!net_eq(net, &init_net))
		ksu_refuse(s, "a network namespace cannot be carried");
}

bool ksu_net_ns_is_saved(struct ksu_save *s, const struct net *net)
{
	return net_eq(net, &init_net) || ksu_save_find(s, net_ns, net);
}

static void net_ns_save_task(struct ksu_save *s, struct task_struct *task, ksu_id_t id)
{
	ksu_net_ns_save_for(s, task->nsproxy->net_ns, id);
}

static int raise_loopback(struct net *net)
{
	int err;

	rtnl_lock();
	err = dev_change_flags(net->loopback_dev, net->loopback_dev->flags | IFF_UP, NULL);
	rtnl_unlock();
	return err;
}

static void *net_ns_create(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_net_ns_rec *rec = ksu_rec(obj, net_ns);
	struct user_namespace *owner = ksu_user_ns_get(r, rec->owner);
	struct net *net;
	int err;

	if (IS_ERR(owner))
		return owner;
	net = ksu_create_ns_as(rec->creator, UCOUNT_NET_NAMESPACES,
			       copy_net_ns(CLONE_NEWNET, owner, &init_net));
	if (IS_ERR(net))
		return net;
	ksu_ns_number_restore(obj, &net->ns);
	err = rec->loopback_up ? raise_loopback(net) : 0;
	if (!err)
		return net;
	put_net(net);
	return ERR_PTR(err);
}

struct net *ksu_net_ns_of(struct ksu_restore *r, const struct ksu_object *obj)
{
	const struct ksu_object *in = ksu_first_child(obj, in_net_ns);

	return in ? ksu_restore_get(r, ksu_rec(in, in_net_ns)->ns) : &init_net;
}

int ksu_net_ns_install(struct ksu_restore *r, const struct ksu_object *obj)
{
	struct net *net = ksu_net_ns_of(r, obj);
	int err;

	if (net == current->nsproxy->net_ns)
		return 0;
	err = PTR_ERR_OR_ZERO(net) ?: ksu_unshare_nsproxy();
	if (err)
		return err;

	get_net(net);
	task_lock(current);
	swap(current->nsproxy->net_ns, net);
	task_unlock(current);
	put_net(net);
	return 0;
}

static void net_ns_put(struct ksu_restore *r, struct ksu_object *obj)
{
	if (obj->live)
		put_net(obj->live);
}

static const struct ksu_kind net_ns_kind = {
	.stage		= KSU_STAGE_TASKS,
	.save_task	= net_ns_save_task,
	.create		= net_ns_create,
	.put		= net_ns_put,
	.outlives_users	= true,
};

ksu_register_kind(net_ns, net_ns_kind);
