/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_DUMP_H
#define _KSU_DUMP_H

#include <linux/types.h>

struct file;
struct ksu_source;

/* A copy of a dry run's image, to be written to @file. If that is NULL, the calls do nothing. */
struct ksu_dump {
	struct file *file;
	void *data;
	size_t size;
};

int ksu_dump_open(struct ksu_dump *dump, int fd);
void ksu_dump_take(struct ksu_dump *dump, const struct ksu_source *source);
int ksu_dump_write(struct ksu_dump *dump);
void ksu_dump_close(struct ksu_dump *dump);

#endif /* _KSU_DUMP_H */
