// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the state of the standard line discipline. It works on the
 * private struct n_tty_data of n_tty.c throughout, and calls that file's static
 * functions.
 */

#include <ksu/kinds/tty.h>

static_assert(KSU_ECHO_ESCAPE == ECHO_OP_START);
static_assert(KSU_ECHO_BACK == ECHO_OP_MOVE_BACK_COL);
static_assert(KSU_ECHO_LINE_STARTS == ECHO_OP_SET_CANON_COL);
static_assert(KSU_ECHO_ERASE_TAB == ECHO_OP_ERASE_TAB);

struct ksu_n_tty_copy {
	u8 input[N_TTY_BUF_SIZE];
	u8 line_ends[N_TTY_BUF_SIZE / BITS_PER_BYTE];
	u8 echo[N_TTY_BUF_SIZE];
};

/*
 * Returns the offset of the ring index @mark within the @len bytes that start at
 * @tail. An index that the current mode does not use falls behind @tail, and then this
 * returns 0.
 */
static size_t ksu_ring_offset(size_t mark, size_t tail, size_t len)
{
	return mark - tail <= len ? mark - tail : 0;
}

static void ksu_n_tty_save_input(struct tty_struct *tty, struct ksu_n_tty_copy *copy,
				 struct ksu_n_tty_rec *rec)
{
	struct n_tty_data *ldata = tty->disc_data;
	size_t tail = ldata->read_tail, len = min_t(size_t, read_cnt(ldata), N_TTY_BUF_SIZE);

	lockdep_assert_held_write(&tty->termios_rwsem);

	for (size_t i = 0; i < len; i++) {
		copy->input[i] = read_buf(ldata, tail + i);
		if (test_bit(MASK(tail + i), ldata->read_flags))
			copy->line_ends[i / BITS_PER_BYTE] |= BIT(i % BITS_PER_BYTE);
	}
	rec->input = (struct ksu_bytes){ copy->input, len };
	rec->line_ends = (struct ksu_bytes){ copy->line_ends, BITS_TO_BYTES(len) };
	rec->lines = ksu_ring_offset(ldata->canon_head, tail, len);
	rec->readable = ksu_ring_offset(ldata->commit_head, tail, len);
	rec->quotes_next = ldata->lnext;
	rec->erasing = ldata->erasing;
	rec->looked_ahead = ldata->lookahead_count;
}

static void ksu_n_tty_save_echo(struct tty_struct *tty, struct ksu_n_tty_copy *copy,
				struct ksu_n_tty_rec *rec)
{
	struct n_tty_data *ldata = tty->disc_data;
	size_t tail = ldata->echo_tail, len = MASK(ldata->echo_head - tail);

	lockdep_assert_held_write(&tty->termios_rwsem);

	for (size_t i = 0; i < len; i++)
		copy->echo[i] = echo_buf(ldata, tail + i);
	rec->echo = (struct ksu_bytes){ copy->echo, len };
	rec->echo_due = ksu_ring_offset(ldata->echo_commit, tail, len);
	rec->echo_complete = ksu_ring_offset(ldata->echo_mark, tail, len);
	rec->column = ldata->column;
	rec->line_column = ldata->canon_column;
}

void ksu_n_tty_save(struct ksu_save *s, struct tty_struct *tty, ksu_id_t id)
{
	struct ksu_n_tty_copy *copy = kvzalloc(sizeof(*copy), GFP_KERNEL);
	struct ksu_n_tty_rec rec = {};

	lockdep_assert_held(&tty->ldisc_sem);

	if (!copy) {
		ksu_refuse_error(s, -ENOMEM, "copy the terminal's input");
		return;
	}
	scoped_guard(rwsem_write, &tty->termios_rwsem) {
		ksu_n_tty_save_input(tty, copy, &rec);
		ksu_n_tty_save_echo(tty, copy, &rec);
	}
	ksu_emit(s, n_tty, 0, id, &rec);
	/* The input may contain a password that is being typed. */
	kvfree_sensitive(copy, sizeof(*copy));
}

static const char *ksu_n_tty_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_n_tty_rec *rec = ksu_rec(obj, n_tty);

	if (rec->line_ends.len != BITS_TO_BYTES(rec->input.len) ||
	    max(rec->lines, rec->readable) > rec->input.len ||
	    max(rec->echo_due, rec->echo_complete) > rec->echo.len)
		return "its lengths disagree";
	return NULL;
}

static void ksu_n_tty_restore_input(struct tty_struct *tty, const struct ksu_n_tty_rec *rec)
{
	struct n_tty_data *ldata = tty->disc_data;
	const u8 *line_ends = rec->line_ends.data;

	lockdep_assert_held_write(&tty->termios_rwsem);

	reset_buffer_flags(ldata);
	memcpy(ldata->read_buf, rec->input.data, rec->input.len);
	for (size_t i = 0; i < rec->input.len; i++)
		if (line_ends[i / BITS_PER_BYTE] & BIT(i % BITS_PER_BYTE))
			set_bit(i, ldata->read_flags);
	ldata->read_head = rec->input.len;
	ldata->canon_head = rec->lines;
	ldata->commit_head = rec->readable;
	ldata->lnext = rec->quotes_next;
	ldata->erasing = rec->erasing;
	ldata->lookahead_count = rec->looked_ahead;
}

static void ksu_n_tty_restore_echo(struct tty_struct *tty, const struct ksu_n_tty_rec *rec)
{
	struct n_tty_data *ldata = tty->disc_data;

	lockdep_assert_held_write(&tty->termios_rwsem);

	memcpy(ldata->echo_buf, rec->echo.data, rec->echo.len);
	ldata->echo_tail = 0;
	ldata->echo_head = rec->echo.len;
	ldata->echo_commit = rec->echo_due;
	ldata->echo_mark = rec->echo_complete;
	ldata->column = rec->column;
	ldata->canon_column = rec->line_column;
}

void ksu_n_tty_restore(struct tty_struct *tty, const struct ksu_n_tty_rec *rec)
{
	lockdep_assert_held(&tty->ldisc_sem);

	guard(rwsem_write)(&tty->termios_rwsem);
	/* ksu_terminal_attach() may have set the termios without telling the line discipline. */
	n_tty_set_termios(tty, NULL);
	ksu_n_tty_restore_input(tty, rec);
	ksu_n_tty_restore_echo(tty, rec);
}

static const struct ksu_kind ksu_n_tty_kind = {
	.validate = ksu_n_tty_validate,
};

ksu_register_kind(n_tty, ksu_n_tty_kind);
