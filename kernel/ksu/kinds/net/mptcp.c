// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores MPTCP listeners, which programs in Go open by default.
 *
 * The listening is done by the first subflow. That is a TCP sock, and is carried as one. A
 * client that does not ask for MPTCP gets a plain TCP connection, which keeps no trace of its
 * listener's protocol. Connections that do use MPTCP are refused.
 */

#include <ksu/kinds/mptcp.h>

#include "../../../../net/mptcp/protocol.h"
#include <ksu/compat/mptcp.h>

/* These are the options that the MPTCP socket keeps for itself. Its subflow has its own copy. */
static const struct ksu_option_type ip_option_types[] = {
	{ IP_BIND_ADDRESS_NO_PORT, .feature = "mptcp_newer_options" },
	{ IP_FREEBIND },
	{ IP_LOCAL_PORT_RANGE, .feature = "mptcp_newer_options" },
	{ IP_TOS },
	{ IP_TRANSPARENT },
};

static const struct ksu_option_type tcp_option_types[] = {
	{ TCP_CORK },
	{ TCP_INQ },
	{ TCP_KEEPCNT },
	{ TCP_KEEPIDLE },
	{ TCP_KEEPINTVL },
	{ TCP_NODELAY },
	{ TCP_NOTSENT_LOWAT, .feature = "mptcp_newer_options" },
};

static int get_ip_option(struct sock *sk, int name, int *value)
{
	return ksu_ip_options.get(sk, name, value);
}

/* This cannot use mptcp_getsockopt(), which writes the value to user memory. */
static int get_tcp_option(struct sock *sk, int name, int *value)
{
	const struct mptcp_sock *msk = mptcp_sk(sk);
	const int values[] = {
		[TCP_CORK]		= msk->cork,
		[TCP_INQ]		= msk->recvmsg_inq,
		[TCP_KEEPCNT]		= msk->keepalive_cnt,
		[TCP_KEEPIDLE]		= msk->keepalive_idle,
		[TCP_KEEPINTVL]		= msk->keepalive_intvl,
		[TCP_NODELAY]		= msk->nodelay,
		[TCP_NOTSENT_LOWAT]	= ksu_mptcp_notsent_lowat(msk),
	};

	*value = values[name];
	return 0;
}

static const struct ksu_option_set ip_options =
	KSU_OPTION_SET(SOL_IP, ip_option_types, get_ip_option);
static const struct ksu_option_set tcp_options =
	KSU_OPTION_SET(SOL_TCP, tcp_option_types, get_tcp_option);

struct sock *ksu_mptcp_subflow(const struct sock *sk)
{
	return READ_ONCE(mptcp_sk(sk)->first);
}

bool ksu_mptcp_check(struct ksu_save *s, struct sock *sk)
{
	char name[KSU_INET_NAME_LEN];
	int state = READ_ONCE(sk->sk_state);

	if (state == TCP_CLOSE) {
		ksu_refuse_as_passing(s);
		ksu_refuse(s, "an MPTCP socket that does not listen cannot be carried");
	} else if (state != TCP_LISTEN) {
		ksu_refuse(s, "an MPTCP connection cannot be carried (%s)",
			   ksu_inet_name(name, sk));
	} else if (!mptcp_is_enabled(sock_net(sk))) {
		ksu_refuse(s, "an MPTCP listener can be carried only if net.mptcp.enabled is 1");
	} else {
		return !ksu_sk_is_ipv6(sk) || ksu_need(s, "mptcp_ipv6");
	}
	return false;
}

bool ksu_mptcp_refuse_request(struct ksu_save *s, struct request_sock *req)
{
	const struct mptcp_subflow_request_sock *subflow = mptcp_subflow_rsk(req);

	if (!rsk_is_mptcp(req) || !(subflow->mp_capable || subflow->mp_join))
		return false;
	ksu_refuse_as_passing(s);
	ksu_refuse(s, "the handshake of an MPTCP connection on port %u cannot be carried",
		   inet_rsk(req)->ir_num);
	return true;
}

