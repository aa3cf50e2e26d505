// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the groups of the packet log that a netlink socket is bound to, as that of
 * ulogd is. They are carried only with the whole system, which includes the rules that log.
 */

#include <linux/module.h>
#include <linux/netlink.h>
#include <net/sock.h>
#include <ksu/kinds/nflog.h>
#include <ksu/kinds/socket.h>
#include <ksu/schema/netlink.h>

struct client {
	struct ksu_save *save;
	ksu_id_t socket;
};

static void save_group(const struct ksu_nflog_group_rec *rec, void *data)
{
	const struct client *client = data;
	struct ksu_save *s = client->save;

	if (!s->whole_system)
		ksu_refuse(s, "a socket that is bound to an nflog group needs the whole system");
	else if (!rec)
		ksu_refuse(s, "an nflog group of a user namespace cannot be carried");
	else
		ksu_emit(s, nflog_group, 0, client->socket, rec);
}

/* A module that is not loaded has no groups. */
void ksu_nflog_save(struct ksu_save *s, struct net *net, u32 portid, ksu_id_t socket)
{
	typeof(ksu_nflog_for_each) *for_each = symbol_get(ksu_nflog_for_each);

	if (!for_each)
		return;
	for_each(net, portid, !s->dry_run, save_group, &(struct client){ s, socket });
	symbol_put(ksu_nflog_for_each);
}

static const char *group_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_netlink_rec *rec = ksu_rec(obj->parent, netlink);

	if (!rec->port || ksu_socket_rec(image, rec->socket)->protocol != NETLINK_NETFILTER)
		return "its socket is not a bound one of netfilter";
	return NULL;
}

/* The loader has brought back the modules that were loaded. */
static int group_link(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_nflog_group_rec *rec = ksu_rec(obj, nflog_group);
	typeof(ksu_nflog_bind) *bind = symbol_get(ksu_nflog_bind);
	const struct socket *sock = obj->parent->live;
	int err = -ENOPROTOOPT;

	if (bind) {
		err = bind(sock_net(sock->sk), ksu_rec(obj->parent, netlink)->port, rec);
		symbol_put(ksu_nflog_bind);
	}
	if (err)
		ksu_restore_fail(r, err, "cannot bind the nflog group %u: %pe", rec->group,
				 ERR_PTR(err));
	return err;
}

static const struct ksu_kind group_kind = {
	.validate	= group_validate,
	.link		= group_link,
};

ksu_register_kind(nflog_group, group_kind);
