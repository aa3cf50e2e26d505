// SPDX-License-Identifier: GPL-2.0
/* The kinds that this kernel was built with. */

#include <linux/cache.h>
#include <ksu/engine/kind.h>

extern const struct ksu_kind_entry __start_ksu_kinds[], __stop_ksu_kinds[];

static const struct ksu_kind plain_data;
static const struct ksu_kind *by_type[KSU_NR_TYPES] __ro_after_init;
/* Without gaps, and with a NULL at the end: no kind has the type "none". */
static const struct ksu_kind *in_order[KSU_NR_TYPES] __ro_after_init;

void __init ksu_kinds_init(void)
{
	const struct ksu_kind_entry *entry;
	unsigned int type, nr = 0;

	for (entry = __start_ksu_kinds; entry < __stop_ksu_kinds; entry++)
		by_type[entry->type] = entry->kind;
	for (type = 0; type < KSU_NR_TYPES; type++)
		if (by_type[type])
			in_order[nr++] = by_type[type];
}

const struct ksu_kind *ksu_kind_of(unsigned int type)
{
	return by_type[type] ?: &plain_data;
}

const struct ksu_kind *ksu_kind_at(unsigned int index)
{
	return in_order[index];
}
