// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores each virtual console, and the state that all consoles share.
 *
 * Of a console, only the font and the size are set before the commit. Its display mode
 * and keyboard mode wait, because a restore that fails must not leave the
 * administrator with a dark screen and a dead keyboard.
 */

#define pr_fmt(fmt) "ksu: " fmt

#include <linux/selection.h>
#include <linux/tty.h>
#include <ksu/kinds/console.h>
#include <ksu/kinds/task.h>

#include "../vt/ksu_vt.h"

/* The records store these numbers as they are. */
static_assert(VCI_HALF_BRIGHT == 0 && VCI_NORMAL == 1 && VCI_BOLD == 2);
static_assert(LAT1_MAP == 0 && GRAF_MAP == 1 && IBMPC_MAP == 2 && USER_MAP == 3);
static_assert(MAX_NR_CONSOLES - KSU_VT_LAST == 1 && VC_TABSTOPS_COUNT == 256);

static void save_cursor(struct ksu_save *s, const struct vc_state *state, ksu_id_t vt)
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

static struct vc_state cursor_of(const struct vc_data *vc, const struct ksu_object *obj)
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

/* Returns the task that must agree to a switch away from @vc (VT_PROCESS), or NULL. */
static struct task_struct *switcher_of(struct vc_data *vc)
{
	RCU_LOCKDEP_WARN(!rcu_read_lock_held(), "looking up a pid without RCU");

	return vc->vt_mode.mode == VT_PROCESS ? pid_task(vc->vt_pid, PIDTYPE_PID) : NULL;
}

static bool switcher_is_kept(struct vc_data *vc)
{
	struct task_struct *task;

	WARN_CONSOLE_UNLOCKED();

	guard(rcu)();
	task = switcher_of(vc);
	return task && ksu_task_is_kept(task);
}

static void refuse_switcher(struct ksu_save *s, struct vc_data *vc)
{
	struct task_struct *task;

	guard(rcu)();
	task = switcher_of(vc);
	if (task)
		ksu_refuse(s, "tty%d is switched by pid %d (%s), which is not kept",
			   vc->vc_num + 1, task_tgid_nr(task), task->comm);
}

static void save_switching(struct ksu_save *s, struct vc_data *vc, ksu_id_t vt)
{
	struct ksu_vt_switching_rec rec = {
		.by_process	= vc->vt_mode.mode == VT_PROCESS,
		.waitv		= (u8)vc->vt_mode.waitv,
		.release_signal	= (u16)vc->vt_mode.relsig,
		.acquire_signal	= (u16)vc->vt_mode.acqsig,
		.target		= vc->vt_newvt + 1,
	};

	if (switcher_is_kept(vc))
		rec.pid = ksu_pid_save(s, vc->vt_pid);
	else
		refuse_switcher(s, vc);
	ksu_emit(s, vt_switching, 0, vt, &rec);
}

