/* SPDX-License-Identifier: GPL-2.0 */
/* Declares what the files that carry network namespaces offer one another. */
#ifndef _KSU_NET_NET_NS_H
#define _KSU_NET_NET_NS_H

#include <ksu/kinds/net_ns.h>

/* Returns where it is noted that the sysctls of @net may no longer be as it got them. */
bool *ksu_net_own_sysctls(const struct net *net);
/* Returns whether the loader has opened the namespaces of the image, to set them up. */
bool ksu_loader_has_networks(const struct ksu_restore *r);
/* Saves where @net, whose record is @id, goes on giving out indexes. It takes the RTNL. */
void ksu_link_cursor_save(struct ksu_save *s, const struct net *net, ksu_id_t id);

/* Refuses @net if a link has a change in sysfs that user space does not carry. */
void ksu_link_files_check(struct ksu_save *s, const struct net *net);
/* Refuses the WireGuard links that have been moved to @net. It needs CONFIG_WIREGUARD. */
void ksu_wireguard_check(struct ksu_save *s, struct net *net);

#endif /* _KSU_NET_NET_NS_H */
