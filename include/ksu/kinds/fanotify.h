/* SPDX-License-Identifier: GPL-2.0 */
/* What the files that save and restore fanotify groups share with each other. */
#ifndef _KSU_KINDS_FANOTIFY_H
#define _KSU_KINDS_FANOTIFY_H

#include <ksu/engine/kind.h>

struct fsnotify_group;
struct fsnotify_mark;
struct path;

/* These save the queue and the marks of @group, as children of its record @id. */
void ksu_fanotify_save_events(struct ksu_save *s, struct fsnotify_group *group, ksu_id_t id);
void ksu_fanotify_save_marks(struct ksu_save *s, struct fsnotify_group *group, ksu_id_t id);
/* Saves it if @file, whose record is @id, causes fewer events than others do. */
void ksu_fanotify_save_quiet(struct ksu_save *s, struct file *file, ksu_id_t id);

/* The rest are wrappers for private parts of fanotify_user.c. */
bool ksu_is_fanotify(struct file *file);
/* Works like fanotify_init(), but returns the file or an ERR_PTR(). */
struct file *ksu_fanotify_new_file(unsigned int flags, unsigned int event_flags);
/* Makes @group ready for FAN_FS_ERROR. Returns 0 or an errno. */
int ksu_fanotify_expect_errors(struct fsnotify_group *group);
/*
 * Adds a mark with empty masks to the inode, mount or file system of @path, as the FAN_MARK_*
 * @flags say. Returns it with a reference, or an ERR_PTR().
 */
struct fsnotify_mark *ksu_fanotify_new_mark(struct fsnotify_group *group, const struct path *path,
					    unsigned int flags);

#endif /* _KSU_KINDS_FANOTIFY_H */
