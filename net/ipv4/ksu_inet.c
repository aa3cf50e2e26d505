// SPDX-License-Identifier: GPL-2.0
/* Saves and restores what IP sockets share: addresses, ports and IP options. */
#include <linux/sort.h>
#include <net/ip.h>
#include <net/sock_reuseport.h>
#include <net/transp_v6.h>
#include <ksu/kinds/inet.h>
#include <ksu/kinds/net_ns.h>

/* Marks an option whose default depends on a sysctl, so that any value of it is saved. */
#define NO_INITIAL INT_MIN

static const struct ksu_option_type ip_option_types[] = {
	{ IP_BIND_ADDRESS_NO_PORT },
	{ IP_CHECKSUM },
	{ IP_FREEBIND },
	{ IP_LOCAL_PORT_RANGE },
	{ IP_MINTTL },
	{ IP_MTU_DISCOVER, NO_INITIAL },
	{ IP_MULTICAST_ALL, 1 },
	{ IP_MULTICAST_LOOP, 1 },
	{ IP_MULTICAST_TTL, 1 },
	{ IP_PASSSEC },
	{ IP_PKTINFO },
	{ IP_RECVERR },
	{ IP_RECVERR_RFC4884 },
	{ IP_RECVFRAGSIZE },
	{ IP_RECVOPTS },
	{ IP_RECVORIGDSTADDR },
	{ IP_RECVTOS },
	{ IP_RECVTTL },
	{ IP_RETOPTS },
	{ IP_TOS },
	{ IP_TRANSPARENT },
	{ IP_TTL, -1 },
};

static int get_ip_option(struct sock *sk, int name, int *value)
{
	int len = sizeof(*value);

	if (name == IP_MULTICAST_TTL && sk->sk_type == SOCK_STREAM)
		return -EINVAL;
	/*
	 * For an unset TTL, getsockopt() returns the sysctl's value, which would then
	 * stay fixed.
	 */
	if (name == IP_TTL) {
		*value = READ_ONCE(inet_sk(sk)->uc_ttl);
		return 0;
	}
	return do_ip_getsockopt(sk, SOL_IP, name, KERNEL_SOCKPTR(value), KERNEL_SOCKPTR(&len));
}

const struct ksu_option_set ksu_ip_options = KSU_OPTION_SET(SOL_IP, ip_option_types, get_ip_option);

static const struct ksu_option_type ipv6_option_types[] = {
	{ IPV6_2292DSTOPTS },
	{ IPV6_2292HOPLIMIT },
	{ IPV6_2292HOPOPTS },
	{ IPV6_2292PKTINFO },
	{ IPV6_2292RTHDR },
	{ IPV6_ADDR_PREFERENCES, IPV6_PREFER_SRC_PUBTMP_DEFAULT | IPV6_PREFER_SRC_HOME },
	{ IPV6_AUTOFLOWLABEL, NO_INITIAL },
	{ IPV6_DONTFRAG },
	{ IPV6_FLOWINFO },
	{ IPV6_FLOWINFO_SEND },
	{ IPV6_MINHOPCOUNT },
	{ IPV6_MTU },
	{ IPV6_MTU_DISCOVER, IPV6_PMTUDISC_WANT },
	{ IPV6_MULTICAST_ALL, 1 },
	{ IPV6_MULTICAST_HOPS, IPV6_DEFAULT_MCASTHOPS },
	{ IPV6_MULTICAST_LOOP, 1 },
	{ IPV6_RECVDSTOPTS },
	{ IPV6_RECVERR },
	{ IPV6_RECVERR_RFC4884 },
	{ IPV6_RECVFRAGSIZE },
	{ IPV6_RECVHOPLIMIT },
	{ IPV6_RECVHOPOPTS },
	{ IPV6_RECVORIGDSTADDR },
	{ IPV6_RECVPATHMTU },
	{ IPV6_RECVPKTINFO },
	{ IPV6_RECVRTHDR },
	{ IPV6_RECVTCLASS },
	{ IPV6_ROUTER_ALERT_ISOLATE },
	{ IPV6_TCLASS },
	{ IPV6_UNICAST_HOPS, -1 },
};

