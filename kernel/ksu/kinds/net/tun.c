// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the open files of /dev/net/tun, with the whole system.
 *
 * The links are part of the machine's state. The loader has created each as a persistent
 * one, and the restore attaches the files to it. The packets that a program has not read
 * yet are dropped, like those in the ring of any other network adapter.
 */

#include <linux/file.h>
#include <linux/if_ether.h>
#include <linux/if_tun.h>
#include <linux/major.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/rtnetlink.h>
#include <net/sock.h>
#include <uapi/linux/virtio_net.h>
#include <ksu/engine/feature.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/net_ns.h>
#include <ksu/kinds/socket.h>
#include <ksu/kinds/tun.h>

static bool is_tun(const struct inode *inode)
{
	return S_ISCHR(inode->i_mode) && inode->i_rdev == MKDEV(MISC_MAJOR, TUN_MINOR);
}

/* Returns the driver if @file is one of its own, or NULL. The file pins the module. */
static const struct ksu_tun_driver *driver_of(const struct file *file)
{
	const struct ksu_tun_driver *driver = symbol_get(ksu_tun_driver);
	bool found = driver && driver->fops == file->f_op;

	if (driver)
		symbol_put(ksu_tun_driver);
	return found ? driver : NULL;
}

static bool tun_owns_file(struct file *file)
{
	return is_tun(file_inode(file)) && driver_of(file);
}

/* A link does not hold its namespace. If that is ending, the link is about to go with it. */
static ksu_id_t save_link_ns(struct ksu_save *s, struct net *net)
{
	if (!check_net(net))
		ksu_refuse_as_passing(s);
	return ksu_net_ns_save(s, net);
}

static ksu_id_t tun_save_file(struct ksu_save *s, struct file *file)
{
	const struct ksu_tun_driver *driver = driver_of(file);
	struct ksu_tun_file_rec rec = {};
	const char *blocker;
	ksu_id_t id;

	if (!s->whole_system) {
		ksu_refuse_path(s, "device", &file->f_path, "needs the whole system");
		return 0;
	}
	ksu_need(s, "tun");
	ksu_refuse_shared(s, file, "the open tun device");
	rec.path = ksu_path_save(s, &file->f_path);
	ksu_socket_filter_save(s, &rec.filter, driver->sock_of(file));
	rec.file_ns = ksu_net_ns_save(s, sock_net(driver->sock_of(file)));

	rtnl_lock();
	rec.link_ns = save_link_ns(s, driver->net_of_link(file));
	blocker = driver->describe(file, &rec);
	id = ksu_emit(s, tun_file, 0, 0, &rec);
	rtnl_unlock();
	if (blocker)
		ksu_refuse(s, "a tun device %s cannot be carried", blocker);
	if (rec.offloads & KSU_TUN_F_USO)
		ksu_need(s, "tun_uso");
	return id;
}

static const char *tun_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_tun_file_rec *rec = ksu_rec(obj, tun_file);

	if (!rec->sndbuf || rec->exact_addresses.len % ETH_ALEN)
		return "a setting has an impossible size";
	if (*rec->link && (!rec->link_sndbuf || rec->header_size < sizeof(struct virtio_net_hdr)))
		return "a setting of its link has an impossible size";
	if (rec->queue_flags & IFF_DETACH_QUEUE && !(rec->link_flags & IFF_MULTI_QUEUE))
		return "it is detached from the only queue";
	return ksu_socket_filter_validate(&rec->filter);
}

/* The driver takes the namespace of a file from the task that opens it. */
static struct file *open_in(struct net *net, const struct path *path, unsigned int flags,
			    const struct cred *cred)
{
	struct nsproxy *own = ksu_net_ns_enter(net);
	struct file *file;

	if (IS_ERR(own))
		return ERR_CAST(own);
	file = dentry_open(path, flags, cred);
	ksu_net_ns_leave(own);
	return file;
}

static int restore_file(struct file *file, struct net *net, const struct ksu_tun_file_rec *rec)
{
	const struct ksu_tun_driver *driver = driver_of(file);
	int err;

	if (IS_ERR(net))
		return PTR_ERR(net);
	if (!driver)
		return -ENXIO;
	rtnl_lock();
	err = ksu_socket_filter_restore(driver->sock_of(file), &rec->filter) ?:
	      driver->attach(file, net, rec);
	rtnl_unlock();
	return err;
}

/* This comes before the netlink sockets join their groups, so none hears of the carrier. */
static struct file *tun_open_file(struct ksu_restore *r, struct ksu_object *obj,
				  unsigned int flags, const struct cred *cred)
{
	const struct ksu_tun_file_rec *rec = ksu_rec(obj, tun_file);
	const struct path *path = ksu_restore_get(r, rec->path);
	struct file *file;
	int err;

	if (IS_ERR(path))
		return ERR_CAST(path);
	if (obj->live || !is_tun(d_inode(path->dentry)))
		return ERR_PTR(-ENXIO);
	file = open_in(ksu_net_ns_get(r, rec->file_ns), path, flags, cred);
	err = PTR_ERR_OR_ZERO(file) ?: restore_file(file, ksu_net_ns_get(r, rec->link_ns), rec);
	if (!err) {
		obj->live = get_file(file);
		return file;
	}
	if (!IS_ERR(file))
		fput(file);
	return ERR_PTR(ksu_restore_fail(r, err, "cannot attach /dev/net/tun to \"%s\": %pe",
					rec->link, ERR_PTR(err)));
}

static void tun_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	if (!obj->live)
		return;
	rtnl_lock();
	driver_of(obj->live)->commit(obj->live, ksu_rec(obj, tun_file));
	rtnl_unlock();
}

static void tun_put(struct ksu_restore *r, struct ksu_object *obj)
{
	if (obj->live)
		fput(obj->live);
}

static const struct ksu_kind tun_kind = {
	.owns_file	= tun_owns_file,
	.save_file	= tun_save_file,
	.validate	= tun_validate,
	.open_file	= tun_open_file,
	.commit		= tun_commit,
	.put		= tun_put,
};

ksu_register_kind(tun_file, tun_kind);
