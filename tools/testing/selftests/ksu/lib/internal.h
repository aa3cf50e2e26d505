/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the runner and the cases share. They talk through files in the case's
 * directory, because nothing else joins a kept process to one that is not.
 */
#ifndef KSU_SELFTESTS_INTERNAL_H
#define KSU_SELFTESTS_INTERNAL_H

#include <ksu/image/manifest.h>

#include "harness.h"

#define CASE_LOG	"log"
#define CASE_WORK	"work"		/* the case's working directory */
#define CASE_READY	"ready"		/* it waits in ksu_update() */
#define CASE_RETURNED	"returned"	/* its function has returned */
#define CASE_NEEDS	"needs"		/* the features that it requires, one a line */
#define CASE_SKIPPED	"skipped"	/* holds the reason */
#define CASE_REFUSED	"refused"	/* the next kernel lacks one, and the check has said so */
#define CASE_SPARED	"spared"	/* it has run on after that */
#define CASE_FAILED	"failed"
#define CASE_DONE	"done"		/* none of its processes is left */

#define MAX_BLOCKERS	16

/* The directory of the calling case, or NULL outside one. */
extern const char *ksu_case_dir;

void ksu_flag_set(const char *dir, const char *flag);
bool ksu_flag_test(const char *dir, const char *flag);

/* As ksu_read_file(), but NULL if the file cannot be read. */
char *ksu_try_read(const char *path);
/* Stores up to @max children of the main thread of @pid, and returns how many. */
size_t ksu_children(pid_t pid, pid_t *children, size_t max);
void ksu_kill_children(pid_t pid);

/* The manifest in a bzImage. The offsets are those of kernel_info and of @chunk. */
struct ksu_manifest {
	off_t info_offset, offset;
	struct {
		char magic[4];
		uint32_t size, oldest_format, newest_format;
	} chunk;
	struct ksu_manifest_entry *entries;
	size_t nr_entries;
};

void ksu_manifest_load(struct ksu_manifest *manifest, const char *kernel);
struct ksu_manifest_entry *ksu_manifest_find(const struct ksu_manifest *manifest,
					     enum ksu_manifest_what what, const char *name);
bool ksu_kernel_has(const char *kernel, const char *feature);
void ksu_note_first_kernel(void);

/* As ksu_check(), with @kernel as the target. @cmdline may be NULL. */
long ksu_check_against(const char *kernel, const char *cmdline, const pid_t *pids, size_t nr_pids,
		       struct ksu_blocker *blockers, size_t max);

char *ksu_describe_blocker(const struct ksu_blocker *blocker);
char *ksu_describe_status(int status);

#endif /* KSU_SELFTESTS_INTERNAL_H */
