/* SPDX-License-Identifier: GPL-2.0 */
/* Declares what the files that carry IP sockets offer one another. */
#ifndef _KSU_KINDS_INET_H
#define _KSU_KINDS_INET_H

#include <ksu/compat/inet.h>
#include <ksu/engine/feature.h>
#include <ksu/kinds/socket.h>
#include <ksu/schema/raw.h>

/* ksu_gate.c */

/**
 * enum ksu_gate_state - what the gate does to the ports that it covers
 * @KSU_GATE_OPEN: Nothing.
 * @KSU_GATE_SHUTTING: The same as @KSU_GATE_DRAINING, except that a connection
 *	advertises a window of zero only after ksu_gate_shut_window().
 * @KSU_GATE_DRAINING: TCP receives and acknowledges what is on its way. It starts
 *	no connection, sends no new data, and advertises a window of zero.
 * @KSU_GATE_CLOSED: Incoming packets are dropped, and TCP sends nothing.
 */
enum ksu_gate_state {
	KSU_GATE_OPEN,
	KSU_GATE_SHUTTING,
	KSU_GATE_DRAINING,
	KSU_GATE_CLOSED,
};

bool ksu_gate_has_port(int protocol, u16 local_port);
bool ksu_gate_is_empty(void);
void ksu_gate_set(enum ksu_gate_state state);
void ksu_gate_shut_window(const struct sock *sk);
bool ksu_gate_covers(const struct sock *sk);
unsigned long ksu_gate_last_arrival(void);
void ksu_gate_add_ports(struct ksu_save *s, int protocol, u16 local_port, u16 remote_port);
void ksu_gate_add_socket(struct ksu_save *s, struct sock *sk);
int ksu_gate_reserve(struct ksu_restore *r, struct ksu_object *obj);
void ksu_gate_cleanup(struct ksu_restore *r);

/* ksu_inet.c */

extern const struct ksu_option_set ksu_ip_options, ksu_ipv6_options;

/* The size of a buffer for "[address]:port to [address]:port". */
#define KSU_INET_NAME_LEN 128

struct ksu_bytes ksu_address_save(const struct in6_addr *address);
struct in6_addr ksu_address(struct ksu_bytes bytes);
bool ksu_address_is_valid(struct ksu_bytes bytes);
struct in6_addr ksu_inet_local(const struct sock *sk);
struct in6_addr ksu_inet_remote(const struct sock *sk);
const char *ksu_inet_name(char name[KSU_INET_NAME_LEN], const struct sock *sk);
bool ksu_file_is_inet(struct file *file, int type, int protocol);
void ksu_inet_save_options(struct ksu_save *s, struct ksu_options *options, struct sock *sk);
ksu_id_t ksu_inet_save(struct ksu_save *s, struct sock *sk, bool ownerless);
const char *ksu_inet_validate(const struct ksu_inet_rec *rec, int family, int protocol);
const char *ksu_inet_validate_socket(const struct ksu_image *image, ksu_id_t socket,
				     ksu_id_t inet, int type, int protocol);
const char *ksu_inet_validate_connection(const struct ksu_inet_rec *rec);
void ksu_inet_restore_ends(struct sock *sk, const struct ksu_inet_rec *rec);
int ksu_inet_restore(struct ksu_restore *r, struct sock *sk, const struct ksu_inet_rec *rec);

static inline const struct ksu_inet_rec *ksu_inet_rec(const struct ksu_image *image, ksu_id_t id)
{
	return ksu_rec(ksu_image_object(image, id), inet);
}

/* ksu_interface.c */

bool ksu_interface_exists(struct net *net, int ifindex);
ksu_id_t ksu_interface_save(struct ksu_save *s, const struct sock *sk, int ifindex);
int ksu_interface_index(struct ksu_restore *r, struct net *net, ksu_id_t id);
int ksu_interface_restore(struct ksu_restore *r, ksu_id_t id, struct sock *sk, int *ifindex);

typedef int (*ksu_interface_user_t)(struct socket *sock, int ifindex, const void *data);

int ksu_interface_use(struct ksu_restore *r, ksu_id_t id, struct socket *sock,
		      ksu_interface_user_t use, const void *data, size_t size);
void ksu_memberships_save(struct ksu_save *s, struct sock *sk, ksu_id_t parent);
int ksu_multicast_restore(struct ksu_restore *r, struct sock *sk, ksu_id_t device,
			  ksu_id_t device6, u32 source);

