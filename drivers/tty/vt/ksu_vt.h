/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the files that save and restore a virtual console offer each other. The
 * caller must hold the console lock, unless a comment says otherwise.
 */
#ifndef _KSU_VT_H
#define _KSU_VT_H

#include <linux/consolemap.h>
#include <ksu/compat/console.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/schema/console.h>

/* ../ksu/font.c */
void ksu_font_save(struct ksu_save *s, struct vc_data *vc, ksu_id_t vt);
int ksu_font_restore(struct vc_data *vc, const struct ksu_vt_font_rec *rec);

/* ksu_tail_consolemap.c */
void ksu_unimap_save(struct ksu_save *s, struct vc_data *vc, struct ksu_blob *blob);
int ksu_unimap_restore(struct vc_data *vc, const struct ksu_blob *blob);
enum translation_map ksu_vc_map(const struct vc_data *vc);
struct ksu_bytes ksu_user_map(void);
void ksu_user_map_restore(const struct ksu_bytes *map);

/* ksu_tail_keyboard.c */
void ksu_keymap_save(struct ksu_save *s, ksu_id_t consoles);
void ksu_keyboard_save(struct ksu_save *s, struct vc_data *vc, ksu_id_t vt);
void ksu_keyboard_restore(struct vc_data *vc, const struct ksu_vt_keyboard_rec *rec);

/* ksu_tail_vt.c */
void ksu_vc_hide_cursor(struct vc_data *vc);
void ksu_sequence_save(struct ksu_save *s, struct vc_data *vc, ksu_id_t vt);
void ksu_sequence_restore(struct vc_data *vc, const struct ksu_vt_sequence_rec *rec);
void ksu_text_save(struct ksu_save *s, struct vc_data *vc, struct ksu_vt_rec *rec);
int ksu_text_alloc_unicode(struct vc_data *vc);
void ksu_text_restore(struct vc_data *vc, const struct ksu_vt_rec *rec);
void ksu_blanking_save(struct ksu_consoles_rec *rec);
void ksu_blanking_restore(const struct ksu_consoles_rec *rec, bool active_is_kept);

/* Returns whether @tty is a virtual console. It requires no lock. */
bool ksu_is_vt(const struct tty_struct *tty);
/* Waits for a pending switch of consoles. The caller must not hold the console lock. */
void ksu_vt_finish_switch(void);

#endif /* _KSU_VT_H */
