/* SPDX-License-Identifier: GPL-2.0 */
/* Tells whether a watched file or directory has changed while nothing watched it. */
#ifndef _KSU_FS_WATCHED_H
#define _KSU_FS_WATCHED_H

#include <linux/types.h>

struct path;

/*
 * Computes a @digest of the state of @path whose changes the IN_* events in @mask would
 * report. The digest is never 0, and computing it causes no event. Returns 0 or an
 * errno.
 */
int ksu_watched_digest(const struct path *path, u32 mask, u64 *digest);
/*
 * Returns true if @path no longer matches @digest, or if that cannot be determined.
 * @digest is 0 if the old kernel has computed none.
 */
bool ksu_watched_has_changed(const struct path *path, u32 mask, u64 digest);

#endif /* _KSU_FS_WATCHED_H */
