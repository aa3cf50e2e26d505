/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The language of the schema.
 *
 * The files in ksu/schema/ describe every record that an image can hold:
 *
 *	KSU_RECORD(name, type number, type of its parent or "none" or "any")
 *		KSU_U32(tag, field)
 *		...
 *	KSU_END
 *
 * Included as it is, that declares KSU_TYPE_name and struct ksu_name_rec.
 * kernel/ksu/image/schema.c reads it again to make the tables that drive the writer
 * and the reader.
 *
 * A field that is zero or empty takes no room in the image, so make zero the
 * usual case. A type number or tag keeps its meaning for good. Values are the
 * uapi's or KSU's own constants: never a kernel flag word, pointer or jiffy.
 *
 * A type number only identifies the type. A new type takes the number after the
 * highest that is in use, whichever file it is in.
 */
#ifndef _KSU_IMAGE_SCHEMA_H
#define _KSU_IMAGE_SCHEMA_H

#include <linux/types.h>

/* Names one record of an image. 0 names none. */
typedef u32 ksu_id_t;

enum {
	KSU_TYPE_none	= 0,
	KSU_TYPE_any	= 1,
	KSU_NR_TYPES	= 2048,
};

/* A few bytes, stored in the record and aligned to 8. */
struct ksu_bytes {
	const void *data;
	size_t len;
};

#define KSU_BYTES_OF(object) ((struct ksu_bytes){ &(object), sizeof(object) })

/*
 * Any number of bytes, stored outside the reserved region and aligned to 8.
 * ksu_blob_append() fills @offset and @len; the reader sets @data.
 */
struct ksu_blob {
	const void *data;
	size_t len;
	size_t offset;
};

#define KSU_RECORD(name, number, parent) \
	enum { KSU_TYPE_##name = number }; \
	struct ksu_##name##_rec {
#define KSU_END };

#define KSU_BOOL(tag, name)		bool name;
#define KSU_U32(tag, name)		u32 name;
#define KSU_S32(tag, name)		s32 name;
#define KSU_U64(tag, name)		u64 name;
#define KSU_S64(tag, name)		s64 name;
/* The reader rejects values above @max, and bits outside @mask. */
#define KSU_ENUM(tag, name, max)	u32 name;
#define KSU_FLAGS(tag, name, mask)	u64 name;
/* At most @max bytes before the NUL. The reader gives "" rather than NULL. */
#define KSU_STRING(tag, name, max)	const char *name;
#define KSU_BYTES(tag, name, max)	struct ksu_bytes name;
#define KSU_BLOB(tag, name)		struct ksu_blob name;
/* Another record, of type @target or "any". Only an optional one may be 0. */
#define KSU_REF(tag, name, target)	ksu_id_t name;
#define KSU_OPT_REF(tag, name, target)	ksu_id_t name;

#endif /* _KSU_IMAGE_SCHEMA_H */
