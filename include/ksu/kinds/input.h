/* SPDX-License-Identifier: GPL-2.0 */
/* The interface between the kind for input files and the tails of evdev and mousedev. */
#ifndef _KSU_KINDS_INPUT_H
#define _KSU_KINDS_INPUT_H

#include <linux/fs.h>
#include <ksu/schema/console.h>

struct device;

/**
 * struct ksu_input_driver - what a driver of /dev/input offers KSU
 *
 * The driver may be a module, whereas a kind is built in. So the driver only
 * translates between a file and its record, and calls nothing of KSU's.
 *
 * @fops: The operations of the driver's files.
 * @node_of: Returns the device that a file was opened on, or NULL if it is unplugged.
 * @describe: Returns the record of a file, with all its data in one block that the
 *	caller frees with kvfree(). Returns NULL if there is no memory.
 * @open_unplugged: Returns a new file that behaves as if its device were unplugged.
 * @restore: Gives the state of the record to a file that has just been opened.
 * @commit: Queues events that tell the program what has changed during the pause.
 */
struct ksu_input_driver {
	const struct file_operations *fops;
	struct device *(*node_of)(struct file *file);
	void *(*describe)(struct file *file);
	struct file *(*open_unplugged)(unsigned int flags);
	int (*restore)(struct file *file, const void *rec);
	void (*commit)(struct file *file, const void *rec);
};

/* Built-in code must reach these through symbol_get(). */
extern const struct ksu_input_driver ksu_evdev_driver;
extern const struct ksu_input_driver ksu_mousedev_driver;

#endif /* _KSU_KINDS_INPUT_H */
