// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the keymap, and the keyboard settings of each console. It works
 * on the static variables and locks of keyboard.c throughout, such as kbd_table,
 * key_down and kbd_event_lock, and calls that file's static functions.
 */

#include "ksu_vt.h"

/* The longest string that KDSKBSENT accepts, including its NUL. */
#define KSU_KEY_STRING_SIZE sizeof_field(struct kbsentry, kb_string)

static_assert(sizeof(key_down) == KSU_KEY_BITMAP_BYTES);

void ksu_keyboard_save(struct ksu_save *s, struct vc_data *vc, ksu_id_t vt)
{
	struct kbd_struct *kb = &kbd_table[vc->vc_num];
	struct ksu_vt_keyboard_rec rec = { .mode = vt_do_kdgkbmode(vc->vc_num) };

	WARN_CONSOLE_UNLOCKED();

	spin_lock_irq(&kbd_event_lock);
	rec.flags = kb->ledflagstate;
	rec.default_flags = kb->default_ledflagstate;
	rec.leds_are_set = kb->ledmode == LED_SHOW_IOCTL;
	rec.locks = kb->lockstate;
	rec.sticky_locks = kb->slockstate;
	rec.application_keypad = vc_kbd_mode(kb, VC_APPLIC);
	rec.application_cursor = vc_kbd_mode(kb, VC_CKMODE);
	rec.repeats = vc_kbd_mode(kb, VC_REPEAT);
	rec.sends_crlf = vc_kbd_mode(kb, VC_CRLF);
	rec.meta_sends_escape = vc_kbd_mode(kb, VC_META);
	if (vc->vc_num == fg_console && (rec.mode == K_RAW || rec.mode == K_MEDIUMRAW))
		rec.held_keys = KSU_BYTES_OF(key_down);
	ksu_emit(s, vt_keyboard, 0, vt, &rec);
	spin_unlock_irq(&kbd_event_lock);
}

/*
 * Reports the release of each key that was down at the save, and is not down now. A
 * program that reads scancodes would otherwise wait for ever for a release that
 * happened during the pause.
 */
static void ksu_keyboard_release_keys(const struct ksu_bytes *pressed)
{
	DECLARE_BITMAP(keys, KEY_CNT) = {};
	unsigned int key;

	lockdep_assert_held(&kbd_event_lock);

	memcpy(keys, pressed->data, pressed->len);
	bitmap_andnot(keys, keys, key_down, KEY_CNT);
	for_each_set_bit(key, keys, KEY_CNT)
		kbd_keycode(key, 0, false);
}

/* The active console must have been restored already. */
void ksu_keyboard_restore(struct vc_data *vc, const struct ksu_vt_keyboard_rec *rec)
{
	struct kbd_struct *kb = &kbd_table[vc->vc_num];

	WARN_CONSOLE_UNLOCKED();

	vt_do_kdskbmode(vc->vc_num, rec->mode);

	spin_lock_irq(&kbd_event_lock);
	kb->lockstate = rec->locks;
	kb->slockstate = rec->sticky_locks;
	kb->modeflags = rec->application_keypad << VC_APPLIC |
			rec->application_cursor << VC_CKMODE | rec->repeats << VC_REPEAT |
			rec->sends_crlf << VC_CRLF | rec->meta_sends_escape << VC_META;
	spin_lock(&led_lock);
	kb->ledflagstate = rec->flags;
	kb->default_ledflagstate = rec->default_flags;
	kb->ledmode = rec->leds_are_set ? LED_SHOW_IOCTL : LED_SHOW_FLAGS;
	set_leds();
	spin_unlock(&led_lock);
	if (vc->vc_num == fg_console)
		ksu_keyboard_release_keys(&rec->held_keys);
	spin_unlock_irq(&kbd_event_lock);

	/*
	 * Wait for the tasklet to set the LEDs. The LEDs that a program has set
	 * through evdev are restored later, and must not be overwritten.
	 */
	tasklet_kill(&keyboard_tasklet);
}

/* Returns whether the keymap has a table for @modifiers. */
static bool ksu_key_table_read(unsigned int modifiers, struct ksu_key_table *table)
{
	const unsigned short *map;

	spin_lock_irq(&kbd_event_lock);
	map = key_maps[modifiers];
	table->modifiers = modifiers;
	for (unsigned int key = 1; map && key < NR_KEYS; key++)
		table->keysyms[key] = U(map[key]);
	spin_unlock_irq(&kbd_event_lock);
	return map;
}

static void ksu_key_tables_save(struct ksu_save *s, struct ksu_blob *blob)
{
	struct ksu_key_table table = {};

	for (unsigned int modifiers = 0; modifiers < MAX_NR_KEYMAPS; modifiers++)
		if (ksu_key_table_read(modifiers, &table))
			ksu_blob_append(s, blob, &table, sizeof(table));
}

