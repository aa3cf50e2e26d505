/* SPDX-License-Identifier: GPL-2.0 */
/* Character devices whose name or number the next boot may choose differently. */
#ifndef _KSU_KINDS_DEVICE_H
#define _KSU_KINDS_DEVICE_H

#include <ksu/engine/kind.h>

struct device;

/* Saves the path of the directory that has @file, the node of @dev; or refuses it. */
ksu_id_t ksu_device_dir_save(struct ksu_save *s, struct file *file, const struct device *dev);
/* Opens the node that this boot has made for @dev in the directory @dir. */
struct file *ksu_device_open(struct ksu_restore *r, ksu_id_t dir, const struct device *dev,
			     unsigned int flags, const struct cred *cred);

#endif /* _KSU_KINDS_DEVICE_H */
