// SPDX-License-Identifier: GPL-2.0
/*
 * Virtual consoles. Compiled as the tail of vt.c.
 *
 * Only font and size are set before the commit. A restore that fails must not
 * leave the administrator with a dark screen and a dead keyboard.
 */

#include <ksu/kinds/console.h>
#include <ksu/kinds/task.h>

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

/* The records use these numbers as they are. */
static_assert(EPdec == 1 && EPeq == 2 && EPgt == 3 && EPlt == 4);
static_assert(VCI_HALF_BRIGHT == 0 && VCI_NORMAL == 1 && VCI_BOLD == 2);
static_assert(LAT1_MAP == 0 && GRAF_MAP == 1 && IBMPC_MAP == 2 && USER_MAP == 3);
static_assert(MAX_NR_CONSOLES - KSU_VT_LAST == 1 && NPAR == 16 && VC_TABSTOPS_COUNT == 256);

static void ksu_cursor_save(struct ksu_save *s, const struct vc_state *state, ksu_id_t vt)
{
	struct ksu_vt_cursor_rec rec = {
		.x		= state->x,
		.y		= state->y,
		.color		= state->color,
		.g0_map		= state->Gx_charset[0],
		.g1_map		= state->Gx_charset[1],
		.uses_g1	= state->charset,
		.intensity	= state->intensity,
		.italic		= state->italic,
		.underline	= state->underline,
		.blink		= state->blink,
		.reverse	= state->reverse,
	};

	ksu_emit(s, vt_cursor, 0, vt, &rec);
}

static struct vc_state ksu_cursor_of(const struct vc_data *vc, const struct ksu_object *obj)
{
	const struct ksu_vt_cursor_rec *rec = ksu_rec(obj, vt_cursor);

	return (struct vc_state){
		.x		= min(rec->x, vc->vc_cols - 1),
		.y		= min(rec->y, vc->vc_rows - 1),
		.color		= rec->color,
		.Gx_charset	= { rec->g0_map, rec->g1_map },
		.charset	= rec->uses_g1,
		.intensity	= rec->intensity,
		.italic		= rec->italic,
		.underline	= rec->underline,
		.blink		= rec->blink,
		.reverse	= rec->reverse,
	};
}

static void ksu_sequence_save(struct ksu_save *s, struct vc_data *vc, ksu_id_t vt)
{
	const u8 *state = memchr(ksu_parser_states, vc->vc_state, sizeof(ksu_parser_states));
	struct ksu_vt_sequence_rec rec = { .state = state ? state - ksu_parser_states : 0 };

	if (!state)
		ksu_refuse(s, "tty%d is in the middle of an unknown sequence", vc->vc_num + 1);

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

/* The parser uses these as indexes, unchecked. */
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
			return "a palette's digit is not one";
	return rec->count < KSU_PALETTE_DIGITS ? NULL : "a palette's entry has too many digits";
}

