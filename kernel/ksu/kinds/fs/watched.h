/* SPDX-License-Identifier: GPL-2.0 */
/* Tells whether a watched file or directory has changed while nothing watched it. */
#ifndef _KSU_FS_WATCHED_H
#define _KSU_FS_WATCHED_H

#include <linux/types.h>

struct path;

/*
 * Sums up what the IN_* events in @mask would have told about @path, in a
 * @digest that is never 0. It causes no event. Returns 0 or an errno.
 */
int ksu_watched_digest(const struct path *path, u32 mask, u64 *digest);
/* True if in doubt. @digest is 0 if the previous kernel has taken none. */
bool ksu_watched_has_changed(const struct path *path, u32 mask, u64 digest);

#endif /* _KSU_FS_WATCHED_H */
