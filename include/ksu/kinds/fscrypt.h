/* SPDX-License-Identifier: GPL-2.0 */
/* What the tail of fs/crypto/keyring.c offers. */
#ifndef _KSU_KINDS_FSCRYPT_H
#define _KSU_KINDS_FSCRYPT_H

#include <linux/types.h>

struct super_block;

bool ksu_has_fscrypt_keys(struct super_block *sb);

#endif /* _KSU_KINDS_FSCRYPT_H */
