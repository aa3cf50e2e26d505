/* SPDX-License-Identifier: GPL-2.0 */
/* Kernel Seamless Update: the hooks in the code that numbers character and virtio devices. */
#ifndef _LINUX_KSU_DEVICE_H
#define _LINUX_KSU_DEVICE_H

#include <linux/types.h>

struct device;
struct miscdevice;

#ifdef CONFIG_KSU
int ksu_chrdev_major(const char *name);
bool ksu_misc_set_minor(struct miscdevice *misc);
unsigned int ksu_virtio_index(const struct device *transport);
unsigned int ksu_sg_index(const char *name);
void ksu_sg_set_owner(unsigned int index, const char *name);
#else
static inline int ksu_chrdev_major(const char *name) { return 0; }
static inline bool ksu_misc_set_minor(struct miscdevice *misc) { return false; }
static inline unsigned int ksu_virtio_index(const struct device *transport) { return 0; }
static inline unsigned int ksu_sg_index(const char *name) { return 0; }
static inline void ksu_sg_set_owner(unsigned int index, const char *name) { }
#endif

#endif /* _LINUX_KSU_DEVICE_H */
