/* SPDX-License-Identifier: GPL-2.0 */
/* Describes the records that all sockets share, and those of TCP and UDP. */
#if !defined(_KSU_SCHEMA_NET_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_NET_H

#include <ksu/image/schema.h>

#ifndef KSU_SCHEMA_TABLES

/* A socket option that is an int, as setsockopt() takes it. */
struct ksu_option {
	__le16 level;
	__le16 name;
	__le32 value;
};

#define KSU_MAX_OPTIONS		64

/* The flags of SO_TIMESTAMPING, except the one that binds a socket to a hardware clock. */
#define KSU_TIMESTAMPING_FLAGS	0x37fff

/*
 * Says how a TCP socket is reached: through a file, through a listener's accept queue,
 * or not at all because its program has closed it.
 */
enum ksu_tcp_role {
	KSU_TCP_OPEN		= 0,
	KSU_TCP_UNACCEPTED	= 1,
	KSU_TCP_ORPHAN		= 2,
};

enum ksu_tcp_urgent {
	KSU_TCP_URGENT_NONE	= 0,
	KSU_TCP_URGENT_EXPECTED	= 1,
	KSU_TCP_URGENT_UNREAD	= 2,
	KSU_TCP_URGENT_READ	= 3,
};

/* The TCP extensions that a handshake can agree on. */
#define KSU_TCP_TIMESTAMPS	0x01
#define KSU_TCP_USEC_TIMESTAMPS	0x02
#define KSU_TCP_SACK		0x04
#define KSU_TCP_WINDOW_SCALING	0x08
#define KSU_TCP_ECN		0x10
#define KSU_TCP_FEATURES	0x1f

#endif /* KSU_SCHEMA_TABLES */

/* The state that every family has. Times are in nanoseconds, and 0 means no timeout. */
KSU_RECORD(socket, 320, none)
	KSU_ENUM(1, family, 63)
	KSU_ENUM(2, type, 10)
	KSU_ENUM(3, protocol, 65535)
	KSU_ENUM(4, state, 4)			/* SS_* */
	KSU_U32(5, uid)
	KSU_U32(6, gid)
	KSU_ENUM(7, mode, 07777)
	KSU_ENUM(8, error, 4095)
	KSU_ENUM(9, soft_error, 4095)
	KSU_BOOL(10, read_shut)
	KSU_BOOL(11, write_shut)
	KSU_ENUM(12, sndbuf, 0x7fffffff)
	KSU_ENUM(13, rcvbuf, 0x7fffffff)
	KSU_FLAGS(14, buffer_locks, 3)		/* as for SO_BUF_LOCK */
	KSU_ENUM(15, rcvlowat, 0x7fffffff)
	KSU_U64(16, send_timeout)
	KSU_U64(17, receive_timeout)
	KSU_BOOL(18, lingers)
	KSU_U64(19, linger_timeout)
	KSU_BOOL(20, reuse_address)
	KSU_U32(21, priority)
	KSU_BOOL(22, paced)
	KSU_U64(23, max_pacing_rate)
	KSU_U32(24, drops)
	KSU_BOOL(25, awaits_space)
	KSU_BOOL(26, stamps)			/* SIOCGSTAMP has been used */
	KSU_S64(27, stamp)
	KSU_BYTES(28, options, 8 * KSU_MAX_OPTIONS)	/* struct ksu_option[] */
	KSU_BLOB(29, filter)				/* struct sock_filter[] */
	KSU_U64(30, cookie)				/* 0 if not assigned yet */
	KSU_FLAGS(31, stamping, KSU_TIMESTAMPING_FLAGS)
	KSU_BOOL(32, new_stamping)			/* it was set as SO_TIMESTAMPING_NEW */
	KSU_U32(33, stamp_key)
KSU_END

/*
 * A message in the error queue, as in struct sock_extended_err. The oldest comes first.
 * Its child is a udp_datagram. The last three fields describe the packet that has failed.
 */
KSU_RECORD(socket_error, 595, socket)
	KSU_ENUM(1, error, 4095)
	KSU_ENUM(2, origin, 4)
	KSU_ENUM(3, type, 255)
	KSU_ENUM(4, code, 255)
	KSU_U32(5, info)
	KSU_U32(6, data)
	KSU_BOOL(7, ipv6)
	KSU_BYTES(8, destination, 16)
	KSU_ENUM(9, port, 65535)
	KSU_ENUM(10, flow_info, 0xfffffff)
KSU_END

/* Every SO_COOKIE that has been given out lies between @lowest and @highest. */
KSU_RECORD(cookie_counter, 333, none)
	KSU_U64(1, highest)
	KSU_S64(2, lowest)
KSU_END

/* A network namespace. What is set up in it belongs to the machine's state. */
KSU_RECORD(net_ns, 600, none)
	KSU_BOOL(1, loopback_up)
	KSU_OPT_REF(2, owner, user_ns)
	KSU_U32(3, creator)			/* The user whose limits it counts against. */
	KSU_BOOL(4, own_sysctls)		/* as KSU_NETWORK_OWN_SYSCTLS */
	KSU_U64(5, cookie)			/* SO_NETNS_COOKIE */
