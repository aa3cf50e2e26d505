/* SPDX-License-Identifier: GPL-2.0 */
/* The keys of encrypted disks. */
#if !defined(_KSU_SCHEMA_CRYPT_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_CRYPT_H

#include <ksu/image/schema.h>

/*
 * A key that dm-crypt has taken from a keyring. @name and @cipher are as in its table, and
 * the name begins with "logon:". A dump has no @data.
 */
KSU_RECORD(crypt_key, 560, none)
	KSU_STRING(1, name, 255)
	KSU_STRING(2, cipher, 255)
	KSU_BYTES(3, data, 512)
KSU_END

#endif /* _KSU_SCHEMA_CRYPT_H */
