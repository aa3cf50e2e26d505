/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_BLOCKERS_H
#define _KSU_BLOCKERS_H

#include <linux/list.h>
#include <linux/stdarg.h>
#include <ksu/engine/save.h>

/* @count includes the blockers that there was no room for on @list. */
struct ksu_blockers {
	struct list_head list;
	unsigned int count;
};

#define KSU_BLOCKERS_INIT(name) { .list = LIST_HEAD_INIT((name).list) }

__printf(3, 0) void ksu_blockers_add(struct ksu_blockers *blockers, const struct ksu_where *where,
				     const char *fmt, va_list args);
long ksu_blockers_to_user(const struct ksu_blockers *blockers, const struct ksu_save_attr *attr);
void ksu_blockers_log(struct ksu_blockers *blockers);
void ksu_blockers_clear(struct ksu_blockers *blockers);

#endif /* _KSU_BLOCKERS_H */
