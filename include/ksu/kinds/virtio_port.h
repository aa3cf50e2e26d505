/* SPDX-License-Identifier: GPL-2.0 */
/* The interface between the kind for virtio serial ports and the tail of their driver. */
#ifndef _KSU_KINDS_VIRTIO_PORT_H
#define _KSU_KINDS_VIRTIO_PORT_H

#include <linux/fs.h>
#include <ksu/schema/device.h>

struct device;

/**
 * struct ksu_port_driver - what the driver of virtio serial ports offers KSU
 *
 * The driver may be a module, whereas a kind is built in. So the driver calls nothing of KSU's.
 *
 * @fops: The operations of the driver's files.
 * @describe: Fills in which port a file is open on, and returns its device. Returns NULL if it
 *	has been unplugged or belongs to a remote processor.
 * @has_output: Returns whether the host has yet to take something that was written.
 * @announce: Tells the host whether the port is open. The host sends only to an open port.
 * @peek_input: Returns all input that has arrived, and leaves it to be read. The host must
 *	have been told that the port is closed.
 * @find: Returns the device of a port with a reference, or NULL if it has not appeared yet.
 * @restore_input: Gives input to a file that a restore has just opened.
 * @signal: Sends SIGIO to the owner of a file with O_ASYNC.
 */
struct ksu_port_driver {
	const struct file_operations *fops;
	struct device *(*describe)(struct file *file, struct ksu_virtio_port_rec *rec);
	bool (*has_output)(struct file *file);
	void (*announce)(struct file *file, bool is_open);
	int (*peek_input)(struct file *file, struct ksu_bytes *input);
	struct device *(*find)(const struct ksu_virtio_port_rec *rec);
	int (*restore_input)(struct file *file, const struct ksu_blob *input);
	void (*signal)(struct file *file);
};

/* Built-in code must reach this through symbol_get(). */
extern const struct ksu_port_driver ksu_port_driver;

#endif /* _KSU_KINDS_VIRTIO_PORT_H */
