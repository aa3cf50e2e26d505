/* SPDX-License-Identifier: GPL-2.0 */
/* What the files that build the initrd share. */
#ifndef KSU_INITRD_H
#define KSU_INITRD_H

#include "machine/items.h"
#include "system/system.h"

/**
 * struct archive - an uncompressed cpio archive that is being written
 * @out: The file that it goes to.
 * @paths: A text item for each entry, so that none is written twice.
 * @error: Why it is incomplete, or NULL.
 */
struct archive {
	FILE *out;
	struct items paths;
	char *error;
};

/* initrd_archive.c: paths are absolute, and the directories above them are added too. */

void archive_add_data(struct archive *a, const char *path, const void *data, size_t len);
void archive_add_file(struct archive *a, const char *path, const char *source);
void archive_add_node(struct archive *a, const char *path, dev_t dev);
void archive_add_early_files(struct archive *a, const char *initrd);
void archive_end(struct archive *a);

/* initrd_modules.c */

/* Adds the modules that the kernel of @files needs, or a blocker for each that it lacks. */
void initrd_add_modules(struct archive *a, struct record *rec, const struct boot_files *files);

#endif /* KSU_INITRD_H */