void ksu_mptcp_check_closed(struct ksu_save *s, struct sock *sk)
{
	const struct mptcp_subflow_context *subflow;
	char name[KSU_INET_NAME_LEN];

	lock_sock(sk);
	subflow = sk_is_mptcp(sk) ? mptcp_subflow_ctx(sk) : NULL;
	if (subflow && subflow->conn && sock_flag(subflow->conn, SOCK_DEAD) &&
	    sk->sk_state != TCP_CLOSE && tcp_sk(sk)->snd_una != tcp_sk(sk)->write_seq) {
		ksu_refuse_as_passing(s);
		ksu_refuse(s, "a closed MPTCP connection is still sending (%s)",
			   ksu_inet_name(name, sk));
	}
	release_sock(sk);
}

void ksu_mptcp_save(struct ksu_save *s, struct sock *sk, ksu_id_t subflow)
{
	struct ksu_mptcp_listener_rec rec;
	struct ksu_options options = {};

	ksu_options_save(s, &options, sk, &ip_options);
	ksu_options_save(s, &options, sk, &tcp_options);
	rec.socket = ksu_socket_save(s, sk, &options);
	ksu_emit(s, mptcp_listener, 0, subflow, &rec);
}

static const char *listener_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_tcp_rec *subflow = ksu_rec(obj->parent, tcp);
	const struct ksu_mptcp_listener_rec *rec = ksu_rec(obj, mptcp_listener);
	const struct ksu_socket_rec *own = ksu_socket_rec(image, rec->socket);

	if (subflow->state != TCP_LISTEN)
		return "its subflow does not listen";
	if (own->family != ksu_socket_rec(image, subflow->socket)->family ||
	    own->type != SOCK_STREAM || own->protocol != IPPROTO_MPTCP)
		return "it is not an MPTCP socket of its subflow's family";
	return NULL;
}

/* Creates the subflow, and gives the MPTCP socket the addresses and the algorithm of that. */
static struct sock *add_subflow(struct ksu_restore *r, struct sock *sk,
				const struct ksu_tcp_rec *rec)
{
	struct mptcp_sock *msk = mptcp_sk(sk);
	struct sock *subflow;
	int err;

	lock_sock(sk);
	subflow = __mptcp_nmpc_sk(msk);
	err = PTR_ERR_OR_ZERO(subflow) ?:
	      ksu_inet_restore(r, sk, ksu_inet_rec(&r->image, rec->inet));
	if (!err) {
		strscpy(msk->ca_name, rec->congestion, sizeof(msk->ca_name));
		/* This makes any later subflow take over the options, as after a setsockopt(). */
		mptcp_subflow_ctx(subflow)->setsockopt_seq = ++msk->setsockopt_seq;
	}
	release_sock(sk);
	return err ? ERR_PTR(err) : subflow;
}

/* The subflow comes first, because the size of its send buffer spreads to the MPTCP socket. */
struct socket *ksu_mptcp_create(struct ksu_restore *r, const struct ksu_object *obj,
				const struct ksu_option_set *const *sets)
{
	static const struct ksu_option_set *const own_sets[] = { &ip_options, &tcp_options, NULL };
	const struct ksu_tcp_rec *rec = ksu_rec(obj->parent, tcp);
	ksu_id_t id = ksu_rec(obj, mptcp_listener)->socket;
	struct socket *sock = ksu_socket_create_blank(r, id);
	struct sock *subflow;
	int err;

	if (IS_ERR(sock))
		return sock;
	subflow = add_subflow(r, sock->sk, rec);
	err = PTR_ERR_OR_ZERO(subflow) ?:
	      ksu_socket_restore(r, subflow, rec->socket, sets) ?:
	      ksu_socket_restore(r, sock->sk, id, own_sets);
	if (!err)
		return sock;
	sock_release(sock);
	return ERR_PTR(err);
}

static const struct ksu_kind listener_kind = {
	.validate = listener_validate,
};

ksu_register_kind(mptcp_listener, listener_kind);
