// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the network interfaces that sockets refer to, and the multicast
 * groups that sockets have joined on them.
 *
 * An interface is identified by its name, in the network namespace of the socket. Its
 * driver may load, and udev may name it, only after the restore. Until then, a socket has
 * a placeholder index that no device has.
 *
 * A socket goes on naming an interface that has been deleted, as systemd-resolved's do for each
 * container that has ended. The whole system keeps its indexes, so there the index is saved.
 */
#define pr_fmt(fmt) "ksu: " fmt

#include <linux/igmp.h>
#include <linux/rtnetlink.h>
#include <ksu/kinds/inet.h>
#include <ksu/kinds/without_limit.h>

/**
 * struct interface_wait - a sock that waits for an interface to appear
 * @waiter: Its place among the waiters.
 * @sk: The sock, which may be a request or in TIME_WAIT.
 * @net: Its namespace, to which a sock in TIME_WAIT has no reference.
 * @name: The name of the interface.
 * @ifindex: The field of @sk that is to get the index, or NULL if there is a @use.
 * @placeholder: The value of that field in the meantime.
 * @use: What to do with the socket and the interface, such as to join a group.
 * @data: The last argument of @use.
 */
struct interface_wait {
	struct ksu_waiter waiter;
	struct sock *sk;
	struct net *net;
	char name[IFNAMSIZ];
	int *ifindex;
	int placeholder;
	ksu_interface_user_t use;
	u8 data[] __aligned(8);
};

/*
 * The number of struct interface_wait. It is static because they outlive the restore,
 * and block the next update.
 */
static atomic_t nr_waits;

#define locked_dereference(p, sk) rcu_dereference_protected(p, lockdep_sock_is_held(sk))

bool ksu_interface_exists(struct net *net, int ifindex)
{
	guard(rcu)();
	return dev_get_by_index_rcu(net, ifindex);
}

static int find_interface(struct net *net, const char *name)
{
	struct net_device *dev;

	guard(rcu)();
	dev = dev_get_by_name_rcu(net, name);
	return dev ? dev->ifindex : 0;
}

static ksu_id_t deleted_interface_save(struct ksu_save *s, int ifindex)
{
	struct ksu_interface_rec rec = { .name = "", .deleted_index = ifindex };

	if (!s->whole_system)
		ksu_refuse(s, "a socket that uses a missing interface cannot be carried");
	return ksu_emit(s, interface, 0, 0, &rec);
}

/* Returns the id of the record for the interface @ifindex of @sk, or 0 if @ifindex is 0. */
ksu_id_t ksu_interface_save(struct ksu_save *s, const struct sock *sk, int ifindex)
{
	struct net_device *dev = ifindex ? dev_get_by_index(sock_net(sk), ifindex) : NULL;
	ksu_id_t id = 0;

	if (ifindex && !dev)
		id = deleted_interface_save(s, ifindex);
	else if (dev && (netif_is_l3_master(dev) || netif_is_l3_slave(dev)))
		ksu_refuse(s, "a socket that uses the VRF of %s cannot be carried", dev->name);
	else if (dev && ksu_save_once(s, interface, dev, &id))
		ksu_emit(s, interface, id, 0, &(struct ksu_interface_rec){ .name = dev->name });
	dev_put(dev);
	return id;
}

static void interface_save_all(struct ksu_save *s)
{
	if (atomic_read(&nr_waits))
		ksu_refuse(s, "a socket still waits for an interface since the last update");
}

static void use_interface(struct interface_wait *wait, int ifindex)
{
	struct file *file = ksu_sk_get_file(wait->sk);
	int err;

	if (!file)
		return;
	err = wait->use(sock_from_file(file), ifindex, wait->data);
	if (err)
		ksu_not_carried("cannot attach a socket to %s, or join a group there: %pe",
				wait->name, ERR_PTR(err));
	fput(file);
}

static bool wait_poll(struct ksu_waiter *waiter, bool late)
{
	struct interface_wait *wait = container_of(waiter, struct interface_wait, waiter);
	int ifindex = find_interface(wait->net, wait->name);

	if (!ifindex) {
		if (late)
			pr_warn_once("kept sockets still wait for the interface %s\n", wait->name);
		return sk_fullsock(wait->sk) ? sock_flag(wait->sk, SOCK_DEAD) : late;
	}
	/* The program may have chosen another interface since. */
	if (wait->ifindex)
		cmpxchg(wait->ifindex, wait->placeholder, ifindex);
	else
		use_interface(wait, ifindex);
	return true;
}

static void wait_free(struct ksu_waiter *waiter)
{
	struct interface_wait *wait = container_of(waiter, struct interface_wait, waiter);

	sock_gen_put(wait->sk);
	put_net(wait->net);
	kfree(wait);
	atomic_dec(&nr_waits);
}

static const struct ksu_interface_rec *interface_rec(struct ksu_restore *r, ksu_id_t id)
{
	return ksu_rec(ksu_image_object(&r->image, id), interface);
}

