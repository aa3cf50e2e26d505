// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores keyrings, which every login and service has, and the keys of
 * type "user" in them.
 *
 * The kernel also has keyrings for each user: the user, user session and persistent
 * keyrings. Nothing shows which process relies on those, so they are carried for all
 * users.
 */

#include <linux/assoc_array.h>
#include <linux/init_task.h>
#include <linux/sched/user.h>
#include <linux/user_namespace.h>
#include <keys/keyring-type.h>
#include <keys/user-type.h>
#include <ksu/engine/feature.h>
#include <ksu/kinds/sandbox.h>
#include <ksu/kinds/task_parts.h>
#include <ksu/kinds/task_tails.h>
#include <ksu/kinds/without_limit.h>
#include <ksu/schema/sandbox.h>

#include "../../../../security/keys/internal.h"

#define without_key_quotas(call)						\
	ksu_without_limit(key_quota_maxkeys, INT_MAX,				\
		ksu_without_limit(key_quota_maxbytes, INT_MAX,			\
			ksu_without_limit(key_quota_root_maxkeys, INT_MAX,	\
				ksu_without_limit(key_quota_root_maxbytes, INT_MAX, call))))

/* The keys in a keyring. They are listed under the keyring's lock, and saved outside it. */
struct key_links {
	struct key **keys;
	size_t nr;
};

static ksu_id_t save_key(struct ksu_save *s, struct key *key);

static void drop_key(struct ksu_save *s, void *key, ksu_id_t id)
{
	key_put(key);
}

static int note_link(const void *object, void *data)
{
	struct key_links *links = data;
	struct key *key = ksu_keyring_ptr_to_key(object);

	if (!test_bit(KEY_FLAG_INVALIDATED, &key->flags))
		links->keys[links->nr++] = key_get(key);
	return 0;
}

/* Saves the keys in the keyring @live and, unless @id is 0, the keyring's links to them. */
static void save_links(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct key_links links = {};
	struct ksu_key_link_rec rec;
	struct key *keyring = live;
	size_t i;

	down_read(&keyring->sem);
	links.keys = ksu_save_alloc(s, keyring->keys.nr_leaves_on_tree * sizeof(*links.keys));
	if (links.keys)
		assoc_array_iterate(&keyring->keys, note_link, &links);
	up_read(&keyring->sem);

	for (i = 0; i < links.nr; i++) {
		rec.target = save_key(s, links.keys[i]);
		if (id)
			ksu_emit(s, key_link, 0, id, &rec);
		key_put(links.keys[i]);
	}
}

/* Returns the KSU_KEY_* type of @key. */
static u32 saved_type(const struct key *key)
{
	if (key->type != &key_type_keyring)
		return KSU_KEY_USER;
	/* A user can name a keyring like a persistent one, but cannot exempt it from the quota. */
	if (!test_bit(KEY_FLAG_IN_QUOTA, &key->flags) &&
	    str_has_prefix(key->description, "_persistent."))
		return KSU_KEY_PERSISTENT_KEYRING;
	if (!test_bit(KEY_FLAG_UID_KEYRING, &key->flags))
		return KSU_KEY_KEYRING;
	return str_has_prefix(key->description, "_uid.") ? KSU_KEY_USER_KEYRING :
							   KSU_KEY_USER_SESSION_KEYRING;
}

/*
 * Returns the user namespace of @keyring, or NULL if that is neither saved nor the
 * initial one. A keyring has no pointer to its namespace, but is on the namespace's
 * list of names. So this follows the list until it comes to a list head that lies in
 * a known namespace.
 */
static struct user_namespace *find_user_ns(struct ksu_save *s, struct key *keyring)
{
	struct user_namespace *ns;
	struct list_head *pos;

	lockdep_assert_held(ksu_keyring_name_lock());

	list_for_each(pos, &keyring->name_link) {
		ns = container_of(pos, struct user_namespace, keyring_name_list);
		if (ns == &init_user_ns || ksu_save_find(s, user_ns, ns))
			return ns;
	}
	return NULL;
}

/* This runs last, because find_user_ns() must know all user namespaces that are saved. */
static void save_user_ns(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct user_namespace *ns = NULL;
	struct key *keyring = live;

	read_lock(ksu_keyring_name_lock());
	if (keyring->name_link.next)
		ns = find_user_ns(s, keyring);
	read_unlock(ksu_keyring_name_lock());

	if (ns)
		ksu_user_ns_save_for(s, ns, id);
	else if (saved_type(keyring) >= KSU_KEY_USER_KEYRING)
		ksu_refuse(s, "keyring %d is from a user namespace that is not kept",
			   keyring->serial);
}

