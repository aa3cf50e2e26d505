/* SPDX-License-Identifier: GPL-2.0 */
/* Hides how MPTCP sockets differ between kernels. It needs net/mptcp/protocol.h. */
#ifndef _KSU_COMPAT_MPTCP_H
#define _KSU_COMPAT_MPTCP_H

/* Newer kernels create the first subflow on demand, and older ones with the socket. */
#ifndef CONFIG_KSU_HAS_MPTCP_NMPC_SK
#define __mptcp_nmpc_sk(msk)		((msk)->first)
#endif

#ifdef CONFIG_KSU_HAS_MPTCP_NOTSENT_LOWAT
#define ksu_mptcp_notsent_lowat(msk)	READ_ONCE((msk)->notsent_lowat)
#else
#define ksu_mptcp_notsent_lowat(msk)	((void)(msk), 0)
#endif

#endif /* _KSU_COMPAT_MPTCP_H */