/* Adds a waiter for the interface @id, with a copy of @data. */
static struct interface_wait *wait_add(struct ksu_restore *r, struct sock *sk, ksu_id_t id,
				       const void *data, size_t size)
{
	struct interface_wait *wait = kzalloc(struct_size(wait, data, size), GFP_KERNEL);

	if (!wait)
		return NULL;
	wait->waiter.poll = wait_poll;
	wait->waiter.free = wait_free;
	wait->sk = sk;
	sock_hold(sk);
	wait->net = get_net(sock_net(sk));
	strscpy(wait->name, interface_rec(r, id)->name, sizeof(wait->name));
	memcpy(wait->data, data, size);
	atomic_inc(&nr_waits);
	ksu_await(r, &wait->waiter);
	return wait;
}

/* Returns the index of the interface @id, a placeholder if it is missing, or 0 if @id is 0. */
int ksu_interface_index(struct ksu_restore *r, struct net *net, ksu_id_t id)
{
	const struct ksu_interface_rec *rec;

	if (!id)
		return 0;
	rec = interface_rec(r, id);
	return rec->deleted_index ?: find_interface(net, rec->name) ?: INT_MAX - id;
}

/*
 * Sets @ifindex, which points into @sk, to the index of the interface @id. If that is
 * missing, it sets a placeholder, and adds a waiter that replaces it later.
 */
int ksu_interface_restore(struct ksu_restore *r, ksu_id_t id, struct sock *sk, int *ifindex)
{
	struct interface_wait *wait;

	*ifindex = ksu_interface_index(r, sock_net(sk), id);
	if (*ifindex != INT_MAX - id)
		return 0;
	wait = wait_add(r, sk, id, NULL, 0);
	if (!wait)
		return -ENOMEM;
	wait->ifindex = ifindex;
	wait->placeholder = *ifindex;
	return 0;
}

/*
 * Calls @use with the index of the interface @id. If that is missing, a waiter does so later,
 * with a copy of the @size bytes of @data, unless the socket has been closed by then.
 */
int ksu_interface_use(struct ksu_restore *r, ksu_id_t id, struct socket *sock,
		      ksu_interface_user_t use, const void *data, size_t size)
{
	int ifindex = find_interface(sock_net(sock->sk), interface_rec(r, id)->name);
	struct interface_wait *wait;

	if (ifindex)
		return use(sock, ifindex, data);
	wait = wait_add(r, sock->sk, id, data, size);
	if (!wait)
		return -ENOMEM;
	wait->use = use;
	return 0;
}

/* Restores IP_MULTICAST_IF, which is @device and the address @source, and IPV6_MULTICAST_IF. */
int ksu_multicast_restore(struct ksu_restore *r, struct sock *sk, ksu_id_t device,
			  ksu_id_t device6, u32 source)
{
	int err = ksu_interface_restore(r, device, sk, &inet_sk(sk)->mc_index);

	inet_sk(sk)->mc_addr = htonl(source);
	if (err || !ksu_sk_is_ipv6(sk))
		return err;
	return ksu_interface_restore(r, device6, sk, &inet6_sk(sk)->mcast_oif);
}

static const struct ksu_kind interface_kind = {
	.stage		= KSU_STAGE_SOCKETS,
	.save_all	= interface_save_all,
	.is_common	= ksu_always_common,
};

ksu_register_kind(interface, interface_kind);

static void membership_save(struct ksu_save *s, struct sock *sk, ksu_id_t parent,
			    struct in6_addr group, int ifindex, bool filters_sources)
{
	struct ksu_udp_membership_rec rec = {
		.group = KSU_BYTES_OF(group),
		.device = ksu_interface_save(s, sk, ifindex),
	};

	if (filters_sources)
		ksu_refuse(s, "a socket with a multicast source filter cannot be carried");
	ksu_emit(s, udp_membership, 0, parent, &rec);
}

/* Saves the multicast groups that @sk has joined, as children of the record @parent. */
void ksu_memberships_save(struct ksu_save *s, struct sock *sk, ksu_id_t parent)
{
	const struct ipv6_mc_socklist *mc6;
	const struct ip_mc_socklist *mc;
	struct in6_addr group;

	sock_owned_by_me(sk);

	for (mc = locked_dereference(inet_sk(sk)->mc_list, sk); mc;
	     mc = locked_dereference(mc->next_rcu, sk)) {
		ipv6_addr_set_v4mapped(mc->multi.imr_multiaddr.s_addr, &group);
		membership_save(s, sk, parent, group, mc->multi.imr_ifindex,
				mc->sfmode != MCAST_EXCLUDE || rcu_access_pointer(mc->sflist));
	}
	if (!ksu_sk_is_ipv6(sk))
		return;
	for (mc6 = locked_dereference(inet6_sk(sk)->ipv6_mc_list, sk); mc6;
	     mc6 = locked_dereference(mc6->next, sk))
		membership_save(s, sk, parent, mc6->addr, mc6->ifindex,
				mc6->sfmode != MCAST_EXCLUDE || rcu_access_pointer(mc6->sflist));
}

