/* SPDX-License-Identifier: GPL-2.0 */
/* Namespaces and security labels, for the kinds whose objects have them. */
#ifndef _KSU_KINDS_SANDBOX_H
#define _KSU_KINDS_SANDBOX_H

#include <ksu/engine/kind.h>

struct user_namespace;

/* Saves @ns and returns its id, or 0 for the initial user namespace. */
ksu_id_t ksu_user_ns_save(struct ksu_save *s, struct user_namespace *ns);
/*
 * Returns the user namespace @id, or the initial one for 0, or an ERR_PTR(). The
 * caller must take its own reference.
 */
struct user_namespace *ksu_user_ns_get(struct ksu_restore *r, ksu_id_t id);

/*
 * These do the same for a record that has no field for its user namespace. They use
 * an in_user_ns record, as a child of @id or @obj.
 */
void ksu_user_ns_save_for(struct ksu_save *s, struct user_namespace *ns, ksu_id_t id);
struct user_namespace *ksu_user_ns_of(struct ksu_restore *r, struct ksu_object *obj);

/* Gives the current task an nsproxy of its own, which it may then change under task_lock(). */
int ksu_unshare_nsproxy(void);

/* These exist only with CONFIG_SECURITY_APPARMOR, so the caller must test IS_ENABLED(). */
void ksu_apparmor_save_cred(struct ksu_save *s, const struct cred *cred, ksu_id_t id);
void ksu_apparmor_save_file(struct ksu_save *s, struct file *file, ksu_id_t id);
/* Returns the size of AppArmor's part of &cred.security, and stores its start in @offset. */
size_t ksu_apparmor_cred_blob(size_t *offset);

/* Makes later logins get higher session ids than @session. It exists only with CONFIG_AUDIT. */
void ksu_login_reserve(unsigned int session);

#endif /* _KSU_KINDS_SANDBOX_H */
