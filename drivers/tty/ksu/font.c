// SPDX-License-Identifier: GPL-2.0
/* Saves and restores the font of a virtual console. */

#include <linux/slab.h>

#include "../vt/ksu_vt.h"

static size_t font_size(unsigned int width, unsigned int count)
{
	return DIV_ROUND_UP(width, BITS_PER_BYTE) * KSU_FONT_PITCH * count;
}

/*
 * fbcon has its font in memory. vgacon reads it from the adapter, which it cannot do
 * while a program uses the adapter for graphics. The driver returns -EINVAL if the
 * font is in ROM, and also on a machine that has no adapter at all.
 */
static bool font_is_readable(struct vc_data *vc)
{
	struct console_font font = {};

	if (!vc->vc_sw->con_font_get)
		return false;
	return vc->vc_font.data ||
	       (vc_cons[fg_console].d->vc_mode == KD_TEXT && ksu_vc_get_font(vc, &font) != -EINVAL);
}

/* The caller must free @font->data, even after an error. */
static int read_font(struct vc_data *vc, struct console_font *font)
{
	int err = ksu_vc_get_font(vc, font);

	if (err == -ENOSPC || font->width > KSU_FONT_PITCH)
		return -E2BIG;
	if (err)
		return err;
	font->data = kvzalloc(font_size(font->width, font->charcount), GFP_KERNEL);
	return font->data ? ksu_vc_get_font(vc, font) : -ENOMEM;
}

static void save_glyphs(struct ksu_save *s, struct vc_data *vc, struct ksu_vt_font_rec *rec)
{
	struct console_font font = {};
	int err = read_font(vc, &font);

	if (err == -E2BIG) {
		ksu_refuse(s, "the font of tty%d is over 32 pixels high or wide", vc->vc_num + 1);
	} else if (!ksu_refuse_error(s, err, "read the console's font")) {
		rec->width = font.width;
		rec->height = font.height;
		rec->count = font.charcount;
		ksu_blob_append(s, &rec->glyphs, font.data, font_size(font.width, rec->count));
	}
	kvfree(font.data);
}

void ksu_font_save(struct ksu_save *s, struct vc_data *vc, ksu_id_t vt)
{
	struct ksu_vt_font_rec rec = {};

	WARN_CONSOLE_UNLOCKED();

	if (font_is_readable(vc))
		save_glyphs(s, vc, &rec);
	ksu_unimap_save(s, vc, &rec.unimap);
	ksu_emit(s, vt_font, 0, vt, &rec);
}

static const char *font_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_vt_font_rec *rec = ksu_rec(obj, vt_font);

	if (rec->glyphs.len != font_size(rec->width, rec->count) ||
	    (rec->glyphs.len && !rec->height))
		return "a font has an impossible size";
	return rec->unimap.len % sizeof(struct unipair) ? "a font's map is cut short" : NULL;
}

static bool font_is_loaded(struct vc_data *vc, const struct ksu_vt_font_rec *rec)
{
	struct console_font font = {};
	bool same = !read_font(vc, &font) && font.width == rec->width &&
		    font.height == rec->height && font.charcount == rec->count &&
		    !memcmp(font.data, rec->glyphs.data, rec->glyphs.len);

	kvfree(font.data);
	return same;
}

static int restore_glyphs(struct vc_data *vc, const struct ksu_vt_font_rec *rec)
{
	struct console_font font = {
		.width = rec->width,
		.height = rec->height,
		.charcount = rec->count,
		.data = (unsigned char *)rec->glyphs.data,
	};

	if (!font_is_readable(vc) || !vc->vc_sw->con_font_set)
		return -EOPNOTSUPP;
	return font_is_loaded(vc, rec) ? 0 : ksu_vc_set_font(vc, &font);
}

/* The Unicode map indexes the glyphs, so it is left alone if the driver rejects the glyphs. */
int ksu_font_restore(struct vc_data *vc, const struct ksu_vt_font_rec *rec)
{
	int err = rec->glyphs.len ? restore_glyphs(vc, rec) : 0;

	WARN_CONSOLE_UNLOCKED();

	return err ?: ksu_unimap_restore(vc, &rec->unimap);
}

static const struct ksu_kind font_kind = {
	.validate = font_validate,
};

ksu_register_kind(vt_font, font_kind);
