// SPDX-License-Identifier: GPL-2.0
/* Tells whether a file system has fscrypt keys. From keyring.c this needs fscrypt_keyring. */

#include <ksu/kinds/fscrypt.h>

/* A key that has been removed stays in the keyring for as long as a file uses it. */
bool ksu_has_fscrypt_keys(struct super_block *sb)
{
	/* This pairs with the store in allocate_filesystem_keyring(). */
	struct fscrypt_keyring *keyring = smp_load_acquire(&sb->s_master_keys);

	for (size_t i = 0; keyring && i < ARRAY_SIZE(keyring->key_hashtable); i++)
		if (!hlist_empty(&keyring->key_hashtable[i]))
			return true;
	return false;
}
