/* SPDX-License-Identifier: GPL-2.0 */
/* Helpers for character devices whose name or number may differ in the next kernel. */
#ifndef _KSU_KINDS_DEVICE_H
#define _KSU_KINDS_DEVICE_H

#include <ksu/engine/kind.h>

struct device;

/*
 * Saves the path of the directory that contains @file. It refuses @file, and returns
 * 0, unless that was opened through the node that devtmpfs has for @dev.
 */
ksu_id_t ksu_device_dir_save(struct ksu_save *s, struct file *file, const struct device *dev);
/* Opens the node that this kernel has made for @dev, in the directory that was saved as @dir. */
struct file *ksu_device_open(struct ksu_restore *r, ksu_id_t dir, const struct device *dev,
			     unsigned int flags, const struct cred *cred);

#endif /* _KSU_KINDS_DEVICE_H */
