/* SPDX-License-Identifier: GPL-2.0 */
/* The schema as tables. */
#ifndef _KSU_SCHEMA_TABLES_H
#define _KSU_SCHEMA_TABLES_H

#include <ksu/image/schema.h>

enum ksu_field_type {
	KSU_FIELD_END,
	KSU_FIELD_BOOL,
	KSU_FIELD_U32,
	KSU_FIELD_S32,
	KSU_FIELD_U64,
	KSU_FIELD_REF,
	KSU_FIELD_OPT_REF,
	KSU_FIELD_STRING,
	KSU_FIELD_BYTES,
	KSU_FIELD_BLOB,
};

/*
 * @type is an enum ksu_field_type. @limit is the largest U32 or length, the mask
 * of a U64, or a reference's type. @is_signed is for those who show a number.
 */
struct ksu_field {
	const char *name;
	u64 limit;
	u16 tag;
	u16 offset;
	u8 type;
	bool is_signed;
};

struct ksu_schema {
	const char *name;
	const struct ksu_field *(*fields)(void);
	u16 size;
	u16 parent;
};

/* NULL if there is no such record type. */
const struct ksu_schema *ksu_schema_of(u32 type);

#define ksu_for_each_field(field, schema) \
	for ((field) = (schema)->fields(); (field)->type != KSU_FIELD_END; (field)++)

#endif /* _KSU_SCHEMA_TABLES_H */
