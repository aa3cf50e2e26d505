// SPDX-License-Identifier: GPL-2.0
/* Reads the schema four times: for its structs, its fields, its records and the manifest. */

#include <linux/limits.h>
#include <linux/stddef.h>
#include <asm/byteorder.h>
#include <ksu/image/format.h>
#include <ksu/image/manifest.h>
#include <ksu/schema/all.h>

#include "schema.h"

#define KSU_SCHEMA_TABLES

#undef KSU_RECORD
#undef KSU_END
#undef KSU_BOOL
#undef KSU_U32
#undef KSU_S32
#undef KSU_U64
#undef KSU_S64
#undef KSU_ENUM
#undef KSU_FLAGS
#undef KSU_STRING
#undef KSU_BYTES
#undef KSU_BLOB
#undef KSU_REF
#undef KSU_OPT_REF

#define KSU_BOOL(tag, name)		FIELD(tag, name, BOOL, 1)
#define KSU_U32(tag, name)		FIELD(tag, name, U32, U32_MAX)
#define KSU_S32(tag, name)		FIELD(tag, name, S32, 0)
#define KSU_U64(tag, name)		FIELD(tag, name, U64, U64_MAX)
#define KSU_S64(tag, name)		FIELD(tag, name, U64, U64_MAX)
#define KSU_ENUM(tag, name, max)	FIELD(tag, name, U32, max)
#define KSU_FLAGS(tag, name, mask)	FIELD(tag, name, U64, mask)
#define KSU_STRING(tag, name, max)	FIELD(tag, name, STRING, max)
#define KSU_BYTES(tag, name, max)	FIELD(tag, name, BYTES, max)
#define KSU_BLOB(tag, name)		FIELD(tag, name, BLOB, 0)
#define KSU_REF(tag, name, target)	FIELD(tag, name, REF, KSU_TYPE_##target)
#define KSU_OPT_REF(tag, name, target)	FIELD(tag, name, OPT_REF, KSU_TYPE_##target)

/* Each table sits in a function, which gives the fields a name for their struct. */
#define KSU_RECORD(name, number, parent)				\
	static const struct ksu_field *name##_fields(void)		\
	{								\
		struct ksu_##name##_rec *rec __maybe_unused;		\
		static const struct ksu_field fields[] = {
#define FIELD(tag, name, type, limit)						\
			{ #name, limit, tag, offsetof(typeof(*rec), name), KSU_FIELD_##type,	\
			  __same_type(rec->name, s32) || __same_type(rec->name, s64) },
#define KSU_END								\
			{}						\
		};							\
		return fields;						\
	}

#include <ksu/schema/all.h>

#undef KSU_RECORD
#undef FIELD
#undef KSU_END

#define KSU_RECORD(name, number, parent) \
	[number] = { #name, name##_fields, sizeof(struct ksu_##name##_rec), KSU_TYPE_##parent },
#define FIELD(tag, name, type, limit)
#define KSU_END

static const struct ksu_schema schemas[KSU_NR_TYPES] = {
#include <ksu/schema/all.h>
};

#undef KSU_RECORD
#undef FIELD

#define KSU_RECORD(name, number, parent) KSU_MANIFEST_ENTRY(RECORD, number, 1, #name),
#define FIELD(tag, name, type, limit) KSU_MANIFEST_ENTRY(FIELD, tag, limit, #name),

static const struct ksu_manifest_entry manifest[] __ksu_manifest = {
#include <ksu/schema/all.h>
};

const struct ksu_schema *ksu_schema_of(u32 type)
{
	return type < KSU_NR_TYPES && schemas[type].name ? &schemas[type] : NULL;
}
