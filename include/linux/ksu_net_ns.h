/* SPDX-License-Identifier: GPL-2.0 */
/* Kernel Seamless Update: the hooks that note how a network namespace has been set up. */
#ifndef _LINUX_KSU_NET_NS_H
#define _LINUX_KSU_NET_NS_H

struct ctl_table_set;
struct sock;

#ifdef CONFIG_KSU
void ksu_note_sysctl_write(const struct ctl_table_set *set);
void ksu_note_netlink_request(const struct sock *sk);
#else
#define ksu_note_sysctl_write(...)	do { } while (0)
#define ksu_note_netlink_request(...)	do { } while (0)
#endif

#endif /* _LINUX_KSU_NET_NS_H */
