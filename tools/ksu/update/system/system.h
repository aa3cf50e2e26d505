/* SPDX-License-Identifier: GPL-2.0 */
/* An update of the whole system, as the worker sees it. */
#ifndef KSU_SYSTEM_H
#define KSU_SYSTEM_H

#include "save/save.h"

/* saver.c */

/*
 * Has the kernel check all processes, and checks and rehearses the state of the machine.
 * It adds the blockers to @rec. Returns 0, or -1 with errno set as by enable_save_state().
 */
int system_check(struct record *rec, int kernel_fd, int initrd_fd, int dump_fd);
/*
 * Saves everything and jumps to the kernel that is loaded. Returns 0 in the next kernel or
 * the fallback. Otherwise it returns -1 from fail(), with any blockers added to @rec, and the
 * kernel has rolled back. The caller must then remove the marks with system_unmark().
 */
int system_jump(struct record *rec);
void system_unmark(void);

/* initrd.c */

/*
 * Returns a descriptor of the initrd for @files, which are those of the next kernel or the
 * fallback. It adds a blocker for each driver that this kernel lacks. Returns -1 from
 * fail() if it cannot be written.
 */
int system_initrd(struct record *rec, const struct boot_files *files);

/* Adds a blocker for something in the network namespace with that @inode. */
void block_in_namespace(struct record *rec, uint64_t inode, const char *reason);

#endif /* KSU_SYSTEM_H */