static const char *membership_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	struct in6_addr group = ksu_address(ksu_rec(obj, udp_membership)->group);

	if (obj->parent->type != KSU_TYPE_udp && obj->parent->type != KSU_TYPE_raw)
		return "it belongs to no socket";
	if (ipv6_addr_v4mapped(&group) ? ipv4_is_multicast(group.s6_addr32[3]) :
					 ipv6_addr_is_multicast(&group))
		return NULL;
	return "the group is not a multicast address";
}

static int join_group(struct socket *sock, const struct in6_addr *group, int ifindex)
{
	struct ip_mreqn ipv4 = { .imr_multiaddr = { group->s6_addr32[3] }, .imr_ifindex = ifindex };
	struct ipv6_mreq ipv6 = { .ipv6mr_multiaddr = *group, .ipv6mr_ifindex = ifindex };

	if (ipv6_addr_v4mapped(group))
		return sock->ops->setsockopt(sock, SOL_IP, IP_ADD_MEMBERSHIP,
					     KERNEL_SOCKPTR(&ipv4), sizeof(ipv4));
	return sock->ops->setsockopt(sock, SOL_IPV6, IPV6_ADD_MEMBERSHIP, KERNEL_SOCKPTR(&ipv6),
				     sizeof(ipv6));
}

/*
 * The socket had all these groups before, so neither optmem_max nor the limit on memberships
 * may refuse one.
 */
static int rejoin(struct socket *sock, int ifindex, const void *group)
{
	int err, charged = atomic_xchg(&sock->sk->sk_omem_alloc, 0);

	err = ksu_without_limit(sock_net(sock->sk)->ipv4.sysctl_igmp_max_memberships, INT_MAX,
				join_group(sock, group, ifindex));
	atomic_add(charged, &sock->sk->sk_omem_alloc);
	return err == -EADDRINUSE ? 0 : err;
}

static int list_ipv4_group(struct sock *sk, __be32 group, int ifindex)
{
	struct ip_mc_socklist *mc = kzalloc(sizeof(*mc), GFP_KERNEL);

	if (!mc)
		return -ENOMEM;
	atomic_add(sizeof(*mc), &sk->sk_omem_alloc);
	mc->multi.imr_multiaddr.s_addr = group;
	mc->multi.imr_ifindex = ifindex;
	mc->sfmode = MCAST_EXCLUDE;
	mc->next_rcu = inet_sk(sk)->mc_list;
	rcu_assign_pointer(inet_sk(sk)->mc_list, mc);
	return 0;
}

static int list_ipv6_group(struct sock *sk, const struct in6_addr *group, int ifindex)
{
	struct ipv6_mc_socklist *mc = kzalloc(sizeof(*mc), GFP_KERNEL);

	if (!mc)
		return -ENOMEM;
	atomic_add(sizeof(*mc), &sk->sk_omem_alloc);
	mc->addr = *group;
	mc->ifindex = ifindex;
	mc->sfmode = MCAST_EXCLUDE;
	mc->next = inet6_sk(sk)->ipv6_mc_list;
	rcu_assign_pointer(inet6_sk(sk)->ipv6_mc_list, mc);
	return 0;
}

/* On a deleted interface, all that is left of a membership is its entry in the socket's list. */
static int list_group(struct sock *sk, const struct in6_addr *group, int ifindex)
{
	if (ipv6_addr_v4mapped(group))
		return list_ipv4_group(sk, group->s6_addr32[3], ifindex);
	return ksu_sk_is_ipv6(sk) ? list_ipv6_group(sk, group, ifindex) : -EINVAL;
}

/* Joining a group sends a report, so it has to wait for the commit even if the interface exists. */
static int membership_link(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_udp_membership_rec *rec = ksu_rec(obj, udp_membership);
	struct socket *sock = obj->parent->live;
	struct in6_addr group = ksu_address(rec->group);
	int deleted_index = interface_rec(r, rec->device)->deleted_index;
	struct interface_wait *wait;

	if (deleted_index)
		return list_group(sock->sk, &group, deleted_index);
	wait = wait_add(r, sock->sk, rec->device, &group, sizeof(group));
	if (!wait)
		return -ENOMEM;
	wait->use = rejoin;
	obj->live = wait;
	return 0;
}

static void membership_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	struct interface_wait *wait = obj->live;

	if (wait && wait_poll(&wait->waiter, false)) {
		list_del(&wait->waiter.node);
		wait_free(&wait->waiter);
	}
}

static const struct ksu_kind membership_kind = {
	.validate = membership_validate,
	.link = membership_link,
	.commit = membership_commit,
};

ksu_register_kind(udp_membership, membership_kind);
