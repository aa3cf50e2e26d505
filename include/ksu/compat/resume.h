/* SPDX-License-Identifier: GPL-2.0 */
/* What kernel/ksu/kinds/resume/ needs that differs between kernel series. */
#ifndef _KSU_COMPAT_RESUME_H
#define _KSU_COMPAT_RESUME_H

#include <linux/net.h>
#include <linux/seccomp.h>
#include <linux/uio.h>
#include <ksu/compat/core.h>

#if KSU_LINUX_6_12

#define ksu_passes_pidfd(sock) test_bit(SOCK_PASSPIDFD, &(sock)->flags)

#else /* 6.1 */

#define ksu_passes_pidfd(sock) ((void)(sock), false)

/* All futexes have this size. */
#define FLAGS_SIZE_32 0

/* Not every driver copes with ITER_UBUF. The vector lasts as long as the caller's block. */
#define import_ubuf(direction, buf, len, iter) \
	import_single_range(direction, buf, len, &(struct iovec){}, iter)

#endif /* 6.1 */

/* Asks the current task's filters about the system call in its registers. */
static inline bool ksu_seccomp_allows(void)
{
	return secure_computing() != -1;
}

#endif /* _KSU_COMPAT_RESUME_H */