static int get_ipv6_option(struct sock *sk, int name, int *value)
{
	int len = sizeof(*value);

	switch (name) {
	case IPV6_AUTOFLOWLABEL:
		if (!inet6_test_bit(AUTOFLOWLABEL_SET, sk))
			return -ENOENT;
		break;
	case IPV6_MULTICAST_HOPS:
		if (sk->sk_type == SOCK_STREAM)
			return -EINVAL;
		break;
	case IPV6_MTU:
		*value = READ_ONCE(inet6_sk(sk)->frag_size);
		return 0;
	case IPV6_UNICAST_HOPS:
		*value = inet6_sk(sk)->hop_limit;
		return 0;
	}
	return ipv6_bpf_stub->ipv6_getsockopt(sk, SOL_IPV6, name, KERNEL_SOCKPTR(value),
					      KERNEL_SOCKPTR(&len));
}

const struct ksu_option_set ksu_ipv6_options =
	KSU_OPTION_SET(SOL_IPV6, ipv6_option_types, get_ipv6_option);

void ksu_inet_save_options(struct ksu_save *s, struct ksu_options *options, struct sock *sk)
{
	/* Of the IPv6 sockets, only a raw one never uses IPv4, and rejects its options. */
	if (!ksu_sk_is_ipv6(sk) || sk->sk_type != SOCK_RAW)
		ksu_options_save(s, options, sk, &ksu_ip_options);
	if (ksu_sk_is_ipv6(sk))
		ksu_options_save(s, options, sk, &ksu_ipv6_options);
}

struct ksu_bytes ksu_address_save(const struct in6_addr *address)
{
	return ipv6_addr_any(address) ? (struct ksu_bytes){} : KSU_BYTES_OF(*address);
}

bool ksu_address_is_valid(struct ksu_bytes bytes)
{
	return !bytes.len || bytes.len == sizeof(struct in6_addr);
}

struct in6_addr ksu_address(struct ksu_bytes bytes)
{
	return bytes.len == sizeof(struct in6_addr) ? *(const struct in6_addr *)bytes.data :
						      (struct in6_addr){};
}

static struct in6_addr map_ipv4(__be32 address)
{
	struct in6_addr mapped = {};

	if (address)
		ipv6_addr_set_v4mapped(address, &mapped);
	return mapped;
}

/* Returns the value that the IPv4 fields of a sock have if its local address is @address. */
static __be32 local_ipv4(const struct in6_addr *address)
{
	if (ipv6_addr_any(address) || ipv6_addr_v4mapped(address))
		return address->s6_addr32[3];
	return LOOPBACK4_IPV6;
}

struct in6_addr ksu_inet_local(const struct sock *sk)
{
	return ksu_sk_is_ipv6(sk) ? *ksu_sk_local6(sk) : map_ipv4(sk->sk_rcv_saddr);
}

struct in6_addr ksu_inet_remote(const struct sock *sk)
{
	return ksu_sk_is_ipv6(sk) ? *ksu_sk_remote6(sk) : map_ipv4(sk->sk_daddr);
}

static struct in6_addr source_address(const struct sock *sk)
{
	return ksu_sk_is_ipv6(sk) ? inet6_sk(sk)->saddr : map_ipv4(inet_sk(sk)->inet_saddr);
}

static int print_end(char *buf, size_t size, struct in6_addr address, u16 port)
{
	if (ipv6_addr_v4mapped(&address))
		return scnprintf(buf, size, "%pI4:%u", &address.s6_addr32[3], port);
	return scnprintf(buf, size, "[%pI6c]:%u", &address, port);
}

