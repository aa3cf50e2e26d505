/* SPDX-License-Identifier: GPL-2.0 */
/* Hides how packet sockets differ between kernels. Only the tail of af_packet.c includes this. */
#ifndef _KSU_COMPAT_PACKET_H
#define _KSU_COMPAT_PACKET_H

#include <linux/if_packet.h>

/* Older kernels have a flag for the virtio header, which has only one size there. */
#ifdef PACKET_VNET_HDR_SZ
#define ksu_packet_has_vnet_header(po)	(!!READ_ONCE((po)->vnet_hdr_sz))
#else
#define ksu_packet_has_vnet_header(po)	packet_sock_flag(po, PACKET_SOCK_HAS_VNET_HDR)
#endif

/* Older kernels choose a function for sending instead of setting a flag. */
#ifdef CONFIG_KSU_HAS_PACKET_QDISC_FLAG
#define ksu_packet_bypasses_qdisc(po)	packet_sock_flag(po, PACKET_SOCK_QDISC_BYPASS)
#else
#define ksu_packet_bypasses_qdisc	packet_use_direct_xmit
#endif

#endif /* _KSU_COMPAT_PACKET_H */
