/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A knob is a file of the kernel's that holds one setting as text: a sysctl, an attribute in
 * sysfs, or a module's parameter. It is named by its path in /proc or /sys.
 *
 * Patterns are as for matches_any_of().
 */
#ifndef KSU_KNOBS_H
#define KSU_KNOBS_H

#include "machine/machine.h"

/* files.c */

/*
 * Returns the root of a mount that is the caller's own, and ends when it is closed. It is
 * writable, and has no automount or other mount on it. Returns -1 if the kernel does not have
 * the file system, and never has a module loaded for it.
 */
int mount_privately(const char *type);
/* The same, for a file system that has to be there. They refuse the update, or fail the step. */
int mount_to_save(struct machine_save *s, const char *type);
int mount_to_replay(struct machine_replay *r, const char *type);

/* Returns the contents without the last newline, or NULL. */
char *read_at(int dir, const char *path);
/* These return 0, or -1 with errno set. */
int write_bytes_at(int dir, const char *path, const void *data, size_t len);
int write_at(int dir, const char *path, const char *line);
/* Returns the last component of the target of a symbolic link, or NULL. */
char *link_name_at(int dir, const char *path);
bool exists_at(int dir, const char *path);
/* Returns whether @path is on tmpfs or ramfs, whose files are not back during a replay. */
bool is_in_memory(const char *path);

/*
 * Returns a text item for each path below @dir that matches one of @patterns, in the order of
 * those. A last component "**" stands for all files at any depth.
 */
struct items find_paths(int dir, const char *patterns);

/* knobs.c */

/* A knob's item has its path, a zero byte and its value. */
void knob_add(struct items *items, uint32_t type, const char *path, const char *value);
const char *knob_value(const struct item *knob);
/* Cuts a list of choices, such as "always [madvise] never", down to the one in brackets. */
char *keep_choice(char *text);
/* Adds the writable knobs that match @patterns, unless they match @except. */
void knobs_save(struct machine_save *s, int root, uint32_t type, const char *patterns,
		const char *except);
/*
 * Writes the value unless the kernel has it already. Returns 0, or -1 with errno set, which is
 * ENOENT if the kernel lacks the knob.
 */
int knob_replay(int root, const struct item *knob);
/* Returns the name that an admin knows it by, to be freed. */
char *knob_name(const char *path);
/* Fails the step and returns -1. The fallback reports a loss instead, and goes on with the rest. */
__printf(2, 3) int fail_or_lose(struct machine_replay *r, const char *fmt, ...);

/* changed_files.c */

#define CHANGED_FILES	"/proc/ksu_changed_files"

/*
 * Returns a text item for each file that user space has written, and whose path below /sys
 * matches. The words that the kernel lists for other interfaces are matched too.
 */
struct items find_written(const char *patterns);
bool has_been_written(const char *patterns);

/* values.c */

/*
 * Returns what to write to @name in @root to get its setting again, or NULL if the file does not
 * tell. @path is its usual path below /sys.
 */
char *read_value(int root, const char *name, const char *path);

/* sysfs.c */

/* The settings of links that only sysfs shows. */
#define LINK_FILES \
	"class/net/*/@(gro_flush_timeout|napi_defer_hard_irqs|threaded) " \
	"class/net/*/queues/*/@(rps_*|xps_*|tx_maxrate) " \
	"class/net/*/queues/*/byte_queue_limits/@(limit_min|limit_max)"

/* Returns whether it takes more than a write to carry the attribute, which this part sees to. */
bool sysfs_is_carried_with_care(const char *path);

/* series.c */

/* Returns whether a kernel that lacks the knob loses nothing by that. */
bool is_dispensable(const char *path, const char *value);
/* Refuses a knob that has been set, if the next kernel is known to lack it. */
void check_series(struct machine_save *s, const char *path, const char *value);
/* Returns the name of the module that has taken in the module @name, or an empty string. */
const char *heir_of_module(const char *name);

/* overrides.c */

/* Returns whether the admin has set the knob by adding a word to the kernel's command line. */
bool is_overridden(const struct machine_replay *r, const char *path);

#endif /* KSU_KNOBS_H */