static void emit_key(struct ksu_save *s, struct key *key, ksu_id_t id)
{
	struct ksu_key_rec rec = {
		.serial = key->serial,
		.type = saved_type(key),
		.description = key->description,
		.uid = from_kuid(&init_user_ns, key->uid),
		.gid = from_kgid(&init_user_ns, key->gid),
		.permissions = key->perm,
		.expiry = key->expiry == TIME64_MAX ? 0 : key->expiry,
		.revoked = test_bit(KEY_FLAG_REVOKED, &key->flags),
	};

	lockdep_assert_held_read(&key->sem);

	if (rec.type == KSU_KEY_PERSISTENT_KEYRING && !ksu_need(s, "persistent_keyrings"))
		return;
	if (key->type == &key_type_user && !rec.revoked) {
		const struct user_key_payload *payload = user_key_payload_locked(key);

		ksu_blob_append(s, &rec.payload, payload->data, payload->datalen);
	}
	ksu_emit(s, key, id, 0, &rec);
}

static ksu_id_t save_key(struct ksu_save *s, struct key *key)
{
	ksu_id_t id = 0;

	if (!key || !ksu_save_once(s, key, key, &id) ||
	    ksu_save_on_undo(s, drop_key, key_get(key), id))
		return id;

	down_read(&key->sem);
	if (key->type != &key_type_keyring && key->type != &key_type_user)
		ksu_refuse(s, "key %d, of type %s, cannot be carried (user %u, \"%.64s\")",
			   key->serial, key->type->name, from_kuid(&init_user_ns, key->uid),
			   key->description);
	else if (key->restrict_link || !key_is_positive(key))
		ksu_refuse(s, "key %d is restricted or incomplete, and cannot be carried",
			   key->serial);
	else
		emit_key(s, key, id);
	up_read(&key->sem);

	if (key->type == &key_type_keyring) {
		ksu_save_later(s, save_links, key, id);
		ksu_save_last(s, save_user_ns, key, id);
	}
	return id;
}

/* Saves the user, user session and persistent keyrings of all users in @ns. */
void ksu_user_keyrings_save(struct ksu_save *s, struct user_namespace *ns)
{
	struct key *keyrings = READ_ONCE(ns->user_keyring_register);

	if (keyrings)
		ksu_save_later(s, save_links, keyrings, 0);
	keyrings = IS_ENABLED(CONFIG_PERSISTENT_KEYRINGS) ? ksu_persistent_keyrings(ns) : NULL;
	if (keyrings)
		ksu_save_later(s, save_links, keyrings, 0);
}

static void save_all_keys(struct ksu_save *s)
{
	ksu_user_keyrings_save(s, &init_user_ns);
}

void ksu_keyrings_save(struct ksu_save *s, const struct cred *cred, ksu_id_t id)
{
	struct ksu_keyrings_rec rec = {
		.session = save_key(s, cred->session_keyring),
		.process = save_key(s, cred->process_keyring),
		.thread = save_key(s, cred->thread_keyring),
		.default_keyring = cred->jit_keyring,
	};

	if (cred->request_key_auth)
		ksu_refuse(s, "the authority to instantiate a key cannot be carried");
	ksu_emit(s, keyrings, 0, id, &rec);
}

static const char *validate_key(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_key_rec *rec = ksu_rec(obj, key);

	if (rec->type == KSU_KEY_PERSISTENT_KEYRING &&
	    !str_has_prefix(rec->description, "_persistent."))
		return "it is a persistent keyring, but is not named like one";
	return rec->serial < 3 || rec->uid == U32_MAX ? "its serial or owner is invalid" : NULL;
}

static struct key *find_user_keyring(bool session)
{
	struct key *key;
	int err = look_up_user_keyrings(session ? NULL : &key, session ? &key : NULL);

	return err ? ERR_PTR(err) : key;
}

static struct key *new_key(const struct ksu_key_rec *rec)
{
	/* A revoked key has no payload any more, but a key cannot be created without one. */
	struct ksu_blob payload = rec->revoked ? (struct ksu_blob){ "", 1 } : rec->payload;
	bool is_keyring = rec->type == KSU_KEY_KEYRING;
	struct key *key;
	int err;

	key = key_alloc(is_keyring ? &key_type_keyring : &key_type_user, rec->description,
			make_kuid(&init_user_ns, rec->uid), make_kgid(&init_user_ns, rec->gid),
			current_cred(), rec->permissions, KEY_ALLOC_QUOTA_OVERRUN, NULL);
	if (IS_ERR(key))
		return key;

	err = key_instantiate_and_link(key, is_keyring ? NULL : payload.data,
				       is_keyring ? 0 : payload.len, NULL, NULL);
	if (err) {
		key_put(key);
		return ERR_PTR(err);
	}
	return key;
}

static struct key *make_key(const struct ksu_key_rec *rec)
{
	switch (rec->type) {
	case KSU_KEY_USER_KEYRING:
	case KSU_KEY_USER_SESSION_KEYRING:
		return find_user_keyring(rec->type == KSU_KEY_USER_SESSION_KEYRING);
	case KSU_KEY_PERSISTENT_KEYRING:
		if (!IS_ENABLED(CONFIG_PERSISTENT_KEYRINGS))
			return ERR_PTR(-EOPNOTSUPP);
		return ksu_get_persistent_keyring(rec->description);
	default:
		return new_key(rec);
	}
}