/* Writes "local to remote" into @name, and returns that. @sk may be a request or in TIME_WAIT. */
const char *ksu_inet_name(char name[KSU_INET_NAME_LEN], const struct sock *sk)
{
	int len = print_end(name, KSU_INET_NAME_LEN, ksu_inet_local(sk), sk->sk_num);

	len += scnprintf(name + len, KSU_INET_NAME_LEN - len, " to ");
	print_end(name + len, KSU_INET_NAME_LEN - len, ksu_inet_remote(sk), ntohs(sk->sk_dport));
	return name;
}

bool ksu_file_is_inet(struct file *file, int type, int protocol)
{
	struct sock *sk = ksu_file_sock(file);

	return sk && (sk->sk_family == AF_INET || ksu_sk_is_ipv6(sk)) && sk->sk_type == type &&
	       sk->sk_protocol == protocol;
}

static bool has_reuseport_program(const struct sock *sk)
{
	const struct sock_reuseport *group;

	guard(rcu)();
	group = rcu_dereference(sk->sk_reuseport_cb);
	return group && rcu_access_pointer(group->prog);
}

static const char *find_ipv6_blocker(const struct sock *sk)
{
	const struct ipv6_pinfo *np = inet6_sk(sk);

	if (rcu_access_pointer(np->opt))
		return "IPv6 extension headers";
	if (ksu_sk_flow_labels(sk))
		return "a leased flow label";
	if (np->ipv6_ac_list)
		return "an anycast address";
	if (READ_ONCE(np->rxpmtu))
		return "an unread path MTU";
	return NULL;
}

static const char *find_blocker(const struct sock *sk)
{
	if (rcu_access_pointer(inet_sk(sk)->inet_opt))
		return "IP_OPTIONS";
	if (has_reuseport_program(sk))
		return "a reuseport program";
	return ksu_sk_is_ipv6(sk) ? find_ipv6_blocker(sk) : NULL;
}

static void save_ipv6(struct ksu_save *s, const struct sock *sk, struct ksu_inet_rec *rec)
{
	const struct ipv6_pinfo *np = inet6_sk(sk);

	rec->flow_info = ntohl(np->flow_label);
	rec->unicast6_device = ksu_interface_save(s, sk, READ_ONCE(np->ucast_oif));
	rec->sticky_source = ksu_address_save(&np->sticky_pktinfo.ipi6_addr);
	rec->sticky_device = ksu_interface_save(s, sk, np->sticky_pktinfo.ipi6_ifindex);
}

static void save_full(struct ksu_save *s, struct sock *sk, struct ksu_inet_rec *rec)
{
	const char *blocker = find_blocker(sk);

	sock_owned_by_me(sk);

	if (blocker)
		ksu_refuse(s, "a socket with %s cannot be carried", blocker);
	rec->protocol = sk->sk_protocol;
	/* The number of a raw socket or a ping socket is no port. */
	if (!sk_is_tcp(sk) && !sk_is_udp(sk))
		rec->bound = false;
	/* A closed connection has released its port, but getsockname() still shows it. */
	rec->local_port = ntohs(inet_sk(sk)->inet_sport);
	rec->address_chosen = sk->sk_userlocks & SOCK_BINDADDR_LOCK;
	rec->port_chosen = sk->sk_userlocks & SOCK_BINDPORT_LOCK;
	rec->unicast_device = ksu_interface_save(s, sk, READ_ONCE(inet_sk(sk)->uc_index));
	if (ksu_sk_is_ipv6(sk))
		save_ipv6(s, sk, rec);
}

/*
 * Writes the inet record of @sk, and returns its id. @sk is a request, a sock in
 * TIME_WAIT, or a full sock that the caller has locked.
 */
