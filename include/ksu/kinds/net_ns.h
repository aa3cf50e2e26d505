/* SPDX-License-Identifier: GPL-2.0 */
/* Network namespaces, for the kinds whose objects are in one. */
#ifndef _KSU_KINDS_NET_NS_H
#define _KSU_KINDS_NET_NS_H

#include <ksu/engine/kind.h>

struct ctl_table_set;
struct dentry;
struct ksu_network;
struct net;
struct nsproxy;

/* Saves @net and returns its id. That is 0 for the initial one, or without the whole system. */
ksu_id_t ksu_net_ns_save(struct ksu_save *s, struct net *net);
/* Returns whether @net is the initial namespace, or has been saved. It only uses the address. */
bool ksu_net_ns_is_saved(struct ksu_save *s, const struct net *net);
/*
 * Saves @net, and notes in a child of the record @id that its object is in there. It does
 * nothing for the initial namespace. Only the whole system is saved with any other.
 */
void ksu_net_ns_save_for(struct ksu_save *s, struct net *net, ksu_id_t id);
/* Returns the namespace with that @id, or an ERR_PTR(). The caller takes its own reference. */
struct net *ksu_net_ns_get(struct ksu_restore *r, ksu_id_t id);
/* The same, for the namespace that @obj is in. */
struct net *ksu_net_ns_of(struct ksu_restore *r, const struct ksu_object *obj);
/* Moves the current task to the namespace of the task @obj. */
int ksu_net_ns_install(struct ksu_restore *r, const struct ksu_object *obj);
/* Moves it to @net for a moment. Returns what ksu_net_ns_leave() takes, or an ERR_PTR(). */
struct nsproxy *ksu_net_ns_enter(struct net *net);
void ksu_net_ns_leave(struct nsproxy *own);

/* Makes all namespaces of the image, so that the loader can set them up. */
int ksu_net_ns_create_all(struct ksu_restore *r);
/* This is KSU_STATE_NETWORKS. @r is NULL unless an image waits. */
long ksu_networks_to_user(struct ksu_restore *r, struct ksu_network __user *to, size_t size);

/* Notes a change to a file of a link in sysfs. @net is not the initial namespace. */
void ksu_note_link_file(struct net *net, struct dentry *dentry, bool only_written);
/* Makes later namespaces get higher cookies than @cookie. */
void ksu_net_cookie_reserve(u64 cookie);
/* Returns the namespace whose sysctls @set has, or NULL if they are not the network's. */
struct net *ksu_net_of_sysctls(const struct ctl_table_set *set);

#endif /* _KSU_KINDS_NET_NS_H */
