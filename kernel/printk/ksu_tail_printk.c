// SPDX-License-Identifier: GPL-2.0
/*
 * Gives kernel/ksu/kinds/boot/ the kernel log and the positions of its readers. From
 * printk.c this needs prb, struct devkmsg_user, record_print_text(), clear_seq and the
 * variables that syslog_lock protects.
 */

#include <ksu/kinds/boot.h>

#ifdef CONFIG_PRINTK

struct printk_ringbuffer *ksu_log_ring(void)
{
	return prb;
}

struct ksu_syslog ksu_syslog_get(void)
{
	return (struct ksu_syslog){
		.next = READ_ONCE(syslog_seq),
		.cleared = latched_seq_read_nolock(&clear_seq),
		.offset = READ_ONCE(syslog_partial),
		.has_time = READ_ONCE(syslog_time),
	};
}

void ksu_syslog_set(const struct ksu_syslog *syslog)
{
	mutex_lock(&syslog_lock);
	syslog_seq = syslog->next;
	latched_seq_write(&clear_seq, syslog->cleared);
	syslog_partial = syslog->offset;
	syslog_time = syslog->has_time;
	mutex_unlock(&syslog_lock);
}

size_t ksu_syslog_format(struct printk_record *record, bool with_time)
{
	return record_print_text(record, true, with_time);
}

atomic64_t *ksu_kmsg_next(struct file *file)
{
	return &((struct devkmsg_user *)file->private_data)->seq;
}

#endif