/* kernel/ksu/kinds/net/datagram.c */

/* The record of a datagram that is being saved, and room for its addresses. It starts zeroed. */
struct ksu_datagram {
	struct ksu_udp_datagram_rec rec;
	struct in6_addr source, destination;
};

void ksu_datagram_read_headers(struct ksu_save *s, struct ksu_datagram *datagram,
			       const struct sock *sk, const struct sk_buff *skb);
void ksu_datagram_save(struct ksu_save *s, struct ksu_datagram *datagram,
		       const struct sk_buff *skb, ksu_id_t parent);
struct sk_buff *ksu_datagram_create(const struct ksu_udp_datagram_rec *rec, bool ipv6,
				    unsigned int gap);

/* ksu_tcp.c */

/*
 * The parts of TCP over IPv6 that KSU uses. They go through a pointer because IPv6 may
 * be a module.
 */
struct ksu_tcp6_ops {
	const struct tcp_request_sock_ops *request_ops;
	void (*use_ipv4)(struct sock *sk);
	siphash_key_t *(*cookie_secrets)(void);
};

extern const struct ksu_tcp6_ops *ksu_tcp6;

static inline struct inet_hashinfo *ksu_tcp_hashinfo(const struct net *net)
{
	return net->ipv4.tcp_death_row.hashinfo;
}

bool ksu_tcp_check_peer(struct ksu_save *s, struct sock *sk);
int ksu_tcp_bind(struct sock *sk, const struct ksu_inet_rec *inet, bool port_shared);
int ksu_tcp_hash(struct sock *sk, int state);

/* kernel/ksu/kinds/net/reset.c */

void ksu_tcp_reset_peer(struct ksu_restore *r, struct ksu_object *tcp);

/* ksu_tcp_stream.c */

void ksu_tcp_need_features(struct ksu_save *s, u32 features);
void ksu_tcp_reset_rto(struct sock *sk);
void ksu_tcp_stream_save(struct ksu_save *s, struct sock *sk, ksu_id_t tcp);
int ksu_tcp_stream_restore(struct sock *sk, const struct ksu_object *stream);
void ksu_tcp_hang_up(struct sock *sk);

/* ksu_tcp_queue.c */

void ksu_tcp_queues_save(struct ksu_save *s, struct sock *sk, struct ksu_tcp_stream_rec *rec);
void ksu_tcp_segments_save(struct ksu_save *s, struct sock *sk, ksu_id_t stream);
const char *ksu_tcp_queues_validate(const struct ksu_object *stream, int state);
int ksu_tcp_send_queue_restore(struct sock *sk, const struct ksu_tcp_stream_rec *rec);
int ksu_tcp_receive_queues_restore(struct sock *sk, const struct ksu_object *stream);

/* ksu_tcp_mini.c */

struct request_sock *ksu_tcp_request_alloc(struct sock *listener, bool ipv6, bool attach);
void ksu_tcp_request_save(struct ksu_save *s, struct request_sock *req);
void ksu_tcp_time_wait_save(struct ksu_save *s, struct inet_timewait_sock *tw);

/* kernel/ksu/kinds/net/syncookies.c */

void ksu_tcp_cookies_save(struct ksu_save *s, struct sock *listener, ksu_id_t tcp);

/* The tails of the two syncookies.c, and of net/core/secure_seq.c */

#define KSU_COOKIE_SECRETS_SIZE (2 * sizeof(siphash_key_t))

siphash_key_t *ksu_tcp4_cookie_secrets(void);
siphash_key_t *ksu_tcp6_cookie_secrets(void);
siphash_key_t *ksu_net_secret(void);

/* ksu_tcp_pause.c */

/*
 * The first timeout of a restored request sock. It is long enough that the timer does
 * not drop the request while the network is still coming up.
 */
#define KSU_TCP_REQUEST_TIMEOUT (2 * KSU_NETWORK_TIMEOUT)

int ksu_tcp_for_each(void (*fn)(struct sock *sk, void *data), void *data);
struct sock *ksu_tcp_lookup(struct net *net, const struct in6_addr *local, u16 local_port,
			    const struct in6_addr *remote, u16 remote_port, int ifindex);
bool ksu_tcp_is_leftover(const struct sock *sk);
void ksu_tcp_drain(struct ksu_save *s);
void ksu_tcp_wake_all(struct list_head *waiters);

#endif /* _KSU_KINDS_INET_H */