KSU_END

/* Says that its parent, such as a task or a socket, is not of the initial network namespace. */
KSU_RECORD(in_net_ns, 601, any)
	KSU_REF(1, ns, net_ns)
KSU_END

/* A network interface that a socket refers to. */
KSU_RECORD(interface, 321, none)
	KSU_STRING(1, name, 15)
	KSU_ENUM(2, deleted_index, 0x7fffffff)	/* if it is gone, and so has no name */
KSU_END

/*
 * The addresses and ports of an IP socket. An IPv4 address is stored as a mapped IPv6
 * address, and the wildcard address as no bytes.
 */
KSU_RECORD(inet, 322, none)
	KSU_ENUM(1, protocol, 255)
	KSU_BYTES(2, local, 16)
	KSU_BYTES(3, remote, 16)
	KSU_BYTES(4, source, 16)		/* if it is not the local address */
	KSU_ENUM(5, local_port, 65535)
	KSU_ENUM(6, remote_port, 65535)
	KSU_BOOL(7, bound)			/* it is bound to @local_port */
	KSU_BOOL(8, ownerless)			/* no descriptor leads to it */
	KSU_BOOL(9, address_chosen)		/* bind() has set the address */
	KSU_BOOL(10, port_chosen)
	KSU_BOOL(11, ipv6_only)
	KSU_U32(12, flow_info)
	KSU_OPT_REF(13, device, interface)
	KSU_OPT_REF(14, unicast_device, interface)
	KSU_OPT_REF(15, unicast6_device, interface)
	KSU_BYTES(16, sticky_source, 16)	/* this and the next are IPV6_PKTINFO */
	KSU_OPT_REF(17, sticky_device, interface)
KSU_END

KSU_RECORD(tcp, 323, none)
	KSU_REF(1, socket, socket)
	KSU_REF(2, inet, inet)
	KSU_ENUM(3, state, 11)			/* as in struct tcp_info */
	KSU_ENUM(4, role, KSU_TCP_ORPHAN)
	KSU_ENUM(5, backlog, 0x7fffffff)
	KSU_STRING(6, congestion, 15)
	KSU_BOOL(7, congestion_chosen)
	KSU_BOOL(8, port_shared)		/* connect() may reuse the port for other peers */
	KSU_ENUM(9, window_clamp, 0x7fffffff)
	KSU_BOOL(10, disconnected)		/* its peer was not kept, and counts as closed */
KSU_END

/*
 * The state of a TCP connection. The fields have the names of RFC 9293 where it has
 * one. A TCP timestamp is CLOCK_MONOTONIC plus @ts_offset. If a range of sequence
 * numbers is longer than the data of its queue, the rest is a SYN or a FIN.
 */
KSU_RECORD(tcp_stream, 324, tcp)
	KSU_FLAGS(1, features, KSU_TCP_FEATURES)
	KSU_U32(2, snd_una)
	KSU_U32(3, snd_nxt)
	KSU_U32(4, write_seq)
	KSU_BLOB(5, send_queue)			/* from @snd_una to @write_seq */
	KSU_U32(6, snd_up)
	KSU_U32(7, snd_wl1)
	KSU_ENUM(8, snd_wnd, 1 << 30)
	KSU_ENUM(9, max_snd_wnd, 1 << 30)
	KSU_ENUM(10, snd_wscale, 14)
	KSU_U32(11, read_seq)
	KSU_U32(12, rcv_nxt)
	KSU_BLOB(13, receive_queue)		/* from @read_seq to @rcv_nxt */
	KSU_BOOL(14, fin_received)
	KSU_ENUM(15, urgent, KSU_TCP_URGENT_READ)
	KSU_ENUM(16, urgent_byte, 255)
	KSU_U32(17, rcv_up)
	KSU_U32(18, rcv_wnd_seq)		/* where the advertised window starts */
	KSU_ENUM(19, rcv_wnd, 0x7fffffff)
	KSU_ENUM(20, rcv_wscale, 14)
	KSU_ENUM(21, rcv_ssthresh, 0x7fffffff)
	KSU_ENUM(22, rcv_space, 0x7fffffff)
	KSU_ENUM(23, rcv_payload_ratio, 255)	/* window per 256 bytes of buffer */
	KSU_ENUM(24, rcv_mss, 65535)
	KSU_ENUM(25, advertised_mss, 65535)
	KSU_ENUM(26, peer_mss, 65535)
	KSU_ENUM(27, path_mtu, 0x7fffffff)
	KSU_U32(28, ts_offset)
	KSU_U32(29, ts_recent)
	KSU_U32(30, ts_recent_seconds)
	KSU_U32(31, syn_ts)			/* time of the first SYN, less @ts_offset */
	KSU_ENUM(32, syn_retries, 255)
	KSU_U32(33, srtt_eighths)		/* this and the next three are in microseconds */
	KSU_U32(34, mdev_quarters)
	KSU_U32(35, rttvar_quarters)
	KSU_U32(36, min_rtt)
	KSU_ENUM(37, ssthresh, 0x7fffffff)	/* in segments */
	KSU_U32(38, reordering)
	KSU_BOOL(39, owes_ece)
	KSU_BOOL(40, owes_cwr)
	KSU_BOOL(41, delays_acks)
	KSU_U32(42, idle_ms)
	KSU_U64(43, bytes_acked)
	KSU_U64(44, bytes_received)
	KSU_U64(45, bytes_sent)
	KSU_U32(46, retransmits)
