// SPDX-License-Identifier: GPL-2.0
/*
 * Lets KSU find and create persistent keyrings. This needs the static
 * key_get_or_create_persistent().
 */

#include <ksu/kinds/task_tails.h>

/* Returns the keyring that holds the persistent keyrings of @ns, or NULL. It takes no reference. */
struct key *ksu_persistent_keyrings(struct user_namespace *ns)
{
	guard(rwsem_read)(&ns->keyring_sem);
	return ns->persistent_keyring_register;
}

/*
 * Returns a reference to the persistent keyring of the current user in the current
 * user namespace, or an ERR_PTR(). It creates the keyring unless the new boot has one
 * already.
 */
struct key *ksu_get_persistent_keyring(const char *description)
{
	struct user_namespace *ns = current_user_ns();
	struct keyring_index_key index = {
		.type = &key_type_keyring,
		.description = description,
		.desc_len = strlen(description),
	};
	key_ref_t keyring;
	int err;

	key_set_index_key(&index);
	guard(rwsem_write)(&ns->keyring_sem);
	err = key_get_or_create_persistent(ns, current_user()->uid, &index, &keyring);
	return err < 0 ? ERR_PTR(err) : key_ref_to_ptr(keyring);
}
