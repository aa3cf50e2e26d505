// SPDX-License-Identifier: GPL-2.0
/*
 * Carries the cgroup of each IP socket, whose programs filter and count its packets.
 *
 * That is the cgroup in which the socket was created, whoever holds it now. systemd
 * creates the sockets of a socket unit in that unit's cgroup, and then holds them itself.
 */

#include <linux/cgroup.h>
#include <net/sock.h>
#include <ksu/kinds/task_parts.h>

#include "../../../cgroup/cgroup-internal.h"
#include "internal.h"

static bool filters_sockets(const struct cgroup *cgroup)
{
	lockdep_assert_held(&cgroup_mutex);

	return !hlist_empty(&cgroup->bpf.progs[CGROUP_INET_INGRESS]) ||
	       !hlist_empty(&cgroup->bpf.progs[CGROUP_INET_EGRESS]) ||
	       !hlist_empty(&cgroup->bpf.progs[CGROUP_INET4_BIND]) ||
	       !hlist_empty(&cgroup->bpf.progs[CGROUP_INET6_BIND]);
}

/* A removed cgroup without programs of its own filters just as its parent does. */
static void emit_cgroup(struct ksu_save *s, void *live, ksu_id_t socket)
{
	struct ksu_socket_cgroup_rec rec;
	struct cgroup *cgroup;

	guard(mutex)(&cgroup_mutex);
	for (cgroup = live; cgroup_is_dead(cgroup); cgroup = cgroup_parent(cgroup)) {
		if (filters_sockets(cgroup)) {
			ksu_refuse(s, "a socket that the BPF programs of a removed cgroup filter cannot be carried");
			return;
		}
	}

	rec.cgroup = ksu_save_find(s, cgroup, cgroup);
	if (rec.cgroup)
		ksu_emit(s, socket_cgroup, 0, socket, &rec);
	else
		ksu_refuse(s, "the cgroup of the socket is not carried");
}

static void drop_cgroup(struct ksu_save *s, void *cgroup, ksu_id_t id)
{
	cgroup_put(cgroup);
}

void ksu_socket_cgroup_save(struct ksu_save *s, struct sock *sk, ksu_id_t id)
{
	struct cgroup *cgroup = sock_cgroup_ptr(&sk->sk_cgrp_data);

	if (!s->whole_system || (sk->sk_family != AF_INET && sk->sk_family != AF_INET6))
		return;

	cgroup_get(cgroup);
	if (!ksu_save_on_undo(s, drop_cgroup, cgroup, id))
		ksu_save_last(s, emit_cgroup, cgroup, id);
}

/* @sk must be new, so that no packet can find it yet. */
int ksu_socket_cgroup_restore(struct ksu_restore *r, struct sock *sk, ksu_id_t id)
{
	struct ksu_object *obj = ksu_first_child(ksu_image_object(&r->image, id), socket_cgroup);
	struct cgroup_subsys_state *css;
	const struct path *dir;
	ksu_id_t cgroup;
	int err;

	if (!obj)
		return 0;

	cgroup = ksu_rec(obj, socket_cgroup)->cgroup;
	err = PTR_ERR_OR_ZERO(ksu_restore_get(r, cgroup));
	if (err)
		return err;
	dir = ksu_cgroup_path(ksu_image_object(&r->image, cgroup));
	css = css_tryget_online_from_dir(dir->dentry, NULL);
	if (IS_ERR(css))
		return ksu_restore_fail(r, PTR_ERR(css), "cannot give a socket its cgroup %pd: %pe",
					dir->dentry, css);

	cgroup_sk_free(&sk->sk_cgrp_data);
	cgroup_bpf_get(css->cgroup);
	sk->sk_cgrp_data.cgroup = css->cgroup;
	return 0;
}

/* The record is plain data. The kind only tells the old kernel that this one acts on it. */
static const struct ksu_kind socket_cgroup_kind = {};

ksu_register_kind(socket_cgroup, socket_cgroup_kind);
