/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the runner and the cases share. They talk through files in the case's
 * directory, because nothing else joins a kept process to one that is not.
 */
#ifndef KSU_SELFTESTS_INTERNAL_H
#define KSU_SELFTESTS_INTERNAL_H

#include "harness.h"

#define CASE_LOG	"log"
#define CASE_WORK	"work"		/* the case's working directory */
#define CASE_READY	"ready"		/* it waits in ksu_update() */
#define CASE_RETURNED	"returned"	/* its function has returned */
#define CASE_FAILED	"failed"
#define CASE_DONE	"done"		/* none of its processes is left */

#define MAX_BLOCKERS	16

/* The directory of the calling case, or NULL outside one. */
extern const char *ksu_case_dir;
/* Set by --control. */
extern bool ksu_control;

void ksu_flag_set(const char *dir, const char *flag);
bool ksu_flag_test(const char *dir, const char *flag);

/* As ksu_read_file(), but NULL if the file cannot be read. */
char *ksu_try_read(const char *path);
/* Stores up to @max children of the main thread of @pid, and returns how many. */
size_t ksu_children(pid_t pid, pid_t *children, size_t max);
void ksu_kill_children(pid_t pid);

char *ksu_describe_blocker(const struct ksu_blocker *blocker);
char *ksu_describe_status(int status);

#endif /* KSU_SELFTESTS_INTERNAL_H */
