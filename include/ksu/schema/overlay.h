/* SPDX-License-Identifier: GPL-2.0 */
/* The records of overlayfs. Only an image of the whole system has them. */
#if !defined(_KSU_SCHEMA_OVERLAY_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_OVERLAY_H

#include <linux/limits.h>
#include <ksu/image/schema.h>

#define KSU_OVERLAY_MAX_LAYERS		501

/* These stand for the values of the mount options with the same names. */
#define KSU_OVERLAY_REDIRECT_NOFOLLOW	0
#define KSU_OVERLAY_REDIRECT_FOLLOW	1
#define KSU_OVERLAY_REDIRECT_ON		2

#define KSU_OVERLAY_XINO_OFF		0
#define KSU_OVERLAY_XINO_AUTO		1
#define KSU_OVERLAY_XINO_ON		2

#define KSU_OVERLAY_UUID_NULL		0
#define KSU_OVERLAY_UUID_OFF		1
#define KSU_OVERLAY_UUID_AUTO		2
#define KSU_OVERLAY_UUID_ON		3

/*
 * The parent is an overlay, which uses its layers with the credentials of its @mounter. If it
 * has a @work directory, its first layer is the upper one. The three strings are only for
 * mountinfo to show. If @no_xattr is set, the mounter cannot set the overlay's own attributes.
 */
KSU_RECORD(overlay, 780, mount)
	KSU_REF(1, mounter, cred)
	KSU_OPT_REF(2, work, path)
	KSU_STRING(3, lowerdir, PATH_MAX - 1)
	KSU_STRING(4, upperdir, PATH_MAX - 1)
	KSU_STRING(5, workdir, PATH_MAX - 1)
	KSU_ENUM(6, redirect, KSU_OVERLAY_REDIRECT_ON)
	KSU_ENUM(7, xino, KSU_OVERLAY_XINO_ON)
	KSU_ENUM(8, uuid_mode, KSU_OVERLAY_UUID_ON)
	KSU_BYTES(9, uuid, 16)
	KSU_BOOL(10, default_permissions)
	KSU_BOOL(11, metacopy)
	KSU_BOOL(12, userxattr)
	KSU_BOOL(13, is_volatile)
	KSU_BOOL(14, no_xattr)
KSU_END

/*
 * A layer, from the top down. @flags are the MS_* of its mount, which is idmapped if it has
 * @maps. It has a @name only if it was added with "lowerdir+".
 */
KSU_RECORD(overlay_layer, 781, overlay)
	KSU_REF(1, root, path)
	KSU_U32(2, flags)
	KSU_OPT_REF(3, maps, user_ns)
	KSU_STRING(4, name, PATH_MAX - 1)
KSU_END

/*
 * What a lookup cannot tell about a name on an overlay. @lower is its file in the lower layer
 * number @layer, counted from 1. The fields from @upper on are only for a deleted name. With
 * @is_metacopy, the data has not been copied up. If it is @linkable, linkat() may name it.
 */
KSU_RECORD(overlay_dentry, 782, none)
	KSU_OPT_REF(1, lower, path)
	KSU_ENUM(2, layer, KSU_OVERLAY_MAX_LAYERS - 1)
	KSU_U64(3, ino)
	KSU_OPT_REF(4, upper, path)
	KSU_U32(5, nlink)
	KSU_BOOL(6, is_metacopy)
	KSU_BOOL(7, linkable)
KSU_END

/* The parent path leads to @dentry, or to the directory from which that has been @deleted. */
KSU_RECORD(overlay_name, 783, path)
	KSU_REF(1, dentry, overlay_dentry)
	KSU_STRING(2, deleted, NAME_MAX)
KSU_END

/*
 * The parent is a backing file: the file in a layer that an overlay has opened for a descriptor,
 * and that the mappings of the descriptor hold. Its path is the one on the overlay.
 */
KSU_RECORD(overlay_backing, 784, named_file)
	KSU_BOOL(1, is_lower)
KSU_END

/* The parent is a regular file on an overlay. */
KSU_RECORD(overlay_file, 785, file)
	KSU_REF(1, backing, file)
KSU_END

/*
 * The parent is a directory on an overlay. If it @is_real, its position is that of a directory
 * in one layer. Otherwise it counts the @entries that were merged when the reading began, each a
 * struct ksu_overlay_entry. If the directory has changed since then, they are @stale.
 */
KSU_RECORD(overlay_listing, 786, file)
	KSU_BOOL(1, is_real)
	KSU_BLOB(2, entries)
	KSU_BOOL(3, stale)
KSU_END

#endif /* _KSU_SCHEMA_OVERLAY_H */
