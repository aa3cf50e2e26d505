// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores network namespaces, with the whole system.
 *
 * The restore only makes an empty one. Its links, routes, firewall and sysctls are part of the
 * machine's state, which user space reaches through net_ns_list.c. A veth in one namespace
 * depends on its peer in another, so all are saved, whatever holds them. One that nothing
 * holds after the commit ends then.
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

#include "net_ns.h"

static void save_net(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct net *net = live;
	struct ksu_net_ns_rec rec = {
		.loopback_up = netif_running(net->loopback_dev),
		.owner = ksu_user_ns_save(s, net->user_ns),
		.creator = from_kuid(&init_user_ns, net->ucounts->uid),
		.own_sysctls = READ_ONCE(*ksu_net_own_sysctls(net)),
		.cookie = net->net_cookie,
	};

	ksu_need(s, "net_ns");
	ksu_link_files_check(s, net);
	if (IS_ENABLED(CONFIG_WIREGUARD))
		ksu_wireguard_check(s, net);
	ksu_ns_number_save(s, &net->ns, id);
	ksu_emit(s, net_ns, id, 0, &rec);
	ksu_link_cursor_save(s, net, id);
}

static void drop_net(struct ksu_save *s, void *net, ksu_id_t id)
{
	put_net(net);
}

/* The record is deferred because the caller may hold the RTNL, or have locked a socket. */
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

static void net_ns_save_all(struct ksu_save *s)
{
	struct net *net;

	if (!s->whole_system)
		return;
	if (IS_ENABLED(CONFIG_WIREGUARD))
		ksu_wireguard_check(s, &init_net);
	ksu_link_cursor_save(s, &init_net, 0);

	guard(rwsem_read)(&net_rwsem);
	for_each_net(net) {
		if (!maybe_get_net(net))
			continue;
		ksu_net_ns_save(s, net);
		put_net(net);
	}
}

static int net_ns_reserve(struct ksu_restore *r, struct ksu_object *obj)
{
	ksu_net_cookie_reserve(ksu_rec(obj, net_ns)->cookie);
	return 0;
}

/* The cookie of the namespace that the restore is creating at the moment, or 0. */
DEFINE_KSU_RESTORE_SLOT(wanted_cookie, u64, NULL, NULL);

static int __net_init set_cookie(struct net *net)
{
	struct ksu_restore *r = ksu_current_restore();

	if (r && *wanted_cookie(r))
		net->net_cookie = *wanted_cookie(r);
	return 0;
}

static struct pernet_operations cookie_operations = {
	.init = set_cookie,
};

/* Netlink hashes its sockets by the cookie, so that must be set before any subsystem makes one. */
static int __init cookie_init(void)
{
	return register_pernet_subsys(&cookie_operations);
}
early_initcall(cookie_init);

static void *net_ns_create(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_net_ns_rec *rec = ksu_rec(obj, net_ns);
	struct user_namespace *owner = ksu_user_ns_get(r, rec->owner);
	struct net *net;

	if (IS_ERR(owner))
		return owner;
	*wanted_cookie(r) = rec->cookie;
	net = ksu_create_ns_as(rec->creator, UCOUNT_NET_NAMESPACES,
			       copy_net_ns(CLONE_NEWNET, owner, &init_net));
	*wanted_cookie(r) = 0;
	if (!IS_ERR(net))
		ksu_ns_number_restore(obj, &net->ns);
	return net;
}

static int create_early(struct ksu_restore *r, struct ksu_object *obj)
{
	return PTR_ERR_OR_ZERO(ksu_restore_get(r, obj->id));
}

int ksu_net_ns_create_all(struct ksu_restore *r)
{
	return ksu_restore_each(r, KSU_TYPE_net_ns, create_early);
}

struct net *ksu_net_ns_get(struct ksu_restore *r, ksu_id_t id)
{
	return id ? ksu_restore_get(r, id) : &init_net;
}

struct net *ksu_net_ns_of(struct ksu_restore *r, const struct ksu_object *obj)
{
	const struct ksu_object *in = ksu_first_child(obj, in_net_ns);

	return ksu_net_ns_get(r, in ? ksu_rec(in, in_net_ns)->ns : 0);
}

static int move_to(struct net *net)
{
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

int ksu_net_ns_install(struct ksu_restore *r, const struct ksu_object *obj)
{
	return move_to(ksu_net_ns_of(r, obj));
}

struct nsproxy *ksu_net_ns_enter(struct net *net)
{
	struct nsproxy *own = current->nsproxy;
	int err;

	get_nsproxy(own);
	err = move_to(net);
	if (!err)
		return own;
	put_nsproxy(own);
	return ERR_PTR(err);
}

void ksu_net_ns_leave(struct nsproxy *own)
{
	switch_task_namespaces(current, own);
}

static int raise_loopback(struct net *net)
{
	int err;

	rtnl_lock();
	err = dev_change_flags(net->loopback_dev, net->loopback_dev->flags | IFF_UP, NULL);
	rtnl_unlock();
	return err;
}

/* The sysctls that the loader has written do not count, as it has only put the old values back. */
static int net_ns_link(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_net_ns_rec *rec = ksu_rec(obj, net_ns);

	WRITE_ONCE(*ksu_net_own_sysctls(obj->live), rec->own_sysctls);
	return rec->loopback_up && !ksu_loader_has_networks(r) ? raise_loopback(obj->live) : 0;
}

static void net_ns_put(struct ksu_restore *r, struct ksu_object *obj)
{
	if (obj->live)
		put_net(obj->live);
}

static const struct ksu_kind net_ns_kind = {
	.stage		= KSU_STAGE_SOCKETS,
	.save_task	= net_ns_save_task,
	.save_all	= net_ns_save_all,
	.reserve	= net_ns_reserve,
	.create		= net_ns_create,
	.link		= net_ns_link,
	.put		= net_ns_put,
	.outlives_users	= true,
};

ksu_register_kind(net_ns, net_ns_kind);