static void restore_switching(struct ksu_restore *r, struct vc_data *vc,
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

static void describe_vc(struct vc_data *vc, struct ksu_vt_rec *rec)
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

static void restore_modes(struct vc_data *vc, const struct ksu_vt_rec *rec)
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

static void allow_switching(struct ksu_save *s, void *live, ksu_id_t id)
{
	vt_dont_switch = false;
}

static void emit_consoles(struct ksu_save *s, ksu_id_t id)
{
	u8 palette[KSU_VT_PALETTE_BYTES];
	struct ksu_consoles_rec rec = {
		.active			= fg_console,
		.previous		= last_console,
		.switch_locked		= vt_dont_switch,
		.default_palette	= KSU_BYTES_OF(palette),
		.user_map		= ksu_user_map(),
	};

	ksu_blanking_save(&rec);
	for (unsigned int i = 0; i < sizeof(palette) / 3; i++) {
		palette[3 * i] = default_red[i];
		palette[3 * i + 1] = default_grn[i];
		palette[3 * i + 2] = default_blu[i];
	}
	ksu_emit(s, consoles, id, 0, &rec);
}

/* Saves the state that all consoles share, the first time it is called. */
static ksu_id_t save_consoles(struct ksu_save *s)
{
	ksu_id_t id;

	WARN_CONSOLE_UNLOCKED();

	if (!ksu_save_once(s, consoles, vc_cons, &id))
		return id;
	emit_consoles(s, id);
	ksu_keymap_save(s, id);

	/*
	 * Forbid switches from here on. A key press could otherwise request one, and
	 * the image would have the signal that announces the request, but not the
	 * request itself.
	 */
	if (!s->dry_run && !vt_dont_switch && !ksu_save_on_undo(s, allow_switching, NULL, 0))
		vt_dont_switch = true;
	return id;
}

static ksu_id_t save_vc(struct ksu_save *s, struct vc_data *vc)
{
	struct ksu_vt_rec rec;
	ksu_id_t id;

	WARN_CONSOLE_UNLOCKED();

	if (!ksu_save_once(s, vt, vc, &id))
		return id;
	save_cursor(s, &vc->state, id);
	save_cursor(s, &vc->saved_state, id);
	ksu_sequence_save(s, vc, id);
	save_switching(s, vc, id);
	ksu_font_save(s, vc, id);
	ksu_keyboard_save(s, vc, id);
	describe_vc(vc, &rec);
	ksu_text_save(s, vc, &rec);
	rec.consoles = save_consoles(s);
	return ksu_emit(s, vt, id, 0, &rec);
}

ksu_id_t ksu_vt_save(struct ksu_save *s, struct tty_struct *tty)
{
	ksu_id_t id;

	if (!ksu_is_vt(tty))
		return 0;
	ksu_vt_finish_switch();
	console_lock();
	id = save_vc(s, tty->driver_data);
	console_unlock();
	return id;
}

/*
 * Saves the consoles whose switching a kept process controls, even if it has closed them.
 * With the whole system it saves all, since no boot will set them up again.
 */
static void vt_save_all(struct ksu_save *s)
{
	console_lock();
	for (unsigned int i = 0; i < MAX_NR_CONSOLES; i++)
		if (vc_cons_allocated(i) && (s->whole_system || switcher_is_kept(vc_cons[i].d)))
			save_vc(s, vc_cons[i].d);
	console_unlock();
}

static struct ksu_object *saved_cursor_of(const struct ksu_object *vt)
{
	struct ksu_object *first = ksu_first_child(vt, vt_cursor);

	return first ? ksu_next_of_type(first->sibling, KSU_TYPE_vt_cursor) : NULL;
}

static const char *vt_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_vt_rec *rec = ksu_rec(obj, vt);
	size_t nr_cells = (size_t)rec->cols * rec->rows;

	if (!nr_cells || rec->cells.len != nr_cells * sizeof(u16) ||
	    (rec->unicode.len && rec->unicode.len != nr_cells * sizeof(u32)))
		return "a console's text does not fit its size";
	if (rec->region_top >= rec->region_bottom || rec->region_bottom > rec->rows)
		return "a console has an impossible scrolling region";
	if (!rec->cursor_blink_ms)
		return "a cursor's blink interval is zero";
	if (!saved_cursor_of(obj) || !ksu_first_child(obj, vt_sequence) ||
	    !ksu_first_child(obj, vt_switching) || !ksu_first_child(obj, vt_font) ||
	    !ksu_first_child(obj, vt_keyboard))
		return "a part of a console is missing";
	return NULL;
}

#define part_of(obj, name) ksu_rec(ksu_first_child(obj, name), name)

/*
 * The driver that the console had before may be loaded later in this boot. Until then
 * the console gets the font and the size that the present driver allows, as it does
 * whenever one driver takes over from another. So only -ENOMEM fails the restore.
 */
static int restore_font_and_size(struct vc_data *vc, const struct ksu_object *obj)
{
	const struct ksu_vt_rec *rec = ksu_rec(obj, vt);
	int err;

	WARN_CONSOLE_UNLOCKED();

	err = ksu_font_restore(vc, part_of(obj, vt_font));
	if (err == -ENOMEM)
		return err;
	if (err)
		pr_warn("cannot restore the font of tty%d: %pe\n", vc->vc_num + 1, ERR_PTR(err));

	err = vc_resize(vc, rec->cols, rec->rows);
	if (err == -ENOMEM)
		return err;

	return rec->unicode.len ? ksu_text_alloc_unicode(vc) : 0;
}

/* This makes their nodes /dev/vcs*. If it fails, so will vt_create(). */
void ksu_consoles_allocate(struct ksu_restore *r)
{
	struct ksu_object *obj;

	console_lock();
	ksu_for_each_object(obj, &r->image, vt)
		vc_allocate(ksu_rec(obj, vt)->index);
	console_unlock();
}

static void *vt_create(struct ksu_restore *r, struct ksu_object *obj)
{
	unsigned int index = ksu_rec(obj, vt)->index;
	int err;

	console_lock();
	err = vc_allocate(index) ?: restore_font_and_size(vc_cons[index].d, obj);
	console_unlock();
	return ERR_PTR(err);
}

static const struct ksu_kind vt_kind = {
	.stage		= KSU_STAGE_TERMINALS,
	.save_all	= vt_save_all,
	.validate	= vt_validate,
	.create		= vt_create,
};

ksu_register_kind(vt, vt_kind);

static bool has_size(const struct vc_data *vc, const struct ksu_vt_rec *rec)
{
	return vc->vc_cols == rec->cols && vc->vc_rows == rec->rows;
}

