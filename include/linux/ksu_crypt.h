/* SPDX-License-Identifier: GPL-2.0 */
/* Kernel Seamless Update: the hooks in dm-crypt. */
#ifndef _LINUX_KSU_CRYPT_H
#define _LINUX_KSU_CRYPT_H

#include <linux/err.h>
#include <linux/types.h>

struct key;

#if defined(CONFIG_KSU) && defined(CONFIG_KEYS)
void ksu_crypt_note_key(const void *target, const char *name, const char *cipher, const u8 *data,
			size_t len);
void ksu_crypt_forget_key(const void *target);
struct key *ksu_crypt_kept_key(const char *name, const char *cipher);
#else
static inline void ksu_crypt_note_key(const void *target, const char *name, const char *cipher,
				      const u8 *data, size_t len) { }
static inline void ksu_crypt_forget_key(const void *target) { }
static inline struct key *ksu_crypt_kept_key(const char *name, const char *cipher)
{
	return ERR_PTR(-ENOKEY);
}
#endif

#endif /* _LINUX_KSU_CRYPT_H */
