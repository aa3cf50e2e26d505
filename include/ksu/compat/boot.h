/* SPDX-License-Identifier: GPL-2.0 */
/* Hides how the counter of uevents and the list of consoles differ between kernels. */
#ifndef _KSU_COMPAT_BOOT_H
#define _KSU_COMPAT_BOOT_H

#include <linux/console.h>
#include <linux/kobject.h>

/* In older kernels the counter is a plain number, under a mutex that is private. */
#ifdef CONFIG_KSU_HAS_ATOMIC_UEVENT_SEQNUM
#define ksu_uevent_seqnum() atomic64_read(&uevent_seqnum)
#define ksu_set_uevent_seqnum(value) atomic64_set(&uevent_seqnum, value)
#else
#define ksu_uevent_seqnum() READ_ONCE(uevent_seqnum)
#define ksu_set_uevent_seqnum(value) WRITE_ONCE(uevent_seqnum, value)
#endif

/* In older kernels console_lock() protects the list too, so the caller must take both. */
#ifndef CONFIG_KSU_HAS_CONSOLE_LIST_LOCK
static inline void console_list_lock(void)
{
}

static inline void console_list_unlock(void)
{
}
#endif

#endif /* _KSU_COMPAT_BOOT_H */
