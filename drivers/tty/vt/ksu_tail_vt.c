// SPDX-License-Identifier: GPL-2.0
/*
 * The parts of a virtual console that drivers/tty/ksu/vt.c cannot reach. They need
 * the states of the escape sequence parser in vt.c, its static functions for the
 * cursor and the screen buffers, its blanking settings, and console_work.
 */

#include "ksu_vt.h"

#define KSU_PALETTE_DIGITS 7

static const u8 ksu_parser_states[] = {
	[KSU_VT_PLAIN]			= ESnormal,
	[KSU_VT_ESC]			= ESesc,
	[KSU_VT_CSI]			= ESsquare,
	[KSU_VT_CSI_PARAMETERS]		= ESgetpars,
	[KSU_VT_CSI_FUNCTION_KEY]	= ESfunckey,
	[KSU_VT_CSI_IGNORED]		= EScsiignore,
	[KSU_VT_HASH]			= EShash,
	[KSU_VT_SET_G0]			= ESsetG0,
	[KSU_VT_SET_G1]			= ESsetG1,
	[KSU_VT_PERCENT]		= ESpercent,
	[KSU_VT_OSC]			= ESnonstd,
	[KSU_VT_OSC_PALETTE]		= ESpalette,
	[KSU_VT_OSC_STRING]		= ESosc,
	[KSU_VT_APC_STRING]		= ESapc,
	[KSU_VT_PM_STRING]		= ESpm,
	[KSU_VT_DCS_STRING]		= ESdcs,
};

/* The record of a sequence stores these numbers as they are. */
static_assert(EPdec == 1 && EPeq == 2 && EPgt == 3 && EPlt == 4 && NPAR == 16);

bool ksu_is_vt(const struct tty_struct *tty)
{
	return tty->driver == console_driver;
}

void ksu_vt_finish_switch(void)
{
	flush_work(&console_work);
}

void ksu_vc_hide_cursor(struct vc_data *vc)
{
	WARN_CONSOLE_UNLOCKED();

	hide_cursor(vc);
}

void ksu_sequence_save(struct ksu_save *s, struct vc_data *vc, ksu_id_t vt)
{
	const u8 *state = memchr(ksu_parser_states, vc->vc_state, sizeof(ksu_parser_states));
	struct ksu_vt_sequence_rec rec = { .state = state ? state - ksu_parser_states : 0 };

	WARN_CONSOLE_UNLOCKED();

	if (!state)
		ksu_refuse(s, "tty%d is in the middle of an unknown escape sequence",
			   vc->vc_num + 1);

	if (vc->vc_state == ESgetpars || vc->vc_state == ESpalette) {
		rec.marker = vc->vc_priv;
		rec.count = vc->vc_npar;
		rec.parameters = KSU_BYTES_OF(vc->vc_par);
	} else if (vc->vc_utf_count) {
		rec.count = vc->vc_npar;
		rec.utf8_missing = vc->vc_utf_count;
		rec.utf8_bits = vc->vc_utf_char;
	}
	ksu_emit(s, vt_sequence, 0, vt, &rec);
}

/* The parser uses these values as array indexes, and does not check them. */
static const char *ksu_sequence_validate(const struct ksu_image *image,
					 const struct ksu_object *obj)
{
	const struct ksu_vt_sequence_rec *rec = ksu_rec(obj, vt_sequence);
	const struct ksu_vt_rec *vt = ksu_rec(obj->parent, vt);
	const u32 *parameters = rec->parameters.data;

	if (rec->parameters.len % sizeof(*parameters))
		return "a parameter is cut short";
	if (rec->utf8_missing && (rec->state != KSU_VT_PLAIN || !vt->utf8 || vt->shows_controls ||
				  rec->count + rec->utf8_missing > 3))
		return "an impossible UTF-8 sequence";
	if (rec->state != KSU_VT_OSC_PALETTE)
		return NULL;
	for (size_t i = 0; i < rec->parameters.len / sizeof(*parameters); i++)
		if (parameters[i] > 0xf)
			return "a palette's digit is not hexadecimal";
	return rec->count < KSU_PALETTE_DIGITS ? NULL : "a palette's entry has too many digits";
}

