// SPDX-License-Identifier: GPL-2.0
/* The kinds that this kernel was built with, by their type and in the order of their stages. */

#include <linux/bug.h>
#include <linux/cache.h>
#include <linux/sort.h>
#include <linux/string.h>
#include <ksu/engine/kind.h>
#include <ksu/image/image.h>

extern const struct ksu_kind_entry __start_ksu_kinds[], __stop_ksu_kinds[];

static const struct ksu_kind plain_data;
static const struct ksu_kind *by_type[KSU_NR_TYPES] __ro_after_init;
/* This ends with a NULL, since no kind has the type "none". */
static const struct ksu_kind_entry *in_order[KSU_NR_TYPES] __ro_after_init;

static bool __init runs_in_stages(const struct ksu_kind *kind)
{
	return kind->prepare || kind->save_process || kind->save_task || kind->save_all ||
	       kind->commit_all || kind->cleanup;
}

static int __init compare_entries(const void *left, const void *right)
{
	const struct ksu_kind_entry *const *a = left, *const *b = right;

	if ((*a)->kind->stage != (*b)->kind->stage)
		return (*a)->kind->stage < (*b)->kind->stage ? -1 : 1;
	return strcmp((*a)->name, (*b)->name);
}

void __init ksu_kinds_init(void)
{
	const struct ksu_kind_entry *entry;
	unsigned int nr = 0;

	for (entry = __start_ksu_kinds; entry < __stop_ksu_kinds; entry++) {
		WARN(runs_in_stages(entry->kind) && entry->kind->stage == KSU_STAGE_NONE,
		     "ksu: the kind %s does not name its stage\n", entry->name);
		by_type[entry->type] = entry->kind;
		in_order[nr++] = entry;
	}
	sort(in_order, nr, sizeof(*in_order), compare_entries, NULL);
}

const struct ksu_kind *ksu_kind_of(unsigned int type)
{
	return by_type[type] ?: &plain_data;
}

const struct ksu_kind *ksu_kind_at(unsigned int index)
{
	return in_order[index] ? in_order[index]->kind : NULL;
}

const char *ksu_kind_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_kind *kind = ksu_kind_of(obj->type);

	return kind->validate ? kind->validate(image, obj) : NULL;
}

bool ksu_always_common(const struct ksu_object *obj)
{
	return true;
}
