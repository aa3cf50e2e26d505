/* SPDX-License-Identifier: GPL-2.0 */
/* Kernel Seamless Update: the hook that notes a write to the sysctls of a network namespace. */
#ifndef _LINUX_KSU_NET_NS_H
#define _LINUX_KSU_NET_NS_H

struct ctl_table_set;

#ifdef CONFIG_KSU
void ksu_note_sysctl_write(const struct ctl_table_set *set);
#else
#define ksu_note_sysctl_write(...)	do { } while (0)
#endif

#endif /* _LINUX_KSU_NET_NS_H */
