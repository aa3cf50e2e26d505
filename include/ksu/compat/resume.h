/* SPDX-License-Identifier: GPL-2.0 */
/* Hides how the system calls that kernel/ksu/kinds/resume/ resumes differ between kernels. */
#ifndef _KSU_COMPAT_RESUME_H
#define _KSU_COMPAT_RESUME_H

#include <linux/net.h>
#include <linux/seccomp.h>
#include <linux/uio.h>
#include <ksu/compat/core.h>

/* Returns whether @sock has SO_PASSPIDFD set, which older kernels lack. */
#ifdef CONFIG_KSU_HAS_SO_PASSPIDFD
#define ksu_passes_pidfd(sock) test_bit(SOCK_PASSPIDFD, &(sock)->flags)
#else
#define ksu_passes_pidfd(sock) ((void)(sock), false)
#endif

/* In older kernels all futexes have 32 bits, and no flag says so. */
#ifndef CONFIG_KSU_HAS_FUTEX_SIZE_FLAGS
#define FLAGS_SIZE_32 0
#endif

/*
 * In older kernels not every driver copes with ITER_UBUF, so this uses an iovec. That
 * is a compound literal, and lives until the end of the caller's enclosing block.
 */
#ifndef CONFIG_KSU_HAS_IMPORT_UBUF
#define import_ubuf(direction, buf, len, iter) \
	import_single_range(direction, buf, len, &(struct iovec){}, iter)
#endif

/* Returns whether the current task's seccomp filters allow the system call in its registers. */
static inline bool ksu_seccomp_allows(void)
{
	return secure_computing() != -1;
}

#endif /* _KSU_COMPAT_RESUME_H */
