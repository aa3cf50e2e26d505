// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores a terminal's flip buffers, which contain the input that the
 * driver has received and the line discipline has not yet taken.
 */

#include <linux/slab.h>
#include <linux/tty_flip.h>
#include <ksu/compat/tty.h>
#include <ksu/kinds/tty.h>

#include "../tty.h"

/*
 * The terminal layer recycles every buffer of up to this size, and then assumes that
 * it has exactly this size. So no restored buffer may be smaller.
 */
#define MIN_BUFFER_SIZE 256

static_assert(KSU_INPUT_NORMAL == TTY_NORMAL && KSU_INPUT_BREAK == TTY_BREAK &&
	      KSU_INPUT_FRAME == TTY_FRAME && KSU_INPUT_PARITY == TTY_PARITY &&
	      KSU_INPUT_OVERRUN == TTY_OVERRUN);

/*
 * flush_to_ldisc() does nothing while the priority is raised. Taking the lock waits
 * for a run of it that has already begun.
 */
void ksu_tty_input_suspend(struct tty_struct *tty)
{
	tty_buffer_lock_exclusive(tty->port);
	atomic_inc(&tty->port->buf.priority);
	tty_buffer_unlock_exclusive(tty->port);
}

void ksu_tty_input_resume(struct tty_struct *tty)
{
	atomic_dec(&tty->port->buf.priority);
	tty_buffer_restart_work(tty->port);
	/* The caller may be about to free a pty, and with it the port that the work uses. */
	tty_buffer_flush_work(tty->port);
}

static void save_buffer(struct ksu_save *s, struct tty_buffer *buffer, ksu_id_t id)
{
	/* Pairs with the release of @commit by the driver, which keeps running in a dry run. */
	size_t len = smp_load_acquire(&buffer->commit) - buffer->read;
	struct ksu_tty_input_rec rec = {
		.data = { char_buf_ptr(buffer, buffer->read), len },
		.looked_ahead = max(buffer->lookahead, buffer->read) - buffer->read,
	};

	if (ksu_flip_has_flags(buffer))
		rec.flags = (struct ksu_bytes){ flag_buf_ptr(buffer, buffer->read), len };
	if (len)
		ksu_emit(s, tty_input, 0, id, &rec);
}

static void save_buffers(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct tty_port *port = live;

	/* Pairs with the release of @next when the driver adds a buffer. */
	for (struct tty_buffer *at = port->buf.head; at; at = smp_load_acquire(&at->next))
		save_buffer(s, at, id);
}

/*
 * Interrupts go on adding input, so an update reads the buffers in the seal. In a dry
 * run other processes still run and could flush the buffers, so it reads them under
 * the lock.
 */
void ksu_tty_input_save(struct ksu_save *s, struct tty_struct *tty, ksu_id_t id)
{
	if (!s->dry_run) {
		ksu_save_on_seal(s, save_buffers, tty->port, id);
		return;
	}
	tty_buffer_lock_exclusive(tty->port);
	save_buffers(s, tty->port, id);
	tty_buffer_unlock_exclusive(tty->port);
}

static const char *input_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_tty_input_rec *rec = ksu_rec(obj, tty_input);

	if (!rec->data.len || rec->looked_ahead > rec->data.len ||
	    (rec->flags.len && rec->flags.len != rec->data.len))
		return "its lengths disagree";
	return NULL;
}

/* A buffer's memory has two halves. The second contains either the flags or more data. */
static struct tty_buffer *make_buffer(const struct ksu_tty_input_rec *rec)
{
	size_t size = ALIGN(DIV_ROUND_UP(rec->data.len + rec->flags.len, 2), MIN_BUFFER_SIZE);
	struct tty_buffer *buffer = kzalloc(sizeof(*buffer) + 2 * size, GFP_KERNEL);

	if (!buffer)
		return NULL;
	buffer->size = size;
	buffer->used = rec->data.len;
	buffer->commit = rec->data.len;
	buffer->lookahead = rec->looked_ahead;
	ksu_flip_set_has_flags(buffer, rec->flags.len);
	memcpy(char_buf_ptr(buffer, 0), rec->data.data, rec->data.len);
	memcpy(flag_buf_ptr(buffer, 0), rec->flags.data, rec->flags.len);
	return buffer;
}

/*
 * Inserts the saved buffers at the head of the queue. That puts them before any new
 * input, and leaves the tail to the driver, so none of the driver's locks is required.
 */
int ksu_tty_input_restore(struct tty_struct *tty, const struct ksu_object *terminal)
{
	struct tty_bufhead *queue = &tty->port->buf;
	struct tty_buffer **link = &queue->head;
	struct ksu_object *obj;

	guard(mutex)(&queue->lock);
	ksu_for_each_child(obj, terminal, tty_input) {
		struct tty_buffer *buffer = make_buffer(obj->rec);

		if (!buffer)
			return -ENOMEM;
		atomic_add(buffer->size, &queue->mem_used);
		buffer->next = *link;
		*link = buffer;
		link = &buffer->next;
	}
	return 0;
}

static const struct ksu_kind input_kind = {
	.validate = input_validate,
};

ksu_register_kind(tty_input, input_kind);
