// SPDX-License-Identifier: GPL-2.0
/*
 * The font of a virtual console, and the maps from characters to its glyphs.
 * Compiled as the tail of consolemap.c.
 */

#include "ksu_vt.h"

static size_t ksu_font_size(unsigned int width, unsigned int count)
{
	return DIV_ROUND_UP(width, BITS_PER_BYTE) * KSU_FONT_PITCH * count;
}

/*
 * A font that is kept in the adapter is out of reach while a program has that. A
 * machine with no adapter at all passes for one whose font is in ROM.
 */
static bool ksu_font_is_readable(struct vc_data *vc)
{
	struct console_font font = {};

	if (!vc->vc_sw->con_font_get)
		return false;
	return vc->vc_font.data ||
	       (vc_cons[fg_console].d->vc_mode == KD_TEXT && ksu_vc_get_font(vc, &font) != -EINVAL);
}

/* The caller frees @font->data, also after an error. */
static int ksu_font_read(struct vc_data *vc, struct console_font *font)
{
	int err = ksu_vc_get_font(vc, font);

	if (err == -ENOSPC || font->width > KSU_FONT_PITCH)
		return -E2BIG;
	if (err)
		return err;
	font->data = kvzalloc(ksu_font_size(font->width, font->charcount), GFP_KERNEL);
	return font->data ? ksu_vc_get_font(vc, font) : -ENOMEM;
}

static void ksu_glyphs_save(struct ksu_save *s, struct vc_data *vc, struct ksu_vt_font_rec *rec)
{
	struct console_font font = {};
	int err = ksu_font_read(vc, &font);

	if (err == -E2BIG) {
		ksu_refuse(s, "the font of tty%d is over 32 pixels high or wide", vc->vc_num + 1);
	} else if (!ksu_refuse_error(s, err, "read the console's font")) {
		rec->width = font.width;
		rec->height = font.height;
		rec->count = font.charcount;
		ksu_blob_append(s, &rec->glyphs, font.data, ksu_font_size(font.width, rec->count));
	}
	kvfree(font.data);
}

static void ksu_unimap_save(struct ksu_save *s, struct uni_pagedict *dict, struct ksu_blob *blob)
{
	for (unsigned int first = 0; first <= U16_MAX; first += UNI_ROW_GLYPHS) {
		u16 **dir = dict->uni_pgdir[UNI_DIR(first)];
		u16 *row = dir ? dir[UNI_ROW(first)] : NULL;

		for (unsigned int i = 0; row && i < UNI_ROW_GLYPHS; i++) {
			struct unipair pair = { .unicode = first + i, .fontpos = row[i] };

			if (pair.fontpos < MAX_GLYPH)
				ksu_blob_append(s, blob, &pair, sizeof(pair));
		}
	}
}

void ksu_font_save(struct ksu_save *s, struct vc_data *vc, ksu_id_t vt)
{
	struct ksu_vt_font_rec rec = {};

	if (ksu_font_is_readable(vc))
		ksu_glyphs_save(s, vc, &rec);
	if (*vc->uni_pagedict_loc)
		ksu_unimap_save(s, *vc->uni_pagedict_loc, &rec.unimap);
	ksu_emit(s, vt_font, 0, vt, &rec);
}

static const char *ksu_font_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_vt_font_rec *rec = ksu_rec(obj, vt_font);

	if (rec->glyphs.len != ksu_font_size(rec->width, rec->count) ||
	    (rec->glyphs.len && !rec->height))
		return "a font has an impossible size";
	return rec->unimap.len % sizeof(struct unipair) ? "a font's map is cut short" : NULL;
}

static bool ksu_font_is_loaded(struct vc_data *vc, const struct ksu_vt_font_rec *rec)
{
	struct console_font font = {};
	bool same = !ksu_font_read(vc, &font) && font.width == rec->width &&
		    font.height == rec->height && font.charcount == rec->count &&
		    !memcmp(font.data, rec->glyphs.data, rec->glyphs.len);

	kvfree(font.data);
	return same;
}

static int ksu_glyphs_restore(struct vc_data *vc, const struct ksu_vt_font_rec *rec)
{
	struct console_font font = {
		.width = rec->width,
		.height = rec->height,
		.charcount = rec->count,
		.data = (unsigned char *)rec->glyphs.data,
	};

	if (!ksu_font_is_readable(vc) || !vc->vc_sw->con_font_set)
		return -EOPNOTSUPP;
	return ksu_font_is_loaded(vc, rec) ? 0 : ksu_vc_set_font(vc, &font);
}

static int ksu_unimap_restore(struct vc_data *vc, const struct ksu_blob *blob)
{
	const struct unipair *pair = blob->data, *end = blob->data + blob->len;
	int err = con_do_clear_unimap(vc);
	struct uni_pagedict *dict = *vc->uni_pagedict_loc;

	for (; pair < end && !err; pair++)
		err = con_insert_unipair(dict, pair->unicode, pair->fontpos);
	if (err || con_unify_unimap(vc, dict))
		return err;

	for (enum translation_map map = FIRST_MAP; map <= LAST_MAP; map++)
		set_inverse_transl(vc, dict, map);
	set_inverse_trans_unicode(dict);
	return 0;
}

/* The map belongs to the glyphs, so it stays as it is if the driver will not take them. */
int ksu_font_restore(struct vc_data *vc, const struct ksu_vt_font_rec *rec)
{
	int err = rec->glyphs.len ? ksu_glyphs_restore(vc, rec) : 0;

	return err ?: ksu_unimap_restore(vc, &rec->unimap);
}

enum translation_map ksu_vc_map(const struct vc_data *vc)
{
	return inv_translate[vc->vc_num];
}

struct ksu_bytes ksu_user_map(void)
{
	return KSU_BYTES_OF(translations[USER_MAP]);
}

void ksu_user_map_restore(const struct ksu_bytes *map)
{
	memcpy(translations[USER_MAP], map->data, min(map->len, sizeof(translations[USER_MAP])));
	update_user_maps();
}

static const struct ksu_kind ksu_font_kind = {
	.validate = ksu_font_validate,
};

ksu_register_kind(vt_font, ksu_font_kind);
