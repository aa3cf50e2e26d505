/* SPDX-License-Identifier: GPL-2.0 */
/* A manifest that has been read. */
#ifndef _KSU_MANIFEST_INDEX_H
#define _KSU_MANIFEST_INDEX_H

#include <ksu/image/manifest.h>
#include <ksu/image/schema.h>
#include <uapi/linux/ksu.h>

/**
 * struct ksu_manifest_item - a &struct ksu_manifest_entry that has been read
 * @what: An &enum ksu_manifest_what.
 * @number: The record type, tag or system call.
 * @type: For a field, the type of its record.
 * @cut: The kernel's command line has lowered @value.
 * @value: The limit of a field, or the amount of a feature.
 * @name: The name of a feature, or a label for messages.
 */
struct ksu_manifest_item {
	u32 what;
	u32 number;
	u32 type;
	bool cut;
	u64 value;
	char name[KSU_MANIFEST_NAME_LEN];
};

/* @items are sorted. */
struct ksu_manifest {
	char release[KSU_RELEASE_LEN];
	size_t nr_items;
	struct ksu_manifest_item items[];
};

struct ksu_manifest *ksu_manifest_read(struct ksu_bytes bytes, const char *release,
				       const char *cmdline);
const struct ksu_manifest *ksu_manifest_own(void);
struct ksu_manifest_item *ksu_manifest_find(const struct ksu_manifest *manifest,
					    const struct ksu_manifest_item *key);
struct ksu_manifest_item *ksu_manifest_feature(const struct ksu_manifest *manifest,
					       const char *name);

#endif /* _KSU_MANIFEST_INDEX_H */
