/* SPDX-License-Identifier: GPL-2.0 */
/* Declares what the kind of the packet log's groups and its tail offer. */
#ifndef _KSU_KINDS_NFLOG_H
#define _KSU_KINDS_NFLOG_H

#include <ksu/engine/kind.h>
#include <ksu/schema/netlink_client.h>

struct net;

/*
 * Saves the groups that the socket with the record @socket is bound to, and queues the packets
 * that they have held back. It exists only with CONFIG_NETFILTER_NETLINK_LOG.
 */
void ksu_nflog_save(struct ksu_save *s, struct net *net, u32 portid, ksu_id_t socket);

/* The tail of nfnetlink_log.c may be in a module, so it must be reached through symbol_get(). */

/* @rec is NULL for a group that reports the ids of another user namespace. */
typedef void (*ksu_nflog_visitor_t)(const struct ksu_nflog_group_rec *rec, void *data);

/* Calls @visit, which must not sleep, for each group of the port. */
void ksu_nflog_for_each(struct net *net, u32 portid, bool flush, ksu_nflog_visitor_t visit,
			void *data);
int ksu_nflog_bind(struct net *net, u32 portid, const struct ksu_nflog_group_rec *rec);

#endif /* _KSU_KINDS_NFLOG_H */
