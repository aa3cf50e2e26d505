/* SPDX-License-Identifier: GPL-2.0 */
/* Describes the records of raw, ping and packet sockets, and of the files of /dev/net/tun. */
#if !defined(_KSU_SCHEMA_RAW_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_RAW_H

#include <ksu/image/schema.h>

/*
 * A raw socket or, if its type is SOCK_DGRAM, a ping socket. Its queue and its groups
 * are records of the same types as those of UDP.
 */
KSU_RECORD(raw, 590, none)
	KSU_REF(1, socket, socket)
	KSU_REF(2, inet, inet)
	KSU_BOOL(3, connected)
	KSU_BOOL(4, receives)			/* false after a disconnect, or without an ident */
	KSU_OPT_REF(5, multicast_device, interface)
	KSU_OPT_REF(6, multicast6_device, interface)
	KSU_U32(7, multicast_source)
	KSU_BOOL(8, header_included)
	KSU_BOOL(9, keeps_fragments)		/* IP_NODEFRAG */
	KSU_BYTES(10, icmp_filter, 32)		/* struct icmp_filter or struct icmp6_filter */
	KSU_BOOL(11, checksums)			/* IPV6_CHECKSUM */
	KSU_ENUM(12, checksum_offset, 0x7fffffff)
KSU_END

/* A packet socket. With neither @device nor @device_gone, it listens on all interfaces. */
KSU_RECORD(packet, 591, none)
	KSU_REF(1, socket, socket)
	KSU_ENUM(2, protocol, 65535)
	KSU_OPT_REF(3, device, interface)
	KSU_BOOL(4, device_gone)
	KSU_OPT_REF(5, option_device, interface)	/* SO_BINDTODEVICE */
	KSU_U32(6, received)				/* since the last PACKET_STATISTICS */
	KSU_U32(7, dropped)
KSU_END

/* A queued frame, with its sockaddr_ll and its tpacket_auxdata. The oldest comes first. */
KSU_RECORD(packet_frame, 592, packet)
	KSU_BLOB(1, data)
	KSU_ENUM(2, protocol, 65535)
	KSU_ENUM(3, ifindex, 0x7fffffff)
	KSU_ENUM(4, hardware_type, 65535)
	KSU_ENUM(5, packet_type, 7)
	KSU_BYTES(6, address, 32)
	KSU_U32(7, full_length)
	KSU_ENUM(8, network_offset, 65535)
	KSU_BOOL(9, checksum_pending)
	KSU_BOOL(10, checksum_valid)
	KSU_ENUM(11, tcp_segment_size, 65535)
	KSU_ENUM(12, vlan_protocol, 65535)		/* 0 if there is no tag */
	KSU_ENUM(13, vlan_tag, 65535)
	KSU_S64(14, stamp)
	KSU_U32(15, mark)
	KSU_U32(16, drops)
KSU_END

/* A PACKET_ADD_MEMBERSHIP that has been made @count times. */
KSU_RECORD(packet_membership, 593, packet)
	KSU_REF(1, device, interface)
	KSU_ENUM(2, type, 65535)
	KSU_BYTES(3, address, 32)
	KSU_ENUM(4, count, 65535)
KSU_END

/* An open /dev/net/tun. Its link exists before the restore, and is persistent until the commit. */
KSU_RECORD(tun_file, 594, none)
	KSU_REF(1, path, path)
	KSU_STRING(2, link, 15)			/* empty if the file is not attached */
	KSU_U32(3, wanted_ifindex)		/* TUNSETIFINDEX */
	KSU_FLAGS(4, link_flags, 0x7933)	/* as for TUNGETIFF, with IFF_PERSIST */
	KSU_FLAGS(5, queue_flags, 0x0430)	/* IFF_NAPI, IFF_NAPI_FRAGS, IFF_DETACH_QUEUE */
	KSU_ENUM(6, queue, 255)
	KSU_BOOL(7, no_carrier)
	KSU_ENUM(8, header_size, 0x7fffffff)
	KSU_BOOL(9, little_endian)
	KSU_BOOL(10, big_endian)
	KSU_FLAGS(11, offloads, 0x6f)		/* as for TUNSETOFFLOAD */
	KSU_FLAGS(12, wanted_offloads, 0x6f)	/* the same, after the changes of ethtool */
	KSU_ENUM(13, sndbuf, 0x7fffffff)
	KSU_ENUM(14, link_sndbuf, 0x7fffffff)
	KSU_BYTES(15, exact_addresses, 48)	/* TUNSETTXFILTER */
	KSU_U64(16, hashed_addresses)
	KSU_BLOB(17, filter)			/* struct sock_filter[] */
	KSU_BOOL(18, link_has_filter)
	KSU_U64(19, filter_address)		/* this and the next are for TUNGETFILTER */
	KSU_ENUM(20, filter_length, 65535)
	KSU_OPT_REF(21, file_ns, net_ns)	/* where it was opened */
	KSU_OPT_REF(22, link_ns, net_ns)
KSU_END

#endif /* _KSU_SCHEMA_RAW_H */
