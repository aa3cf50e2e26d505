// SPDX-License-Identifier: GPL-2.0
/* Reads an untrusted manifest, and looks up items in it. */

#include <linux/bsearch.h>
#include <linux/init.h>
#include <linux/slab.h>
#include <linux/sort.h>
#include <linux/utsname.h>
#include <ksu/limits.h>

#include "cmdline.h"
#include "manifest.h"

extern const struct ksu_manifest_entry __start_ksu_manifest[], __stop_ksu_manifest[];

static int compare_numbers(u32 a, u32 b)
{
	return (a > b) - (a < b);
}

static int compare_items(const void *left, const void *right)
{
	const struct ksu_manifest_item *a = left, *b = right;

	if (a->what == KSU_MANIFEST_FEATURE && b->what == KSU_MANIFEST_FEATURE)
		return strcmp(a->name, b->name);
	return compare_numbers(a->what, b->what) ?: compare_numbers(a->type, b->type) ?:
	       compare_numbers(a->number, b->number);
}

/* Returns the item that describes the same thing as @key, whatever its value; or NULL. */
struct ksu_manifest_item *ksu_manifest_find(const struct ksu_manifest *manifest,
					    const struct ksu_manifest_item *key)
{
	return bsearch(key, manifest->items, manifest->nr_items, sizeof(*key), compare_items);
}

struct ksu_manifest_item *ksu_manifest_feature(const struct ksu_manifest *manifest,
					       const char *name)
{
	struct ksu_manifest_item key = { .what = KSU_MANIFEST_FEATURE };

	return strscpy(key.name, name, sizeof(key.name)) < 0 ? NULL :
	       ksu_manifest_find(manifest, &key);
}

/*
 * Returns false if the entry is damaged. A field belongs to the last record type
 * before it, which @type keeps track of.
 */
static bool add_entry(struct ksu_manifest *manifest, const void *bytes, u32 *type)
{
	struct ksu_manifest_item *item = &manifest->items[manifest->nr_items];
	struct ksu_manifest_entry entry;

	/* The entry may be unaligned. */
	memcpy(&entry, bytes, sizeof(entry));
	item->what = le32_to_cpu(entry.what);
	if (item->what > KSU_MANIFEST_SYSCALL)
		return true;

	item->number = le32_to_cpu(entry.number);
	item->value = le64_to_cpu(entry.value);
	if (item->what == KSU_MANIFEST_RECORD)
		*type = item->number;
	if (item->what == KSU_MANIFEST_FIELD)
		item->type = *type;
	manifest->nr_items++;
	return item->what && (item->what != KSU_MANIFEST_FIELD || item->type) &&
	       strscpy(item->name, entry.name, sizeof(item->name)) > 0;
}

static bool add_entries(struct ksu_manifest *manifest, struct ksu_bytes bytes)
{
	struct ksu_manifest_item *items = manifest->items;
	u32 type = KSU_TYPE_none;
	size_t i;

	for (i = 0; i < bytes.len; i += sizeof(struct ksu_manifest_entry))
		if (!add_entry(manifest, bytes.data + i, &type))
			return false;

	sort(items, manifest->nr_items, sizeof(*items), compare_items, NULL);
	for (i = 1; i < manifest->nr_items; i++)
		if (!compare_items(&items[i - 1], &items[i]))
			return false;
	return true;
}

/**
 * ksu_manifest_read() - learn what a kernel can restore
 * @bytes: Its entries.
 * @release: Its release.
 * @cmdline: What it boots with.
 *
 * Return: A manifest to kvfree(), or an ERR_PTR(): -EBADMSG if it is damaged.
 */
struct ksu_manifest *ksu_manifest_read(struct ksu_bytes bytes, const char *release,
				       const char *cmdline)
{
	size_t nr = bytes.len / sizeof(struct ksu_manifest_entry);
	struct ksu_manifest *manifest;

	if (nr > KSU_MAX_MANIFEST || bytes.len % sizeof(struct ksu_manifest_entry))
		return ERR_PTR(-EBADMSG);
	manifest = kvzalloc(struct_size(manifest, items, nr), GFP_KERNEL);
	if (!manifest)
		return ERR_PTR(-ENOMEM);

	if (!add_entries(manifest, bytes)) {
		kvfree(manifest);
		return ERR_PTR(-EBADMSG);
	}
	strscpy(manifest->release, release, sizeof(manifest->release));
	ksu_cmdline_cut_features(manifest, cmdline);
	return manifest;
}

/*
 * Returns this kernel's manifest, which is read once, or an ERR_PTR(). Call this
 * under ksu_lock, or before the first initcall.
 */
const struct ksu_manifest *ksu_manifest_own(void)
{
	static const struct ksu_manifest *own;
	struct ksu_bytes bytes = {
		.data = __start_ksu_manifest,
		.len = (const void *)__stop_ksu_manifest - (const void *)__start_ksu_manifest,
	};

	if (IS_ERR_OR_NULL(own))
		own = ksu_manifest_read(bytes, init_utsname()->release, saved_command_line);
	return own;
}
