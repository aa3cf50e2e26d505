/* SPDX-License-Identifier: GPL-2.0 */
/* Network namespaces, for the kinds whose objects are in one. */
#ifndef _KSU_KINDS_NET_NS_H
#define _KSU_KINDS_NET_NS_H

#include <ksu/engine/kind.h>

struct ctl_table_set;
struct net;

/* Saves @net and returns its id. That is 0 for the initial one, or without the whole system. */
ksu_id_t ksu_net_ns_save(struct ksu_save *s, struct net *net);
/* Returns whether @net is the initial namespace, or has been saved. It only uses the address. */
bool ksu_net_ns_is_saved(struct ksu_save *s, const struct net *net);
/*
 * Saves @net, and notes in a child of the record @id that its object is in there. It does
 * nothing for the initial namespace. Only the whole system is saved with any other.
 */
void ksu_net_ns_save_for(struct ksu_save *s, struct net *net, ksu_id_t id);
/* Returns the namespace that @obj is in, or an ERR_PTR(). The caller takes its own reference. */
struct net *ksu_net_ns_of(struct ksu_restore *r, const struct ksu_object *obj);
/* Moves the current task to the namespace of the task @obj. */
int ksu_net_ns_install(struct ksu_restore *r, const struct ksu_object *obj);

/* Blocks the update unless @net has nothing but a loopback device with its defaults. */
void ksu_net_ns_check(struct ksu_save *s, struct net *net);
/* Notes that user space has changed a file in sysfs of the loopback device of @net. */
void ksu_note_loopback_change(const struct net *net);
/* Returns the namespace whose sysctls @set has, or NULL if they are not the network's. */
struct net *ksu_net_of_sysctls(const struct ctl_table_set *set);

#endif /* _KSU_KINDS_NET_NS_H */