void ksu_sequence_restore(struct vc_data *vc, const struct ksu_vt_sequence_rec *rec)
{
	WARN_CONSOLE_UNLOCKED();

	vc->vc_state = ksu_parser_states[rec->state];
	vc->vc_priv = rec->marker;
	vc->vc_npar = rec->count;
	memcpy_and_pad(vc->vc_par, sizeof(vc->vc_par), rec->parameters.data,
		       rec->parameters.len, 0);
	vc->vc_utf_count = rec->utf8_missing;
	vc->vc_utf_char = rec->utf8_bits;
}

static const struct ksu_kind ksu_sequence_kind = {
	.validate = ksu_sequence_validate,
};

ksu_register_kind(vt_sequence, ksu_sequence_kind);

void ksu_text_save(struct ksu_save *s, struct vc_data *vc, struct ksu_vt_rec *rec)
{
	u16 *cells = ksu_save_alloc(s, vc->vc_screenbuf_size);
	u32 **lines = ksu_vc_unicode_lines(vc);

	WARN_CONSOLE_UNLOCKED();

	if (!cells)
		return;
	/* A selection and a software cursor are drawn into the cells, and must not be saved. */
	if (!s->dry_run && vc_is_sel(vc))
		clear_selection();
	scr_memcpyw(cells, (u16 *)vc->vc_origin, vc->vc_screenbuf_size);
	if (con_is_fg(vc) && softcursor_original != -1)
		cells[vc->state.y * vc->vc_cols + vc->state.x] = softcursor_original;
	ksu_blob_append(s, &rec->cells, cells, vc->vc_screenbuf_size);

	for (unsigned int y = 0; lines && y < vc->vc_rows; y++)
		ksu_blob_append(s, &rec->unicode, lines[y], vc->vc_cols * sizeof(u32));
}

/* Gives @vc the Unicode copy of its text that /dev/vcsu reads, unless it has one. */
int ksu_text_alloc_unicode(struct vc_data *vc)
{
	WARN_CONSOLE_UNLOCKED();

	if (!ksu_vc_unicode_lines(vc))
		vc_uniscr_set(vc, vc_uniscr_alloc(vc->vc_cols, vc->vc_rows));
	return ksu_vc_unicode_lines(vc) ? 0 : -ENOMEM;
}

/*
 * Restores as much of the text as fits. The modes and the cursor must be restored
 * first. A font of 512 glyphs changes the layout of the attribute bits, so the
 * attributes are dropped unless the old and the new font agree on that layout.
 */
void ksu_text_restore(struct vc_data *vc, const struct ksu_vt_rec *rec)
{
	u16 keep = vc->vc_hi_font_mask == rec->high_font_mask ? 0xffff : 0xff;
	const u32 *unicode = rec->unicode.data;
	u32 **lines = ksu_vc_unicode_lines(vc);
	const u16 *cells = rec->cells.data;
	u16 *to;

	WARN_CONSOLE_UNLOCKED();

	update_attr(vc);
	set_origin(vc);
	to = (u16 *)vc->vc_origin;
	for (unsigned int y = 0; y < vc->vc_rows; y++) {
		for (unsigned int x = 0; x < vc->vc_cols; x++) {
			bool inside = x < rec->cols && y < rec->rows;
			u16 cell = inside ? cells[y * rec->cols + x] : vc->vc_video_erase_char;

			scr_writew((cell & keep) | (vc->vc_video_erase_char & ~keep), to++);
			if (lines && rec->unicode.len)
				lines[y][x] = inside ? unicode[y * rec->cols + x] : ' ';
		}
	}
	if (!rec->unicode.len)
		vc_uniscr_set(vc, NULL);
	if (con_is_visible(vc))
		save_screen(vc);
}

void ksu_blanking_save(struct ksu_consoles_rec *rec)
{
	WARN_CONSOLE_UNLOCKED();

	rec->blanked = console_blanked;
	rec->stays_blanked = ignore_poke;
	rec->blank_seconds = blankinterval;
	rec->powerdown_seconds = vesa_off_interval / HZ;
	rec->vesa_blank_mode = vesa_blank_mode;
}

void ksu_blanking_restore(const struct ksu_consoles_rec *rec, bool active_is_kept)
{
	WARN_CONSOLE_UNLOCKED();

	blankinterval = min_t(u32, rec->blank_seconds, INT_MAX / HZ);
	vesa_off_interval = min_t(u32, rec->powerdown_seconds, INT_MAX / HZ) * HZ;
	vesa_blank_mode = rec->vesa_blank_mode;

	poke_blanked_console();
	ignore_poke = rec->stays_blanked && active_is_kept;
	if (rec->blanked)
		do_blank_screen(0);
}
