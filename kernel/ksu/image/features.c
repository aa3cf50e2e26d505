// SPDX-License-Identifier: GPL-2.0
/* Puts the features that <ksu/compat/features.h> lists into this kernel's manifest. */

#include <linux/mm_types.h>
#include <linux/net_tstamp.h>
#include <linux/threads.h>
#include <ksu/image/manifest.h>

#define FEATURE(name, value) KSU_MANIFEST_ENTRY(FEATURE, 0, value, name),

static const struct ksu_manifest_entry features[] __ksu_manifest = {
#include <ksu/compat/features.h>
};
