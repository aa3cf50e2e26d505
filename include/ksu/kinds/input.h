/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_KINDS_INPUT_H
#define _KSU_KINDS_INPUT_H

#include <linux/fs.h>
#include <ksu/schema/console.h>

struct device;

/**
 * struct ksu_input_driver - what KSU needs of a driver of /dev/input
 *
 * The driver may be a module, whereas a kind is built in. So it only translates
 * between a file and its record, and calls nothing of KSU's.
 *
 * @fops: Those of its files.
 * @node_of: The device that a file was opened on, or NULL if that is unplugged.
 * @describe: Returns the record, in one block from kvmalloc(), or NULL.
 * @open_unplugged: Returns a file whose device is gone.
 * @restore: Gives the state of the record to a file that has just been opened.
 * @commit: Tells the program what has changed during the pause.
 */
struct ksu_input_driver {
	const struct file_operations *fops;
	struct device *(*node_of)(struct file *file);
	void *(*describe)(struct file *file);
	struct file *(*open_unplugged)(unsigned int flags);
	int (*restore)(struct file *file, const void *rec);
	void (*commit)(struct file *file, const void *rec);
};

/* For symbol_get(). */
extern const struct ksu_input_driver ksu_evdev_driver;
extern const struct ksu_input_driver ksu_mousedev_driver;

#endif /* _KSU_KINDS_INPUT_H */
