/* SPDX-License-Identifier: GPL-2.0 */
/* Namespaces and security labels, for the kinds whose objects have them. */
#ifndef _KSU_KINDS_SANDBOX_H
#define _KSU_KINDS_SANDBOX_H

#include <ksu/engine/kind.h>

struct user_namespace;

/* 0 for the initial namespace. */
ksu_id_t ksu_user_ns_save(struct ksu_save *s, struct user_namespace *ns);
/* The initial namespace for 0, or an ERR_PTR(). Take your own reference. */
struct user_namespace *ksu_user_ns_get(struct ksu_restore *r, ksu_id_t id);

/* The same, for a record that has no field for it: these use a child. */
void ksu_user_ns_save_for(struct ksu_save *s, struct user_namespace *ns, ksu_id_t id);
struct user_namespace *ksu_user_ns_of(struct ksu_restore *r, struct ksu_object *obj);

/* Gives the current task an nsproxy of its own, to be changed under task_lock(). */
int ksu_unshare_nsproxy(void);

/* These exist only with CONFIG_SECURITY_APPARMOR: test IS_ENABLED() first. */
void ksu_apparmor_save_cred(struct ksu_save *s, const struct cred *cred, ksu_id_t id);
void ksu_apparmor_save_file(struct ksu_save *s, struct file *file, ksu_id_t id);
/* Which bytes of &cred.security are AppArmor's. Returns how many. */
size_t ksu_apparmor_cred_blob(size_t *offset);

/* Only with CONFIG_AUDIT. Later logins get higher session ids than @session. */
void ksu_login_reserve(unsigned int session);

#endif /* _KSU_KINDS_SANDBOX_H */
