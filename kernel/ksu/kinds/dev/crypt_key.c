// SPDX-License-Identifier: GPL-2.0
/*
 * Carries the keys of dm-crypt that user space cannot read, with the whole system.
 *
 * The table of a LUKS2 volume only names a logon key, which cryptsetup has since destroyed.
 * User space loads that table again before the restore, and dm-crypt then gets the key from
 * here. No keyring ever holds it, and it serves no other cipher, since a weak one could be
 * made to reveal it. This file is built in even if dm-crypt is a module.
 */

#include <keys/user-type.h>
#include <linux/cred.h>
#include <linux/export.h>
#include <linux/key-type.h>
#include <linux/ksu_crypt.h>
#include <linux/mutex.h>
#include <linux/slab.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/schema/crypt.h>

#define LOGON	"logon:"

/* The key of @target. It is NULL for a key of the old kernel, which lasts until the restore. */
struct crypt_key {
	struct list_head node;
	const void *target;
	char *name;
	char *cipher;
	size_t len;
	u8 data[];
};

/* These are static because dm-crypt uses them at any time. */
static DEFINE_MUTEX(keys_lock);
static LIST_HEAD(keys);

static void add_crypt_key(const void *target, const char *name, const char *cipher, const u8 *data,
			  size_t len)
{
	const gfp_t gfp = GFP_KERNEL | __GFP_NOFAIL;
	struct crypt_key *key;

	if (!name || !str_has_prefix(name, LOGON))
		return;
	key = kmalloc(struct_size(key, data, len), gfp);
	key->target = target;
	key->name = kstrdup(name, gfp);
	key->cipher = kstrdup(cipher, gfp);
	key->len = len;
	memcpy(key->data, data, len);

	guard(mutex)(&keys_lock);
	list_add_tail(&key->node, &keys);
}

static struct crypt_key *find_crypt_key(const char *name, const char *cipher, bool is_old)
{
	struct crypt_key *key;

	lockdep_assert_held(&keys_lock);

	list_for_each_entry(key, &keys, node)
		if (!key->target == is_old && !strcmp(key->name, name) &&
		    !strcmp(key->cipher, cipher))
			return key;
	return NULL;
}

void ksu_crypt_forget_key(const void *target)
{
	struct crypt_key *key, *next;

	guard(mutex)(&keys_lock);
	list_for_each_entry_safe(key, next, &keys, node) {
		if (key->target != target)
			continue;
		list_del(&key->node);
		kfree(key->name);
		kfree(key->cipher);
		kfree_sensitive(key);
	}
}
EXPORT_SYMBOL_GPL(ksu_crypt_forget_key);

/* Records the new key of @target. Its @name is NULL if the table itself holds the key. */
void ksu_crypt_note_key(const void *target, const char *name, const char *cipher, const u8 *data,
			size_t len)
{
	ksu_crypt_forget_key(target);
	add_crypt_key(target, name, cipher, data, len);
}
EXPORT_SYMBOL_GPL(ksu_crypt_note_key);

/* Returns a key that nothing else refers to, or an ERR_PTR(), as request_key() does. */
struct key *ksu_crypt_kept_key(const char *name, const char *cipher)
{
	struct crypt_key *old;
	struct key *key;
	int err;

	guard(mutex)(&keys_lock);
	old = find_crypt_key(name, cipher, true);
	if (!old)
		return ERR_PTR(-ENOKEY);
	key = key_alloc(&key_type_logon, name + strlen(LOGON), GLOBAL_ROOT_UID, GLOBAL_ROOT_GID,
			current_cred(), 0, KEY_ALLOC_NOT_IN_QUOTA, NULL);
	if (IS_ERR(key))
		return key;
	err = key_instantiate_and_link(key, old->data, old->len, NULL, NULL);
	if (!err)
		return key;
	key_put(key);
	return ERR_PTR(err);
}
EXPORT_SYMBOL_GPL(ksu_crypt_kept_key);

static void crypt_key_save(struct ksu_save *s, const struct crypt_key *key)
{
	const struct crypt_key *first = find_crypt_key(key->name, key->cipher, false);
	struct ksu_crypt_key_rec rec = { .name = key->name, .cipher = key->cipher };

	/* The image of a dry run can be dumped. */
	if (!s->dry_run)
		rec.data = (struct ksu_bytes){ key->data, key->len };
	if (key == first)
		ksu_emit(s, crypt_key, 0, 0, &rec);
	else if (key->len != first->len || memcmp(key->data, first->data, key->len))
		ksu_refuse(s, "two encrypted devices have different keys that are both called %s",
			   key->name);
}

static void crypt_keys_save(struct ksu_save *s)
{
	struct crypt_key *key;

	if (!s->whole_system)
		return;
	guard(mutex)(&keys_lock);
	list_for_each_entry(key, &keys, node)
		if (key->target)
			crypt_key_save(s, key);
}

static int crypt_key_reserve(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_crypt_key_rec *rec = ksu_rec(obj, crypt_key);

	add_crypt_key(NULL, rec->name, rec->cipher, rec->data.data, rec->data.len);
	return 0;
}

static void crypt_keys_cleanup(struct ksu_restore *r)
{
	ksu_crypt_forget_key(NULL);
}

static const struct ksu_kind crypt_key_kind = {
	.stage		= KSU_STAGE_DEVICES,
	.save_all	= crypt_keys_save,
	.reserve	= crypt_key_reserve,
	.cleanup	= crypt_keys_cleanup,
};

ksu_register_kind(crypt_key, crypt_key_kind);
