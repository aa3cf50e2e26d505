// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the maps from characters to the glyphs of a console's font.
 * It needs struct uni_pagedict and the translation tables of consolemap.c, and the
 * static functions that fill them.
 */

#include "ksu_vt.h"

void ksu_unimap_save(struct ksu_save *s, struct vc_data *vc, struct ksu_blob *blob)
{
	struct uni_pagedict *dict = *vc->uni_pagedict_loc;

	WARN_CONSOLE_UNLOCKED();

	if (!dict)
		return;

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

int ksu_unimap_restore(struct vc_data *vc, const struct ksu_blob *blob)
{
	const struct unipair *pair = blob->data, *end = blob->data + blob->len;
	struct uni_pagedict *dict;
	int err;

	WARN_CONSOLE_UNLOCKED();

	err = con_do_clear_unimap(vc);
	dict = *vc->uni_pagedict_loc;
	for (; pair < end && !err; pair++)
		err = con_insert_unipair(dict, pair->unicode, pair->fontpos);
	if (err || con_unify_unimap(vc, dict))
		return err;

	for (enum translation_map map = FIRST_MAP; map <= LAST_MAP; map++)
		set_inverse_transl(vc, dict, map);
	set_inverse_trans_unicode(dict);
	return 0;
}

enum translation_map ksu_vc_map(const struct vc_data *vc)
{
	WARN_CONSOLE_UNLOCKED();

	return inv_translate[vc->vc_num];
}

struct ksu_bytes ksu_user_map(void)
{
	WARN_CONSOLE_UNLOCKED();

	return KSU_BYTES_OF(translations[USER_MAP]);
}

void ksu_user_map_restore(const struct ksu_bytes *map)
{
	WARN_CONSOLE_UNLOCKED();

	memcpy(translations[USER_MAP], map->data, min(map->len, sizeof(translations[USER_MAP])));
	update_user_maps();
}