KSU_END

/* Data that has arrived out of order. These records are in ascending order of @seq. */
KSU_RECORD(tcp_segment, 325, tcp_stream)
	KSU_U32(1, seq)
	KSU_BLOB(2, data)
	KSU_BOOL(3, fin)
KSU_END

/* An entry of a listener's accept queue. The oldest comes first. */
KSU_RECORD(tcp_unaccepted, 326, tcp)
	KSU_REF(1, connection, tcp)
KSU_END

/*
 * A request sock: a handshake in which the listener has sent its SYN-ACK. If it is
 * @acked, the client's ACK has come too, but TCP_DEFER_ACCEPT or a full accept queue
 * has kept it from becoming a connection.
 */
KSU_RECORD(tcp_request, 327, tcp)
	KSU_REF(1, inet, inet)
	KSU_FLAGS(2, features, KSU_TCP_FEATURES)
	KSU_U32(3, iss)
	KSU_U32(4, irs)
	KSU_ENUM(5, snd_wscale, 14)
	KSU_ENUM(6, rcv_wscale, 14)
	KSU_ENUM(7, rcv_wnd, 0x7fffffff)
	KSU_ENUM(8, window_clamp, 0x7fffffff)
	KSU_ENUM(9, peer_mss, 65535)
	KSU_U32(10, ts_offset)
	KSU_U32(11, ts_recent)
	KSU_U32(12, mark)
	KSU_ENUM(13, tos, 255)
	KSU_BOOL(14, acked)
KSU_END

KSU_RECORD(tcp_time_wait, 328, none)
	KSU_REF(1, inet, inet)
	KSU_BOOL(2, ipv6)
	KSU_BOOL(3, awaits_fin)			/* it is in FIN_WAIT2 */
	KSU_ENUM(4, remaining_ms, 3600000)
	KSU_U32(5, snd_nxt)
	KSU_U32(6, rcv_nxt)
	KSU_ENUM(7, rcv_wnd, 0x7fffffff)
	KSU_ENUM(8, rcv_wscale, 14)
	KSU_FLAGS(9, features, KSU_TCP_USEC_TIMESTAMPS)
	KSU_U32(10, ts_offset)
	KSU_U32(11, ts_recent)
	KSU_U32(12, ts_recent_seconds)
	KSU_U32(13, mark)
	KSU_BOOL(14, reuse_address)
	KSU_BOOL(15, reuse_port)
	KSU_BOOL(16, port_shared)
	KSU_BOOL(17, transparent)
KSU_END

KSU_RECORD(udp, 329, none)
	KSU_REF(1, socket, socket)
	KSU_REF(2, inet, inet)
	KSU_BOOL(3, connected)
	KSU_OPT_REF(4, multicast_device, interface)
	KSU_OPT_REF(5, multicast6_device, interface)
	KSU_U32(6, multicast_source)
KSU_END

/* A queued datagram of a udp, raw or socket_error record. These are in the order of the queue. */
KSU_RECORD(udp_datagram, 330, any)
	KSU_BLOB(1, data)
	KSU_BYTES(2, source, 16)
	KSU_BYTES(3, destination, 16)
	KSU_ENUM(4, source_port, 65535)
	KSU_ENUM(5, destination_port, 65535)
	KSU_ENUM(6, hop_limit, 255)
	KSU_ENUM(7, traffic_class, 255)
	KSU_ENUM(8, flow_label, 0xfffff)
	KSU_ENUM(9, ifindex, 0x7fffffff)
	KSU_U32(10, reply_address)		/* ipi_spec_dst */
	KSU_S64(11, stamp)
	KSU_U32(12, mark)
	KSU_U32(13, drops)
	KSU_ENUM(14, segment_size, 65535)	/* for UDP_GRO */
	KSU_ENUM(15, fragment_size, 65535)	/* for IP_RECVFRAGSIZE */
KSU_END

/* A multicast group that a UDP, raw or ping socket has joined. */
KSU_RECORD(udp_membership, 331, any)
	KSU_BYTES(1, group, 16)
	KSU_REF(2, device, interface)
KSU_END

/*
 * Says that the parent listener has recently answered with SYN cookies. The secrets
 * are SipHash keys.
 */
KSU_RECORD(tcp_cookies, 332, tcp)
	KSU_U64(1, clock_ms)			/* the clock whose minutes go into a cookie */
	KSU_BYTES(2, ipv4_secrets, 32)
	KSU_BYTES(3, ipv6_secrets, 32)
	KSU_BYTES(4, timestamp_secret, 16)
KSU_END

#endif /* _KSU_SCHEMA_NET_H */