static void ksu_sequence_restore(struct vc_data *vc, const struct ksu_vt_sequence_rec *rec)
{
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

/* The task that is asked before the console is left, or NULL. Under rcu_read_lock(). */
static struct task_struct *ksu_vc_switcher(struct vc_data *vc)
{
	return vc->vt_mode.mode == VT_PROCESS ? pid_task(vc->vt_pid, PIDTYPE_PID) : NULL;
}

static bool ksu_vc_switcher_is_kept(struct vc_data *vc)
{
	struct task_struct *task;

	guard(rcu)();
	task = ksu_vc_switcher(vc);
	return task && ksu_task_is_kept(task);
}

static void ksu_vc_refuse_switcher(struct ksu_save *s, struct vc_data *vc)
{
	struct task_struct *task;

	guard(rcu)();
	task = ksu_vc_switcher(vc);
	if (task)
		ksu_refuse(s, "tty%d is switched by pid %d (%s), which is not kept",
			   vc->vc_num + 1, task_tgid_nr(task), task->comm);
}

static void ksu_switching_save(struct ksu_save *s, struct vc_data *vc, ksu_id_t vt)
{
	struct ksu_vt_switching_rec rec = {
		.by_process	= vc->vt_mode.mode == VT_PROCESS,
		.waitv		= (u8)vc->vt_mode.waitv,
		.release_signal	= (u16)vc->vt_mode.relsig,
		.acquire_signal	= (u16)vc->vt_mode.acqsig,
		.target		= vc->vt_newvt + 1,
	};

	if (ksu_vc_switcher_is_kept(vc))
		rec.pid = ksu_pid_save(s, vc->vt_pid);
	else
		ksu_vc_refuse_switcher(s, vc);
	ksu_emit(s, vt_switching, 0, vt, &rec);
}

static void ksu_switching_restore(struct ksu_restore *r, struct vc_data *vc,
				  const struct ksu_vt_switching_rec *rec)
{
	vc->vt_mode = (struct vt_mode){
		.mode	= rec->by_process ? VT_PROCESS : VT_AUTO,
		.waitv	= rec->waitv,
		.relsig	= rec->release_signal,
		.acqsig	= rec->acquire_signal,
	};
	put_pid(vc->vt_pid);
	vc->vt_pid = get_pid(ksu_restore_get(r, rec->pid));
	vc->vt_newvt = (int)rec->target - 1;
}

static void ksu_text_save(struct ksu_save *s, struct vc_data *vc, struct ksu_vt_rec *rec)
{
	u16 *cells = ksu_save_alloc(s, vc->vc_screenbuf_size);
	u32 **lines = ksu_vc_unicode_lines(vc);

	if (!cells)
		return;
	/* A selection and a software cursor are drawn into the cells themselves. */
	if (!s->dry_run && vc_is_sel(vc))
		clear_selection();
	scr_memcpyw(cells, (u16 *)vc->vc_origin, vc->vc_screenbuf_size);
	if (con_is_fg(vc) && softcursor_original != -1)
		cells[vc->state.y * vc->vc_cols + vc->state.x] = softcursor_original;
	ksu_blob_append(s, &rec->cells, cells, vc->vc_screenbuf_size);

	for (unsigned int y = 0; lines && y < vc->vc_rows; y++)
		ksu_blob_append(s, &rec->unicode, lines[y], vc->vc_cols * sizeof(u32));
}

/* As much as fits. Attributes are laid out differently with a font of 512 glyphs. */
static void ksu_text_restore(struct vc_data *vc, const struct ksu_vt_rec *rec)
{
	u16 keep = vc->vc_hi_font_mask == rec->high_font_mask ? 0xffff : 0xff;
	const u32 *unicode = rec->unicode.data;
	u32 **lines = ksu_vc_unicode_lines(vc);
	const u16 *cells = rec->cells.data;
	u16 *to = (u16 *)vc->vc_origin;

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

static void ksu_vc_describe(struct vc_data *vc, struct ksu_vt_rec *rec)
{
	*rec = (struct ksu_vt_rec){
		.index			= vc->vc_num,
		.cols			= vc->vc_cols,
		.rows			= vc->vc_rows,
		.high_font_mask		= vc->vc_hi_font_mask,
		.region_top		= vc->vc_top,
		.region_bottom		= vc->vc_bottom,
		.tab_stops		= KSU_BYTES_OF(vc->vc_tab_stop),
		.palette		= KSU_BYTES_OF(vc->vc_palette),
		.default_color		= vc->vc_def_color,
		.underline_color	= vc->vc_ulcolor,
		.italic_color		= vc->vc_itcolor,
		.dim_color		= vc->vc_halfcolor,
		.complement_mask	= vc->vc_complement_mask,
		.cursor_type		= vc->vc_cursor_type,
		.cursor_blink_ms	= vc->vc_cur_blink_ms,
		.bell_hz		= vc->vc_bell_pitch,
		.bell_ms		= jiffies_to_msecs(vc->vc_bell_duration),
		.map			= ksu_vc_map(vc),
		.mouse_reports		= vc->vc_report_mouse,
		.utf8			= vc->vc_utf,
		.shows_controls		= vc->vc_disp_ctrl,
		.toggles_meta		= vc->vc_toggle_meta,
		.inverted		= vc->vc_decscnm,
		.origin_mode		= vc->vc_decom,
		.autowrap		= vc->vc_decawm,
		.wrap_pending		= vc->vc_need_wrap,
		.cursor_visible		= vc->vc_deccm,
		.inserts		= vc->vc_decim,
		.graphics		= vc->vc_mode == KD_GRAPHICS,
	};
}

static void ksu_vc_set_modes(struct vc_data *vc, const struct ksu_vt_rec *rec)
{
	memcpy(vc->vc_tab_stop, rec->tab_stops.data, rec->tab_stops.len);
	memcpy(vc->vc_palette, rec->palette.data, rec->palette.len);
	vc->vc_def_color = rec->default_color;
	vc->vc_ulcolor = rec->underline_color;
	vc->vc_itcolor = rec->italic_color;
	vc->vc_halfcolor = rec->dim_color;
	vc->vc_complement_mask = rec->complement_mask;
	vc->vc_cursor_type = rec->cursor_type;
	vc->vc_cur_blink_ms = rec->cursor_blink_ms;
	vc->vc_bell_pitch = rec->bell_hz;
	vc->vc_bell_duration = msecs_to_jiffies(rec->bell_ms);
	vc->vc_translate = set_translate(rec->map, vc);
	vc->vc_report_mouse = rec->mouse_reports;
	vc->vc_utf = rec->utf8;
	vc->vc_disp_ctrl = rec->shows_controls;
	vc->vc_toggle_meta = rec->toggles_meta;
	vc->vc_decscnm = rec->inverted;
	vc->vc_decom = rec->origin_mode;
	vc->vc_decawm = rec->autowrap;
	vc->vc_deccm = rec->cursor_visible;
	vc->vc_decim = rec->inserts;
	vc->vc_mode = rec->graphics ? KD_GRAPHICS : KD_TEXT;
}

static void ksu_consoles_unlock(struct ksu_save *s, void *live, ksu_id_t id)
{
	vt_dont_switch = false;
}

static void ksu_consoles_emit(struct ksu_save *s, ksu_id_t id)
{
	u8 palette[KSU_VT_PALETTE_BYTES];
	struct ksu_consoles_rec rec = {
		.active			= fg_console,
		.previous		= last_console,
		.switch_locked		= vt_dont_switch,
		.blanked		= console_blanked,
		.stays_blanked		= ignore_poke,
		.blank_seconds		= blankinterval,
		.powerdown_seconds	= vesa_off_interval / HZ,
		.vesa_blank_mode	= vesa_blank_mode,
		.default_palette	= KSU_BYTES_OF(palette),
		.user_map		= ksu_user_map(),
	};

	for (unsigned int i = 0; i < ARRAY_SIZE(default_red); i++) {
		palette[3 * i] = default_red[i];
		palette[3 * i + 1] = default_grn[i];
		palette[3 * i + 2] = default_blu[i];
	}
	ksu_emit(s, consoles, id, 0, &rec);
}

static ksu_id_t ksu_consoles_save(struct ksu_save *s)
{
	ksu_id_t id;

	if (!ksu_save_once(s, consoles, vc_cons, &id))
		return id;
	ksu_consoles_emit(s, id);
	ksu_keymap_save(s, id);

	/* A key could still ask for a switch, and only its signal would be saved. */
	if (!s->dry_run && !vt_dont_switch && !ksu_save_on_undo(s, ksu_consoles_unlock, NULL, 0))
		vt_dont_switch = true;
	return id;
}

static ksu_id_t ksu_vc_save(struct ksu_save *s, struct vc_data *vc)
{
	struct ksu_vt_rec rec;
	ksu_id_t id;

	if (!ksu_save_once(s, vt, vc, &id))
		return id;
	ksu_cursor_save(s, &vc->state, id);
	ksu_cursor_save(s, &vc->saved_state, id);
	ksu_sequence_save(s, vc, id);
	ksu_switching_save(s, vc, id);
	ksu_font_save(s, vc, id);
	ksu_keyboard_save(s, vc, id);
	ksu_vc_describe(vc, &rec);
	ksu_text_save(s, vc, &rec);
	rec.consoles = ksu_consoles_save(s);
	return ksu_emit(s, vt, id, 0, &rec);
}

ksu_id_t ksu_vt_save(struct ksu_save *s, struct tty_struct *tty)
{
	ksu_id_t id;

	if (tty->driver != console_driver)
		return 0;
	/* A switch that has been asked for. */
	flush_work(&console_work);
	console_lock();
	id = ksu_vc_save(s, tty->driver_data);
	console_unlock();
	return id;
}

/* A process can go on switching a console that it has closed. */
static void ksu_vt_finish(struct ksu_save *s)
{
	console_lock();
	for (unsigned int i = 0; i < MAX_NR_CONSOLES; i++)
		if (vc_cons_allocated(i) && ksu_vc_switcher_is_kept(vc_cons[i].d))
			ksu_vc_save(s, vc_cons[i].d);
	console_unlock();
}

static struct ksu_object *ksu_saved_cursor(const struct ksu_object *vt)
{
	struct ksu_object *first = ksu_first_child(vt, vt_cursor);

	return first ? ksu_next_of_type(first->sibling, KSU_TYPE_vt_cursor) : NULL;
}

static const char *ksu_vt_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_vt_rec *rec = ksu_rec(obj, vt);
	size_t nr_cells = (size_t)rec->cols * rec->rows;

	if (!nr_cells || rec->cells.len != nr_cells * sizeof(u16) ||
	    (rec->unicode.len && rec->unicode.len != nr_cells * sizeof(u32)))
		return "a console's text does not fit its size";
	if (rec->region_top >= rec->region_bottom || rec->region_bottom > rec->rows)
		return "a console has an impossible scrolling region";
	if (!rec->cursor_blink_ms)
		return "a cursor blinks without a pause";
	if (!ksu_saved_cursor(obj) || !ksu_first_child(obj, vt_sequence) ||
	    !ksu_first_child(obj, vt_switching) || !ksu_first_child(obj, vt_font) ||
	    !ksu_first_child(obj, vt_keyboard))
		return "a part of a console is missing";
	return NULL;
}

#define ksu_part(obj, name) ksu_rec(ksu_first_child(obj, name), name)

/*
 * The driver that the console had may come later in this boot. Until then it has
 * what the present one can give, as whenever one driver takes over from another.
 */
static int ksu_vc_prepare(struct vc_data *vc, const struct ksu_object *obj)
{
	const struct ksu_vt_rec *rec = ksu_rec(obj, vt);
	int err = ksu_font_restore(vc, ksu_part(obj, vt_font));

	if (err == -ENOMEM)
		return err;
	if (err)
		pr_warn("ksu: tty%d cannot have its font: %pe\n", vc->vc_num + 1, ERR_PTR(err));

	err = vc_resize(vc, rec->cols, rec->rows);
	if (err == -ENOMEM)
		return err;

	if (rec->unicode.len && !ksu_vc_unicode_lines(vc))
		vc_uniscr_set(vc, vc_uniscr_alloc(vc->vc_cols, vc->vc_rows));
	return rec->unicode.len && !ksu_vc_unicode_lines(vc) ? -ENOMEM : 0;
}

static void *ksu_vt_create(struct ksu_restore *r, struct ksu_object *obj)
{
	unsigned int index = ksu_rec(obj, vt)->index;
	int err;

	console_lock();
	err = vc_allocate(index) ?: ksu_vc_prepare(vc_cons[index].d, obj);
	console_unlock();
	return ERR_PTR(err);
}

static const struct ksu_kind ksu_vt_kind = {
	.stage		= KSU_STAGE_TERMINALS,
	.save_all	= ksu_vt_finish,
	.validate	= ksu_vt_validate,
	.create		= ksu_vt_create,
};

ksu_register_kind(vt, ksu_vt_kind);

static bool ksu_vc_has_size(const struct vc_data *vc, const struct ksu_vt_rec *rec)
{
	return vc->vc_cols == rec->cols && vc->vc_rows == rec->rows;
}

static void ksu_vc_restore(struct ksu_restore *r, struct vc_data *vc, const struct ksu_object *obj)
{
	const struct ksu_vt_rec *rec = ksu_rec(obj, vt);
	bool same_size = ksu_vc_has_size(vc, rec);

	ksu_vc_set_modes(vc, rec);
	vc->vc_top = same_size ? rec->region_top : 0;
	vc->vc_bottom = same_size ? rec->region_bottom : vc->vc_rows;
	vc->state = ksu_cursor_of(vc, ksu_first_child(obj, vt_cursor));
	vc->saved_state = ksu_cursor_of(vc, ksu_saved_cursor(obj));
	vc->vc_need_wrap = rec->wrap_pending;
	update_attr(vc);
	set_origin(vc);
	ksu_text_restore(vc, rec);
	ksu_sequence_restore(vc, ksu_part(obj, vt_sequence));
	ksu_switching_restore(r, vc, ksu_part(obj, vt_switching));
}

/* As complete_change_console(), but no process is told: for it nothing changes. */
static void ksu_consoles_show(struct vc_data *vc, unsigned char old_mode)
{
	int old = fg_console;

	if (con_is_fg(vc))
		update_screen(vc);
	else
		switch_screen(vc);

	if (vc->vc_mode != old_mode && vc->vc_mode == KD_TEXT)
		do_unblank_screen(1);
	else if (vc->vc_mode != old_mode)
		do_blank_screen(1);
	if (old != fg_console)
		vt_event_post(VT_EVENT_SWITCH, old, fg_console);
}

/* A lock on a console that is not kept would have nobody to lift it. */
static void ksu_consoles_set(const struct ksu_consoles_rec *rec, bool active_is_kept)
{
	const u8 *palette = rec->default_palette.data;

	for (unsigned int i = 0; i < rec->default_palette.len / 3; i++) {
		default_red[i] = palette[3 * i];
		default_grn[i] = palette[3 * i + 1];
		default_blu[i] = palette[3 * i + 2];
	}
	ksu_user_map_restore(&rec->user_map);
	last_console = rec->previous;
	vt_dont_switch = rec->switch_locked && active_is_kept;
	blankinterval = min_t(u32, rec->blank_seconds, INT_MAX / HZ);
	vesa_off_interval = min_t(u32, rec->powerdown_seconds, INT_MAX / HZ) * HZ;
	vesa_blank_mode = rec->vesa_blank_mode;

	poke_blanked_console();
	ignore_poke = rec->stays_blanked && active_is_kept;
	if (rec->blanked)
		do_blank_screen(0);
}

static struct vc_data *ksu_vc_of(const struct ksu_object *obj)
{
	return vc_cons[ksu_rec(obj, vt)->index].d;
}

static void *ksu_consoles_create(struct ksu_restore *r, struct ksu_object *obj)
{
	int err;

	console_lock();
	err = vc_allocate(ksu_rec(obj, consoles)->active);
	console_unlock();
	return ERR_PTR(err);
}

/* The boot may have freed a console again, if nobody has it open. */
static void ksu_consoles_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_consoles_rec *rec = ksu_rec(obj, consoles);
	bool active_is_kept = false;
	unsigned char old_mode;
	struct ksu_object *vt;

	console_lock();
	do_unblank_screen(0);
	hide_cursor(vc_cons[fg_console].d);
	old_mode = vc_cons[fg_console].d->vc_mode;

	ksu_for_each_object(vt, &r->image, vt) {
		if (ksu_vc_of(vt))
			ksu_vc_restore(r, ksu_vc_of(vt), vt);
		active_is_kept |= ksu_rec(vt, vt)->index == rec->active;
	}
	ksu_consoles_show(vc_cons[rec->active].d ?: vc_cons[fg_console].d, old_mode);
	ksu_consoles_set(rec, active_is_kept);
	console_unlock();
}