static void restore_vc(struct ksu_restore *r, struct vc_data *vc, const struct ksu_object *obj)
{
	const struct ksu_vt_rec *rec = ksu_rec(obj, vt);
	bool same_size = has_size(vc, rec);

	WARN_CONSOLE_UNLOCKED();

	restore_modes(vc, rec);
	vc->vc_top = same_size ? rec->region_top : 0;
	vc->vc_bottom = same_size ? rec->region_bottom : vc->vc_rows;
	vc->state = cursor_of(vc, ksu_first_child(obj, vt_cursor));
	vc->saved_state = cursor_of(vc, saved_cursor_of(obj));
	vc->vc_need_wrap = rec->wrap_pending;
	ksu_text_restore(vc, rec);
	ksu_sequence_restore(vc, part_of(obj, vt_sequence));
	restore_switching(r, vc, part_of(obj, vt_switching));
}

/*
 * Makes @vc the active console, as complete_change_console() does. No process gets a
 * signal, because from the point of view of the kept processes no switch takes place.
 */
static void show_vc(struct vc_data *vc, unsigned char old_mode)
{
	int old = fg_console;

	WARN_CONSOLE_UNLOCKED();

	if (vc->vc_num == fg_console)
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

/*
 * VT_LOCKSWITCH and TIOCL_BLANKSCREEN stay in force only if the active console is
 * kept. Otherwise no process would be left to undo them.
 */
static void restore_consoles(const struct ksu_consoles_rec *rec, bool active_is_kept)
{
	const u8 *palette = rec->default_palette.data;

	WARN_CONSOLE_UNLOCKED();

	for (unsigned int i = 0; i < rec->default_palette.len / 3; i++) {
		default_red[i] = palette[3 * i];
		default_grn[i] = palette[3 * i + 1];
		default_blu[i] = palette[3 * i + 2];
	}
	ksu_user_map_restore(&rec->user_map);
	last_console = rec->previous;
	vt_dont_switch = rec->switch_locked && active_is_kept;
	ksu_blanking_restore(rec, active_is_kept);
}

static struct vc_data *vc_of(const struct ksu_object *obj)
{
	WARN_CONSOLE_UNLOCKED();

	return vc_cons[ksu_rec(obj, vt)->index].d;
}

static void *consoles_create(struct ksu_restore *r, struct ksu_object *obj)
{
	int err;

	console_lock();
	err = vc_allocate(ksu_rec(obj, consoles)->active);
	console_unlock();
	return ERR_PTR(err);
}

/*
 * A console that no file is open on may have been freed since vt_create(), by the new
 * boot's user space (VT_DISALLOCATE).
 */
static void consoles_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_consoles_rec *rec = ksu_rec(obj, consoles);
	bool active_is_kept = false;
	unsigned char old_mode;
	struct ksu_object *vt;

	console_lock();
	do_unblank_screen(0);
	ksu_vc_hide_cursor(vc_cons[fg_console].d);
	old_mode = vc_cons[fg_console].d->vc_mode;

	ksu_for_each_object(vt, &r->image, vt) {
		if (vc_of(vt))
			restore_vc(r, vc_of(vt), vt);
		active_is_kept |= ksu_rec(vt, vt)->index == rec->active;
	}
	show_vc(vc_cons[rec->active].d ?: vc_cons[fg_console].d, old_mode);
	restore_consoles(rec, active_is_kept);
	console_unlock();
}

static void announce_size(struct vc_data *vc)
{
	struct winsize size = { .ws_row = vc->vc_rows, .ws_col = vc->vc_cols };

	WARN_CONSOLE_UNLOCKED();

	pr_warn("tty%d has been resized to %ux%u\n", vc->vc_num + 1, vc->vc_cols, vc->vc_rows);
	if (vc->port.tty)
		tty_do_resize(vc->port.tty, &size);
}

/*
 * Does the steps that can send input or SIGWINCH to the programs. They must wait until
 * every terminal has been committed.
 */
static void consoles_commit_all(struct ksu_restore *r)
{
	struct ksu_object *vt;

	ksu_for_each_object(vt, &r->image, vt) {
		struct vc_data *vc;

		console_lock();
		vc = vc_of(vt);
		if (vc)
			ksu_keyboard_restore(vc, part_of(vt, vt_keyboard));
		if (vc && !has_size(vc, ksu_rec(vt, vt)))
			announce_size(vc);
		console_unlock();
	}
}

static const struct ksu_kind consoles_kind = {
	.stage		= KSU_STAGE_TERMINALS,
	.create		= consoles_create,
	.commit		= consoles_commit,
	.commit_all	= consoles_commit_all,
	.is_common	= ksu_always_common,
};

ksu_register_kind(consoles, consoles_kind);
