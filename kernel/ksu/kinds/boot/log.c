// SPDX-License-Identifier: GPL-2.0
/*
 * Carries the kernel log with the whole system.
 *
 * Early in its boot, the new kernel fills its ring afresh: first with the old kernel's
 * messages, under their old sequence numbers, and then with its own. So there is one log,
 * in which a reader's position keeps its meaning. A reader that is too far behind learns
 * that from printk's own code, as after any overflow.
 */

#include <linux/sched/clock.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>
#include <ksu/compat/boot.h>
#include <ksu/compat/core.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/boot.h>
#include <ksu/schema/boot.h>

#include "../../../printk/printk_ringbuffer.h"
#include "../../../printk/internal.h"
#include "../../../printk/ksu_log.h"

/* A log may be far larger than the region, so only this many of its newest messages are saved. */
#define MAX_MESSAGES	8192
/* The room for messages that arrive while the memory for the earlier ones is allocated. */
#define SPARE_MESSAGES	64
/* This bit of &printk_info.caller_id says that the rest is the number of a CPU. */
#define CALLER_IS_CPU	0x80000000

struct message {
	struct printk_info info;
	char text[KSU_LOG_TEXT_MAX];
};

DEFINE_KSU_SAVE_SLOT(save_buffer, struct message, NULL, NULL);
DEFINE_KSU_RESTORE_SLOT(restore_buffer, struct message, NULL, NULL);

/* This is static because printk() reads it for as long as this kernel runs. */
u64 __ksu_log_time_offset __ro_after_init;

/* Reads the message @seq, or the next one if that is gone. Returns false if there is none. */
static bool read_message(u64 seq, struct message *message)
{
	struct printk_record record;

	prb_rec_init_rd(&record, &message->info, message->text, sizeof(message->text));
	if (!prb_read_valid(ksu_log_ring(), seq, &record))
		return false;
	message->info.text_len = min_t(size_t, message->info.text_len, sizeof(message->text));
	return true;
}

static bool has_message(u64 seq)
{
	struct printk_info info;

	return prb_read_valid_info(ksu_log_ring(), seq, &info, NULL) && info.seq == seq;
}

static void save_message(struct ksu_save *s, const struct message *message, ksu_id_t log)
{
	const struct printk_info *info = &message->info;
	struct ksu_log_message_rec rec = {
		.text = { message->text, info->text_len },
		.time = info->ts_nsec,
		.facility = info->facility,
		.level = info->level,
		.is_fragment = info->flags & LOG_CONT,
		.caller = info->caller_id & ~CALLER_IS_CPU,
		.in_interrupt = info->caller_id & CALLER_IS_CPU,
		.subsystem = info->dev_info.subsystem,
		.device = info->dev_info.device,
	};

	ksu_emit(s, log_message, 0, log, &rec);
}

/* The end of the log is read after its readers' positions, which move on during a dry run. */
static void emit_log(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct ksu_syslog syslog = ksu_syslog_get();
	struct ksu_kernel_log_rec rec = {
		.next = prb_next_seq(ksu_log_ring()),
		.cleared = syslog.cleared,
		.syslog_next = syslog.next,
		.syslog_offset = syslog.offset,
		.syslog_has_time = syslog.has_time,
	};
	ksu_id_t log = ksu_emit(s, kernel_log, 0, 0, &rec);
	u64 seq = rec.next;

	while (seq && rec.next - seq < MAX_MESSAGES && has_message(seq - 1))
		seq--;
	for (; seq < rec.next && read_message(seq, save_buffer(s)); seq++)
		save_message(s, save_buffer(s), log);
}

/* The log is read as late as possible, to include the messages of the pause. */
static void log_save(struct ksu_save *s)
{
	if (s->whole_system)
		ksu_save_on_seal(s, emit_log, NULL, 0);
}

static u64 count_messages(const struct ksu_object *log)
{
	const struct ksu_object *message;
	u64 count = 0;

	ksu_for_each_child(message, log, log_message)
		count++;
	return count;
}

static const char *log_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_kernel_log_rec *rec = ksu_rec(obj, kernel_log);

	if (rec->next > S64_MAX || rec->next < count_messages(obj))
		return "its sequence numbers are impossible";
	if (rec->cleared > rec->next || rec->syslog_next > rec->next)
		return "a position lies beyond its end";
	if (ksu_image_next(image, obj, KSU_TYPE_kernel_log))
		return "there is more than one kernel log";
	return NULL;
}

/*
 * Empties @ring, and makes @first its next sequence number.
 *
 * An empty ring has one spent descriptor, which is both its head and its tail. printk finds
 * a descriptor by its id or by its sequence number, and both must give the same index. So
 * the id of that descriptor is advanced by @first too. prb_reserve() adds one wrap to the
 * sequence number that it finds, so each slot gets the number that is one wrap too low.
 */
static void restart_ring(struct printk_ringbuffer *ring, u64 first)
{
	struct prb_desc_ring *descs = &ring->desc_ring;
	unsigned long tail = DESC_ID(DESC0_ID(descs->count_bits) + first);
	unsigned long count = _DESCS_COUNT(descs->count_bits);

	lockdep_assert_irqs_disabled();

	prb_init(ring, ring->text_data_ring.data, ring->text_data_ring.size_bits, descs->descs,
		 descs->count_bits, descs->infos);
	if (!first)
		return;

	atomic_long_set(&descs->descs[count - 1].state_var, 0);
	atomic_long_set(&descs->descs[tail % count].state_var, DESC_SV(tail, desc_reusable));
	descs->descs[tail % count].text_blk_lpos = (struct prb_data_blk_lpos)FAILED_BLK_LPOS;
	atomic_long_set(&descs->head_id, tail);
	atomic_long_set(&descs->tail_id, tail);
	for (u64 seq = first - count; seq != first; seq++)
		descs->infos[seq % count].seq = seq;
}

