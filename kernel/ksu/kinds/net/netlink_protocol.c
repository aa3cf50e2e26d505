// SPDX-License-Identifier: GPL-2.0
/*
 * Decides which netlink sockets are carried, by their protocol and by the state that the
 * kernel's end of it keeps for them, and has that state saved.
 */

#include <linux/module.h>
#include <linux/netlink.h>
#include <net/sock.h>
#include <ksu/engine/feature.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/netlink.h>
#include <ksu/kinds/nflog.h>

/**
 * enum support - how much of a protocol is carried
 * @REFUSED: Nothing.
 * @CARRIED: Every socket.
 * @LISTENERS_WITH_SYSTEM: A member of a group is carried only with the whole system. What it
 *	watches is then as it was. After a boot it may have changed, and cannot be compared.
 */
enum support {
	REFUSED,
	CARRIED,
	LISTENERS_WITH_SYSTEM,
};

static const struct protocol {
	const char *name;
	enum support support;
	const char *feature;
} protocols[MAX_LINKS] = {
	[NETLINK_AUDIT]		 = { "AUDIT", CARRIED, "netlink_audit" },
	[NETLINK_CONNECTOR]	 = { "CONNECTOR", LISTENERS_WITH_SYSTEM, "netlink_connector" },
	[NETLINK_CRYPTO]	 = { "CRYPTO", LISTENERS_WITH_SYSTEM, "netlink_crypto" },
	[NETLINK_FIB_LOOKUP]	 = { "FIB_LOOKUP", LISTENERS_WITH_SYSTEM, "netlink_fib_lookup" },
	[NETLINK_GENERIC]	 = { "GENERIC", LISTENERS_WITH_SYSTEM, "netlink_generic" },
	[NETLINK_ISCSI]		 = { "ISCSI", LISTENERS_WITH_SYSTEM, "netlink_iscsi" },
	[NETLINK_KOBJECT_UEVENT] = { "KOBJECT_UEVENT", CARRIED },
	[NETLINK_NETFILTER]	 = { "NETFILTER", LISTENERS_WITH_SYSTEM, "netlink_netfilter" },
	[NETLINK_RDMA]		 = { "RDMA" },
	[NETLINK_ROUTE]		 = { "ROUTE", CARRIED },
	[NETLINK_SCSITRANSPORT]	 = { "SCSITRANSPORT", LISTENERS_WITH_SYSTEM,
				     "netlink_scsi_transport" },
	[NETLINK_SELINUX]	 = { "SELINUX", LISTENERS_WITH_SYSTEM, "netlink_selinux" },
	[NETLINK_SOCK_DIAG]	 = { "SOCK_DIAG", LISTENERS_WITH_SYSTEM, "netlink_sock_diag" },
	[NETLINK_USERSOCK]	 = { "USERSOCK", LISTENERS_WITH_SYSTEM, "netlink_usersock" },
	[NETLINK_XFRM]		 = { "XFRM", LISTENERS_WITH_SYSTEM, "netlink_xfrm" },
};

bool ksu_netlink_is_carried(unsigned int protocol)
{
	return protocol < MAX_LINKS && protocols[protocol].support != REFUSED;
}

/* Calls the function @has_port of a tail. A module that is not loaded knows of no socket. */
#define ask_module(has_port, net, port) ({			\
	typeof(has_port) *__has = symbol_get(has_port);		\
	bool __result = __has && __has(net, port);		\
								\
	if (__has)						\
		symbol_put(has_port);				\
	__result;						\
})

static const char *find_netfilter_blocker(struct net *net, u32 port)
{
	if (ask_module(ksu_nfqueue_has_port, net, port))
		return "is bound to an nfqueue";
	if (ask_module(ksu_nftables_has_port, net, port))
		return "owns an nftables table";
	return NULL;
}

static const char *find_blocker(struct ksu_save *s, struct sock *sk, u32 port, bool listens)
{
	if (listens && !s->whole_system &&
	    protocols[sk->sk_protocol].support == LISTENERS_WITH_SYSTEM)
		return "is in a multicast group, without the whole system,";
	if (port && sk->sk_protocol == NETLINK_NETFILTER)
		return find_netfilter_blocker(sock_net(sk), port);
	return NULL;
}

bool ksu_netlink_check(struct ksu_save *s, struct sock *sk, u32 port, bool listens)
{
	const struct protocol *protocol = &protocols[sk->sk_protocol];
	const char *blocker = find_blocker(s, sk, port, listens);

	if (!protocol->name)
		ksu_refuse(s, "a netlink socket of protocol %d cannot be carried", sk->sk_protocol);
	else if (protocol->support == REFUSED)
		ksu_refuse(s, "a NETLINK_%s socket cannot be carried", protocol->name);
	else if (blocker)
		ksu_refuse(s, "a NETLINK_%s socket that %s cannot be carried", protocol->name,
			   blocker);
	else
		return !protocol->feature || ksu_need(s, protocol->feature);
	return false;
}

void ksu_netlink_save_client(struct ksu_save *s, struct sock *sk, u32 port, ksu_id_t socket)
{
	if (IS_ENABLED(CONFIG_NETFILTER_NETLINK_LOG) && sk->sk_protocol == NETLINK_NETFILTER &&
	    port)
		ksu_nflog_save(s, sock_net(sk), port, socket);
	/* The others serve only the initial namespace. */
	if (!net_eq(sock_net(sk), &init_net))
		return;
	if (IS_ENABLED(CONFIG_PROC_EVENTS) && sk->sk_protocol == NETLINK_CONNECTOR)
		ksu_process_events_save(s, sk, socket);
	if (IS_ENABLED(CONFIG_TASKSTATS) && sk->sk_protocol == NETLINK_GENERIC && port)
		ksu_taskstats_save(s, port, socket);
}