static void ksu_key_strings_save(struct ksu_save *s, struct ksu_blob *blob)
{
	char string[KSU_KEY_STRING_SIZE];

	for (unsigned int i = 0; i < MAX_NR_FUNC; i++) {
		spin_lock_irq(&func_buf_lock);
		strscpy(string, func_table[i] ?: "", sizeof(string));
		spin_unlock_irq(&func_buf_lock);
		ksu_blob_append(s, blob, string, strlen(string) + 1);
	}
}

void ksu_keymap_save(struct ksu_save *s, ksu_id_t consoles)
{
	struct ksu_keymap_rec rec = { .leds = ledioctl };

	ksu_key_tables_save(s, &rec.tables);
	ksu_key_strings_save(s, &rec.strings);
	if (ksu_blob_reserve(s, MAX_DIACR * sizeof(*accent_table)))
		return;

	spin_lock_irq(&kbd_event_lock);
	ksu_blob_append(s, &rec.accents, accent_table, accent_table_size * sizeof(*accent_table));
	rec.accent = diacr;
	rec.composing = dead_key_next;
	spin_unlock_irq(&kbd_event_lock);
	ksu_emit(s, keymap, 0, consoles, &rec);
}

static bool ksu_key_strings_are_valid(const struct ksu_blob *blob)
{
	size_t at = 0;

	for (unsigned int i = 0; i < MAX_NR_FUNC; i++) {
		size_t room = min(blob->len - at, KSU_KEY_STRING_SIZE);
		size_t len = strnlen(blob->data + at, room);

		if (len == room)
			return false;
		at += len + 1;
	}
	return at == blob->len;
}

static const char *ksu_keymap_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_keymap_rec *rec = ksu_rec(obj, keymap);
	const struct ksu_key_table *tables = rec->tables.data;

	if (rec->tables.len % sizeof(*tables))
		return "a table of keys is cut short";
	for (size_t i = 0; i < rec->tables.len / sizeof(*tables); i++)
		if (tables[i].modifiers >= MAX_NR_KEYMAPS)
			return "a table of keys has impossible modifiers";
	if (rec->accents.len % sizeof(*accent_table) ||
	    rec->accents.len > MAX_DIACR * sizeof(*accent_table))
		return "the table of accents has an impossible size";
	return ksu_key_strings_are_valid(&rec->strings) ? NULL : "bad strings for function keys";
}

/* The new boot's user space has usually loaded the same table, so only differences are set. */
static int ksu_key_table_restore(const struct ksu_key_table *table)
{
	struct ksu_key_table now;
	bool exists = ksu_key_table_read(table->modifiers, &now);
	int err = 0;

	for (unsigned int key = 1; key < NR_KEYS && !err; key++)
		if (!exists || now.keysyms[key] != table->keysyms[key])
			err = vt_kdskbent(VC_UNICODE, key, table->modifiers, table->keysyms[key]);
	return err;
}

static int ksu_key_tables_restore(const struct ksu_blob *blob)
{
	const struct ksu_key_table *table = blob->data, *end = blob->data + blob->len;
	DECLARE_BITMAP(wanted, MAX_NR_KEYMAPS) = {};
	unsigned int modifiers;
	int err = 0;

	for (; table < end && !err; table++) {
		__set_bit(table->modifiers, wanted);
		err = ksu_key_table_restore(table);
	}
	for_each_clear_bit(modifiers, wanted, MAX_NR_KEYMAPS)
		err = err ?: vt_kdskbent(VC_UNICODE, 0, modifiers, K_NOSUCHMAP);
	return err;
}

static int ksu_key_strings_restore(const char *string)
{
	for (unsigned int i = 0; i < MAX_NR_FUNC; i++, string += strlen(string) + 1) {
		char *copy = kstrdup(string, GFP_KERNEL);

		if (!copy)
			return -ENOMEM;
		spin_lock_irq(&func_buf_lock);
		if (*copy || func_table[i])
			copy = vt_kdskbsent(copy, i);
		spin_unlock_irq(&func_buf_lock);
		kfree(copy);
	}
	return 0;
}

static int ksu_keymap_link(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_keymap_rec *rec = ksu_rec(obj, keymap);

	spin_lock_irq(&kbd_event_lock);
	memcpy(accent_table, rec->accents.data, rec->accents.len);
	accent_table_size = rec->accents.len / sizeof(*accent_table);
	diacr = rec->accent;
	dead_key_next = rec->composing;
	ledioctl = rec->leds;
	spin_unlock_irq(&kbd_event_lock);

	return ksu_key_tables_restore(&rec->tables) ?: ksu_key_strings_restore(rec->strings.data);
}

static const struct ksu_kind ksu_keymap_kind = {
	.validate	= ksu_keymap_validate,
	.link		= ksu_keymap_link,
};

ksu_register_kind(keymap, ksu_keymap_kind);