static void ksu_vc_announce_size(struct vc_data *vc)
{
	struct winsize size = { .ws_row = vc->vc_rows, .ws_col = vc->vc_cols };

	pr_warn("ksu: tty%d has been resized to %ux%u\n", vc->vc_num + 1, vc->vc_cols, vc->vc_rows);
	if (vc->port.tty)
		tty_do_resize(vc->port.tty, &size);
}

/* What reaches the programs, once their terminals are complete. */
static void ksu_consoles_commit_all(struct ksu_restore *r)
{
	struct ksu_object *vt;

	ksu_for_each_object(vt, &r->image, vt) {
		struct vc_data *vc;

		console_lock();
		vc = ksu_vc_of(vt);
		if (vc)
			ksu_keyboard_restore(vc, ksu_part(vt, vt_keyboard));
		if (vc && !ksu_vc_has_size(vc, ksu_rec(vt, vt)))
			ksu_vc_announce_size(vc);
		console_unlock();
	}
}

static const struct ksu_kind ksu_consoles_kind = {
	.stage		= KSU_STAGE_TERMINALS,
	.create		= ksu_consoles_create,
	.commit		= ksu_consoles_commit,
	.commit_all	= ksu_consoles_commit_all,
	.is_common	= ksu_always_common,
};

ksu_register_kind(consoles, ksu_consoles_kind);