ksu_id_t ksu_inet_save(struct ksu_save *s, struct sock *sk, bool ownerless)
{
	struct in6_addr local = ksu_inet_local(sk), remote = ksu_inet_remote(sk), source;
	struct ksu_inet_rec rec = {
		.protocol = IPPROTO_TCP,
		.local = ksu_address_save(&local),
		.remote = ksu_address_save(&remote),
		.local_port = sk->sk_num,
		.remote_port = ntohs(sk->sk_dport),
		.bound = sk->sk_num,
		.ownerless = ownerless,
		.ipv6_only = sk->sk_state != TCP_NEW_SYN_RECV && sk->sk_ipv6only,
		.device = ksu_interface_save(s, sk, READ_ONCE(sk->sk_bound_dev_if)),
	};
	ksu_id_t id;

	if (ksu_sk_is_ipv6(sk))
		ksu_need(s, "ipv6");
	if (sk_fullsock(sk)) {
		save_full(s, sk, &rec);
		source = source_address(sk);
		if (!ipv6_addr_equal(&source, &local))
			rec.source = KSU_BYTES_OF(source);
	}
	id = ksu_emit(s, inet, 0, 0, &rec);
	if (s->whole_system)
		ksu_net_ns_save_for(s, sock_net(sk), id);
	return id;
}

static const char *inet_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_inet_rec *rec = ksu_rec(obj, inet);

	if (rec->bound && rec->protocol != IPPROTO_TCP && rec->protocol != IPPROTO_UDP)
		return "the protocol has no ports";
	if (!ksu_address_is_valid(rec->local) || !ksu_address_is_valid(rec->remote) ||
	    !ksu_address_is_valid(rec->source) || !ksu_address_is_valid(rec->sticky_source))
		return "an address is cut short";
	if (rec->bound && !rec->local_port)
		return "it is bound, but has no port";
	return NULL;
}

static bool is_ipv4(struct ksu_bytes bytes)
{
	struct in6_addr address = ksu_address(bytes);

	return ipv6_addr_any(&address) || ipv6_addr_v4mapped(&address);
}

/* Returns why @rec does not fit a socket of @family and @protocol, or NULL. */
const char *ksu_inet_validate(const struct ksu_inet_rec *rec, int family, int protocol)
{
	if (rec->protocol != protocol)
		return "its addresses belong to another protocol";
	if (family == AF_INET6)
		return NULL;
	if (family != AF_INET || rec->unicast6_device ||
	    !is_ipv4(rec->local) || !is_ipv4(rec->remote) || !is_ipv4(rec->source))
		return "its addresses belong to another family";
	return NULL;
}

const char *ksu_inet_validate_socket(const struct ksu_image *image, ksu_id_t socket,
				     ksu_id_t inet, int type, int protocol)
{
	const struct ksu_socket_rec *rec = ksu_socket_rec(image, socket);

	if (rec->type != type || rec->protocol != protocol)
		return "its socket has the wrong type or protocol";
	return ksu_inet_validate(ksu_inet_rec(image, inet), rec->family, protocol);
}

/* Returns why @rec does not fit a TCP connection, or NULL. */
const char *ksu_inet_validate_connection(const struct ksu_inet_rec *rec)
{
	if (!rec->bound || !rec->local.len || !rec->remote.len)
		return "the connection lacks an address or its port";
	if (is_ipv4(rec->local) != is_ipv4(rec->remote))
		return "the connection has one IPv4 and one IPv6 address";
	return NULL;
}

/*
 * Sets the addresses and the remote port of @sk, which may be a request. The addresses
 * need not exist on this machine yet.
 */
void ksu_inet_restore_ends(struct sock *sk, const struct ksu_inet_rec *rec)
{
	struct in6_addr local = ksu_address(rec->local), remote = ksu_address(rec->remote);

	sk_rcv_saddr_set(sk, local_ipv4(&local));
	sk_daddr_set(sk, ipv6_addr_v4mapped(&remote) ? remote.s6_addr32[3] : 0);
	sk->sk_dport = htons(rec->remote_port);
	if (ksu_sk_is_ipv6(sk)) {
		*ksu_sk_local6(sk) = local;
		*ksu_sk_remote6(sk) = remote;
		sk->sk_ipv6only = rec->ipv6_only;
	}
}

