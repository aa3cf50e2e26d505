/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The manifest: what a kernel can restore, byte for byte. The linker collects
 * the entries, and the build copies them to where the old kernel can read them
 * without unpacking anything. The selftests include this too.
 */
#ifndef _KSU_IMAGE_MANIFEST_H
#define _KSU_IMAGE_MANIFEST_H

#include <linux/types.h>

/**
 * enum ksu_manifest_what - what an entry describes. A reader skips any other.
 * @KSU_MANIFEST_RECORD: The schema has the record type @number.
 * @KSU_MANIFEST_FIELD: The last record before it has the tag @number. @value is
 *	the field's limit.
 * @KSU_MANIFEST_KIND: The code for the record type @number is built in.
 * @KSU_MANIFEST_FEATURE: The feature @name, which is lacking if @value is 0.
 * @KSU_MANIFEST_SYSCALL: The system call @number, likewise.
 */
enum ksu_manifest_what {
	KSU_MANIFEST_RECORD	= 1,
	KSU_MANIFEST_FIELD	= 2,
	KSU_MANIFEST_KIND	= 3,
	KSU_MANIFEST_FEATURE	= 4,
	KSU_MANIFEST_SYSCALL	= 5,
};

#define KSU_MANIFEST_NAME_LEN	32

/* @name ends in a NUL. It identifies a feature, and is only a label in other entries. */
struct ksu_manifest_entry {
	__le32 what;
	__le32 number;
	__le64 value;
	char name[KSU_MANIFEST_NAME_LEN];
};

/* For an entry, or an array of them, of this kernel's manifest. */
#define __ksu_manifest __used __section(".ksu_manifest") __aligned(8)

/* The NUL makes the compiler complain of a name that leaves no room for one. */
#define KSU_MANIFEST_ENTRY(what, number, value, name)				\
	{ (__force __le32)KSU_MANIFEST_##what, (__force __le32)(number),	\
	  (__force __le64)(value), name "\0" }

#endif /* _KSU_IMAGE_MANIFEST_H */