/* Even a message that does not fit uses up a sequence number, and so shows as a gap. */
static void add_message(const struct printk_info *info, const char *text)
{
	struct prb_reserved_entry entry;
	struct printk_record record;
	u64 seq;

	prb_rec_init_wr(&record, info->text_len + 1);
	if (!prb_reserve(&entry, ksu_log_ring(), &record))
		return;
	seq = record.info->seq;
	*record.info = *info;
	record.info->seq = seq;
	memcpy(record.text_buf, text, info->text_len);
	prb_final_commit(&entry);
}

static void restore_message(const struct ksu_log_message_rec *rec)
{
	struct printk_info info = {
		.ts_nsec = rec->time,
		.text_len = rec->text.len,
		.facility = rec->facility,
		.flags = LOG_NEWLINE | (rec->is_fragment ? LOG_CONT : 0),
		.level = rec->level,
		.caller_id = rec->caller | (rec->in_interrupt ? CALLER_IS_CPU : 0),
	};

	strscpy(info.dev_info.subsystem, rec->subsystem, sizeof(info.dev_info.subsystem));
	strscpy(info.dev_info.device, rec->device, sizeof(info.dev_info.device));
	add_message(&info, rec->text.data);
}

/*
 * Puts the messages of @log before those of this kernel, which wait in @own meanwhile.
 * Returns by how much the sequence numbers of the latter have grown.
 */
static u64 refill_ring(const struct ksu_object *log, struct message *own, size_t room)
{
	struct printk_ringbuffer *ring = ksu_log_ring();
	s64 uptime_offset = ktime_get_ns() - local_clock();
	u64 end = prb_next_seq(ring), last_time = 0;
	const struct ksu_object *message;
	size_t nr_own = 0;

	for (u64 seq = 0; nr_own < room && read_message(seq, &own[nr_own]); nr_own++)
		seq = own[nr_own].info.seq + 1;

	restart_ring(ring, ksu_rec(log, kernel_log)->next - count_messages(log));
	ksu_for_each_child(message, log, log_message) {
		restore_message(ksu_rec(message, log_message));
		last_time = ksu_rec(message, log_message)->time;
	}

	/* The log's clock drifts against the uptime, and must not go back if it was ahead. */
	__ksu_log_time_offset = max_t(s64, uptime_offset, last_time);
	for (size_t i = 0; i < nr_own; i++) {
		own[i].info.ts_nsec += __ksu_log_time_offset;
		add_message(&own[i].info, own[i].text);
	}
	return prb_next_seq(ring) - end;
}

/*
 * Only the boot CPU runs so far, so with interrupts off nothing else uses the ring. If the
 * image is discarded, the old messages stay in the log.
 */
static int log_reserve(struct ksu_restore *r, struct ksu_object *obj)
{
	struct printk_ringbuffer *ring = ksu_log_ring();
	size_t room = prb_next_seq(ring) - prb_first_valid_seq(ring) + SPARE_MESSAGES;
	struct message *own __free(kvfree) = kvcalloc(room, sizeof(*own), GFP_KERNEL);
	struct console *console;
	u64 shift;

	if (!own)
		return ksu_restore_fail(r, -ENOMEM, "there is not enough memory for the log");

	console_list_lock();
	console_lock();
	local_irq_disable();
	shift = refill_ring(obj, own, room);
	local_irq_enable();
	for_each_console(console)
		console->seq += shift;
	console_unlock();
	console_list_unlock();

	/* A console that is registered later starts here, and so does not print the old log. */
	ksu_syslog_set(&(struct ksu_syslog){ .next = shift });
	return 0;
}

/*
 * Returns whether the offset of syslog() lies within its message. This kernel may format
 * the message more briefly than the old one, and syslog() does not check the offset.
 */
static bool offset_fits(struct ksu_restore *r, const struct ksu_kernel_log_rec *rec)
{
	struct message *message = restore_buffer(r);
	struct printk_record record;

	prb_rec_init_rd(&record, &message->info, message->text, sizeof(message->text));
	return read_message(rec->syslog_next, message) && message->info.seq == rec->syslog_next &&
	       rec->syslog_offset < ksu_syslog_format(&record, rec->syslog_has_time);
}

static void log_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_kernel_log_rec *rec = ksu_rec(obj, kernel_log);
	struct ksu_syslog syslog = {
		.next = rec->syslog_next,
		.cleared = rec->cleared,
		.offset = offset_fits(r, rec) ? rec->syslog_offset : 0,
		.has_time = rec->syslog_has_time,
	};

	ksu_syslog_set(&syslog);
}

static const struct ksu_kind log_kind = {
	.stage		= KSU_STAGE_DEVICES,
	.save_all	= log_save,
	.validate	= log_validate,
	.reserve	= log_reserve,
	.commit		= log_commit,
};

ksu_register_kind(kernel_log, log_kind);
