/* SPDX-License-Identifier: GPL-2.0 */
/* Namespaces and security labels, for the kinds whose objects have them. */
#ifndef _KSU_KINDS_SANDBOX_H
#define _KSU_KINDS_SANDBOX_H

#include <ksu/engine/kind.h>

struct uid_gid_map;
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

/*
 * Saves a user namespace that has nothing but these maps, and returns its id. It exists only
 * with CONFIG_USER_NS.
 */
ksu_id_t ksu_id_maps_save(struct ksu_save *s, const struct uid_gid_map *uids,
			  const struct uid_gid_map *gids);

/*
 * Makes the current task act as @uid and @gid, with the capabilities that it has. Returns what
 * to pass to revert_creds(), or NULL if there is no memory.
 */
const struct cred *ksu_act_as(u32 uid, u32 gid);

/*
 * Yields the namespace that @call creates, or an ERR_PTR(). It counts against the limit @type
 * of the user @creator, but may exceed that. This needs <ksu/kinds/without_limit.h>.
 */
#define ksu_create_ns_as(creator, type, call) ({			\
	const struct cred *__own = ksu_act_as(creator, 0);		\
	void *__ns = ERR_PTR(-ENOMEM);					\
									\
	if (__own) {							\
		__ns = ksu_without_ucount_limit(type, call);		\
		revert_creds(__own);					\
	}								\
	__ns;								\
})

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