/*
 * The kernel takes the user and the user namespace of a keyring from the credentials
 * of its creator, so this overrides them.
 */
static struct key *make_key_in(struct user_namespace *ns, const struct ksu_key_rec *rec)
{
	struct user_struct *user = alloc_uid(make_kuid(&init_user_ns, rec->uid));
	struct cred *cred = prepare_kernel_cred(&init_task);
	struct key *key = ERR_PTR(-ENOMEM);
	const struct cred *old;

	if (cred && user) {
		swap(cred->user, user);
		put_user_ns(cred->user_ns);
		cred->user_ns = get_user_ns(ns);
		old = override_creds(cred);
		key = without_key_quotas(make_key(rec));
		revert_creds(old);
	}
	free_uid(user);
	put_cred(cred);
	return key;
}

static int compare_serials(struct rb_node *a, const struct rb_node *b)
{
	return rb_entry(a, struct key, serial_node)->serial -
	       rb_entry(b, struct key, serial_node)->serial;
}

/*
 * Gives @key its old serial. Serials are drawn at random from 2^31 values, so the new
 * boot is unlikely to have taken it, and it is not reserved.
 */
static int set_serial(struct key *key, key_serial_t serial)
{
	bool taken;

	spin_lock(&key_serial_lock);
	rb_erase(&key->serial_node, &key_serial_tree);
	swap(key->serial, serial);
	taken = rb_find_add(&key->serial_node, &key_serial_tree, compare_serials);
	if (taken) {
		key->serial = serial;
		rb_find_add(&key->serial_node, &key_serial_tree, compare_serials);
	}
	spin_unlock(&key_serial_lock);
	return taken ? -EEXIST : 0;
}

static void *create_key(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_key_rec *rec = ksu_rec(obj, key);
	struct user_namespace *ns = ksu_user_ns_of(r, obj);
	struct key *key = IS_ERR(ns) ? ERR_CAST(ns) : make_key_in(ns, rec);
	int err;

	if (IS_ERR(key))
		return key;

	err = set_serial(key, rec->serial);
	if (err) {
		key_put(key);
		return ERR_PTR(err);
	}
	return key;
}

/* This waits for the commit, because nothing can be linked into a revoked or expired keyring. */
static void commit_key(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_key_rec *rec = ksu_rec(obj, key);
	struct key *key = obj->live;

	down_write(&key->sem);
	key->perm = rec->permissions;
	key_set_expiry(key, rec->expiry ?: TIME64_MAX);
	up_write(&key->sem);
	if (rec->revoked)
		key_revoke(key);
}

static void put_key(struct ksu_restore *r, struct ksu_object *obj)
{
	/* A key that was not committed would otherwise stay in its user's keyring for ever. */
	if (obj->live && !r->committed && ksu_rec(obj, key)->type < KSU_KEY_USER_KEYRING)
		key_invalidate(obj->live);
	key_put(obj->live);
}

static int link_key(struct ksu_restore *r, struct ksu_object *obj)
{
	struct key *key = ksu_restore_get(r, ksu_rec(obj, key_link)->target);

	return without_key_quotas(key_link(obj->parent->live, key));
}

static int get_keyring(struct ksu_restore *r, ksu_id_t id, struct key **keyring)
{
	struct key *key = ksu_restore_get(r, id);

	if (IS_ERR_OR_NULL(key))
		return PTR_ERR_OR_ZERO(key);
	if (key->type != &key_type_keyring)
		return -ENOTDIR;
	*keyring = key_get(key);
	return 0;
}

int ksu_keyrings_restore(struct ksu_restore *r, struct ksu_object *cred_obj, struct cred *cred)
{
	struct ksu_object *obj = ksu_first_child(cred_obj, keyrings);
	const struct ksu_keyrings_rec *rec;

	if (!obj)
		return 0;

	rec = ksu_rec(obj, keyrings);
	cred->jit_keyring = rec->default_keyring;
	return get_keyring(r, rec->session, &cred->session_keyring) ?:
	       get_keyring(r, rec->process, &cred->process_keyring) ?:
	       get_keyring(r, rec->thread, &cred->thread_keyring);
}

static const struct ksu_kind key_kind = {
	.stage		= KSU_STAGE_TASKS,
	.save_all	= save_all_keys,
	.validate	= validate_key,
	.create		= create_key,
	.commit		= commit_key,
	.put		= put_key,
	.is_common	= ksu_always_common,
};

static const struct ksu_kind key_link_kind = {
	.link = link_key,
};

ksu_register_kind(key, key_kind);
ksu_register_kind(key_link, key_link_kind);
