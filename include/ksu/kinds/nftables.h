/* SPDX-License-Identifier: GPL-2.0 */
/* The order of the base chains of nftables. */
#ifndef _KSU_KINDS_NFTABLES_H
#define _KSU_KINDS_NFTABLES_H

#include <linux/types.h>

struct net;

/*
 * Returns the serial number of the base chain with these handles, or 0. This tail may be in a
 * module, so it must be reached through symbol_get().
 */
u64 ksu_nftables_serial(struct net *net, u64 table_handle, u64 chain_handle);

#endif /* _KSU_KINDS_NFTABLES_H */
