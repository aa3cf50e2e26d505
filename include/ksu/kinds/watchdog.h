/* SPDX-License-Identifier: GPL-2.0 */
/* The interface of the kind for hardware watchdogs, and that of the watchdog core's tail. */
#ifndef _KSU_KINDS_WATCHDOG_H
#define _KSU_KINDS_WATCHDOG_H

#include <linux/fs.h>
#include <ksu/schema/watchdog.h>

struct device;
struct ksu_save;

/* With the whole system, stops the watchdogs until the save is undone, or blocks the update. */
void ksu_watchdogs_stop(struct ksu_save *s);

/* A record, and the room for its strings. */
struct ksu_watchdog_state {
	struct ksu_watchdog_file_rec rec;
	char identity[33];
	char address[64];
	char governor[32];
};

typedef void (*ksu_watchdog_refuse_t)(struct ksu_save *s, const char *name, const char *why);

/**
 * struct ksu_watchdog_core - what the watchdog core offers KSU
 *
 * The core may be a module, whereas a kind is built in. So the core calls nothing of KSU's.
 *
 * @fops: The operations of the core's files.
 * @stop_all: Stops each active watchdog, and calls @refuse for each that would go on counting.
 * @start_all: Starts those that @stop_all or @restore has stopped, if they are still open.
 * @describe: Fills in the state of an open watchdog. Returns the device of its node with a
 *	reference, or NULL if it has been removed.
 * @find: Returns the device of the node to open, with a reference, or an ERR_PTR(). Since
 *	opening a watchdog starts it, this fails with -EBUSY if it could not be stopped again.
 * @restore: Stops a watchdog that a restore has just opened, and gives it its state.
 */
struct ksu_watchdog_core {
	const struct file_operations *fops;
	void (*stop_all)(struct ksu_save *s, ksu_watchdog_refuse_t refuse);
	int (*start_all)(void);
	struct device *(*describe)(struct file *file, struct ksu_watchdog_state *state);
	struct device *(*find)(const struct ksu_watchdog_file_rec *rec);
	int (*restore)(struct file *file, const struct ksu_watchdog_file_rec *rec);
};

/* Built-in code must reach this through symbol_get(). */
extern const struct ksu_watchdog_core ksu_watchdog_core;

#endif /* _KSU_KINDS_WATCHDOG_H */
