/* SPDX-License-Identifier: GPL-2.0 */
/* The parts of a virtual console that are private to other files. All need the console lock. */
#ifndef _KSU_VT_H
#define _KSU_VT_H

#include <linux/consolemap.h>
#include <ksu/compat/console.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/schema/console.h>

/* ksu_font.c */
void ksu_font_save(struct ksu_save *s, struct vc_data *vc, ksu_id_t vt);
int ksu_font_restore(struct vc_data *vc, const struct ksu_vt_font_rec *rec);
enum translation_map ksu_vc_map(const struct vc_data *vc);
struct ksu_bytes ksu_user_map(void);
void ksu_user_map_restore(const struct ksu_bytes *map);

/* ksu_keyboard.c */
void ksu_keymap_save(struct ksu_save *s, ksu_id_t consoles);
void ksu_keyboard_save(struct ksu_save *s, struct vc_data *vc, ksu_id_t vt);
void ksu_keyboard_restore(struct vc_data *vc, const struct ksu_vt_keyboard_rec *rec);

#endif /* _KSU_VT_H */
