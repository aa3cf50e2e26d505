/* SPDX-License-Identifier: GPL-2.0 */
/* Helpers for character devices whose name or number may differ in the next kernel. */
#ifndef _KSU_KINDS_DEVICE_H
#define _KSU_KINDS_DEVICE_H

#include <ksu/engine/kind.h>
#include <ksu/schema/device.h>

struct device;

/*
 * Saves the path of the directory that contains @file. It refuses @file, and returns
 * 0, unless that was opened through the node that devtmpfs has for @dev.
 */
ksu_id_t ksu_device_dir_save(struct ksu_save *s, struct file *file, const struct device *dev);
/* Opens the node that this kernel has made for @dev, in the directory that was saved as @dir. */
struct file *ksu_device_open(struct ksu_restore *r, ksu_id_t dir, const struct device *dev,
			     unsigned int flags, const struct cred *cred);

/* With the whole system, saves that @number belongs to @name. The schema lists the classes. */
void ksu_device_number_save(struct ksu_save *s, unsigned int class, unsigned int number,
			    const char *name);
/* These two call that for each dynamic major, and for each misc device. */
void ksu_chrdev_majors_save(struct ksu_save *s);
void ksu_misc_minors_save(struct ksu_save *s);

/* Returns whether the old kernel has passed on any number of @class. */
bool ksu_has_device_numbers(unsigned int class);
/* Returns the name that @number is kept for, or NULL. */
const char *ksu_device_number_owner(unsigned int class, unsigned int number);
/* Returns the lowest number that is kept for @name, or -ENOENT. */
int ksu_device_number_of(unsigned int class, const char *name);

#endif /* _KSU_KINDS_DEVICE_H */
