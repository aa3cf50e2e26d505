/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Kernel Seamless Update: the hooks that help user space to carry the machine's settings
 * and disks.
 */
#ifndef _LINUX_KSU_SETTINGS_H
#define _LINUX_KSU_SETTINGS_H

#include <linux/types.h>

struct dentry;
struct file;
struct module;

#ifdef CONFIG_KSU
void ksu_note_open(const struct file *file);
void ksu_note_kernfs_write(const struct file *file, const char *text);
void ksu_note_setattr(struct dentry *dentry, unsigned int ia_valid);
void ksu_note_dcb_change(void);
void ksu_note_genl_command(const char *family, u8 command);
void ksu_note_module_options(const struct module *mod);
unsigned int ksu_first_drive(void);
bool ksu_is_jumping(void);
#else
static inline void ksu_note_open(const struct file *file) { }
static inline void ksu_note_kernfs_write(const struct file *file, const char *text) { }
static inline void ksu_note_setattr(struct dentry *dentry, unsigned int ia_valid) { }
static inline void ksu_note_dcb_change(void) { }
static inline void ksu_note_genl_command(const char *family, u8 command) { }
static inline void ksu_note_module_options(const struct module *mod) { }
static inline unsigned int ksu_first_drive(void) { return 0; }
static inline bool ksu_is_jumping(void) { return false; }
#endif

#endif /* _LINUX_KSU_SETTINGS_H */
