/* SPDX-License-Identifier: GPL-2.0 */
/* A manifest that has been read. */
#ifndef _KSU_MANIFEST_INDEX_H
#define _KSU_MANIFEST_INDEX_H

#include <ksu/image/manifest.h>
#include <ksu/image/schema.h>
#include <uapi/linux/ksu.h>

/**
 * struct ksu_manifest_item - one thing that a kernel can restore
 * @what: As in &struct ksu_manifest_entry, like @number, @value and @name.
 * @number: Likewise.
 * @type: The record type, for a field.
 * @cut: The kernel's command line has lowered @value.
 * @value: Likewise.
 * @name: Likewise.
 */
struct ksu_manifest_item {
	u32 what;
	u32 number;
	u32 type;
	bool cut;
	u64 value;
	char name[KSU_MANIFEST_NAME_LEN];
};

/* @offers are sorted. */
struct ksu_manifest {
	char release[KSU_RELEASE_LEN];
	size_t nr_offers;
	struct ksu_manifest_item offers[];
};

struct ksu_manifest *ksu_manifest_read(struct ksu_bytes bytes, const char *release,
				       const char *cmdline);
const struct ksu_manifest *ksu_manifest_own(void);
struct ksu_manifest_item *ksu_manifest_find(const struct ksu_manifest *manifest,
				    const struct ksu_manifest_item *key);
struct ksu_manifest_item *ksu_manifest_feature(const struct ksu_manifest *manifest, const char *name);

#endif /* _KSU_MANIFEST_INDEX_H */
