/* SPDX-License-Identifier: GPL-2.0 */
/* Declares what the tails offer the kinds that carry the boot's identity and the kernel log. */
#ifndef _KSU_KINDS_BOOT_H
#define _KSU_KINDS_BOOT_H

#include <linux/types.h>

struct file;
struct printk_record;
struct printk_ringbuffer;

/* drivers/char/ksu_tail_random.c */

/* Returns the UUID_SIZE bytes of the boot id. They are zeros until it is first read. */
u8 *ksu_boot_id(void);

/* kernel/ksu_tail_audit.c, which exists only with CONFIG_AUDIT */

unsigned int ksu_login_last_session(void);

/* kernel/printk/ksu_tail_printk.c */

/* Where /proc/kmsg and syslog() are in the log. The record kernel_log explains the fields. */
struct ksu_syslog {
	u64 next, cleared;
	size_t offset;
	bool has_time;
};

struct printk_ringbuffer *ksu_log_ring(void);
/* Works in any context. The fields agree with each other only if no reader runs. */
struct ksu_syslog ksu_syslog_get(void);
void ksu_syslog_set(const struct ksu_syslog *syslog);
/* Turns the text of @record into what syslog() returns for it, and returns its length. */
size_t ksu_syslog_format(struct printk_record *record, bool with_time);
/* Returns the sequence number that @file, an open /dev/kmsg, reads next. */
atomic64_t *ksu_kmsg_next(struct file *file);

#endif /* _KSU_KINDS_BOOT_H */
