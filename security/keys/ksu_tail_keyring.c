// SPDX-License-Identifier: GPL-2.0
/*
 * Lets KSU read the links and the name of a keyring. This needs the static
 * keyring_ptr_to_key() and keyring_name_lock.
 */

#include <ksu/kinds/task_tails.h>

/* Returns the key behind an @object that assoc_array_iterate() has found in a keyring. */
struct key *ksu_keyring_ptr_to_key(const void *object)
{
	return keyring_ptr_to_key(object);
}

/* Returns the lock that guards &key.name_link and &user_namespace.keyring_name_list. */
rwlock_t *ksu_keyring_name_lock(void)
{
	return &keyring_name_lock;
}