/* Restores all of @rec into the full sock @sk. The caller still has to bind the port. */
int ksu_inet_restore(struct ksu_restore *r, struct sock *sk, const struct ksu_inet_rec *rec)
{
	struct in6_addr source = ksu_address(rec->source.len ? rec->source : rec->local);
	struct inet_sock *inet = inet_sk(sk);
	int err;

	sock_owned_by_me(sk);

	inet->inet_saddr = local_ipv4(&source);
	inet->inet_sport = htons(rec->local_port);
	atomic_set(&inet->inet_id, get_random_u16());
	sk_set_txhash(sk);
	sk->sk_userlocks |= (rec->address_chosen ? SOCK_BINDADDR_LOCK : 0) |
			    (rec->port_chosen ? SOCK_BINDPORT_LOCK : 0);
	ksu_inet_restore_ends(sk, rec);
	err = ksu_interface_restore(r, rec->device, sk, &sk->sk_bound_dev_if) ?:
	      ksu_interface_restore(r, rec->unicast_device, sk, &inet->uc_index);
	if (err || !ksu_sk_is_ipv6(sk))
		return err;
	inet6_sk(sk)->saddr = source;
	inet6_sk(sk)->flow_label = htonl(rec->flow_info) & IPV6_FLOWINFO_MASK;
	inet6_sk(sk)->sticky_pktinfo.ipi6_addr = ksu_address(rec->sticky_source);
	return ksu_interface_restore(r, rec->unicast6_device, sk, &inet6_sk(sk)->ucast_oif) ?:
	       ksu_interface_restore(r, rec->sticky_device, sk,
				     &inet6_sk(sk)->sticky_pktinfo.ipi6_ifindex);
}

/* A key that is the same for both ends of a connection. It has no padding, for memcmp(). */
struct connection {
	struct end {
		struct in6_addr address;
		u32 port;
	} ends[2];
	u32 protocol;
};

static struct connection connection_of(const struct ksu_inet_rec *rec)
{
	struct connection c = {
		.ends = {
			{ ksu_address(rec->local), rec->local_port },
			{ ksu_address(rec->remote), rec->remote_port },
		},
		.protocol = rec->protocol,
	};

	if (memcmp(&c.ends[0], &c.ends[1], sizeof(c.ends[0])) > 0)
		swap(c.ends[0], c.ends[1]);
	return c;
}

static int compare_connections(const void *a, const void *b, const void *image)
{
	struct connection first = connection_of(ksu_inet_rec(image, *(const ksu_id_t *)a));
	struct connection second = connection_of(ksu_inet_rec(image, *(const ksu_id_t *)b));

	return memcmp(&first, &second, sizeof(first));
}

/*
 * If both ends of a connection are kept, a fallback must lose both or neither. Their
 * records do not refer to each other, so this finds the pairs by their addresses. With
 * the whole system, the other end gets a reset instead, as a remote one does.
 */
static int join_connections(struct ksu_restore *r)
{
	const struct ksu_object *obj;
	ksu_id_t *ids;
	int err = 0;
	u32 nr = 0;

	if (r->whole_system)
		return 0;
	ids = kvcalloc(r->image.nr_objects, sizeof(*ids), GFP_KERNEL | __GFP_NOWARN);
	if (!ids)
		return -ENOMEM;
	ksu_for_each_object(obj, &r->image, inet)
		if (ksu_rec(obj, inet)->bound && ksu_rec(obj, inet)->remote_port)
			ids[nr++] = obj->id;

	sort_r(ids, nr, sizeof(*ids), compare_connections, NULL, &r->image);
	for (u32 i = 1; i < nr && !err; i++)
		if (!compare_connections(&ids[i - 1], &ids[i], &r->image))
			err = ksu_loss_join(r, ids[i - 1], ids[i]);
	kvfree(ids);
	return err;
}

static const struct ksu_kind inet_kind = {
	.stage			= KSU_STAGE_SOCKETS,
	.validate		= inet_validate,
	.reserve		= ksu_gate_reserve,
	.cleanup		= ksu_gate_cleanup,
	.add_dependencies	= join_connections,
};

ksu_register_kind(inet, inet_kind);
