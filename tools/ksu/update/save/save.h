/* SPDX-License-Identifier: GPL-2.0 */
/*
 * enable_save_state(), in terms of a record. A failure is -1, with errno set. The saver
 * calls these too, so they neither talk to systemd nor start a program.
 */
#ifndef KSU_SAVE_H
#define KSU_SAVE_H

#include "record/record.h"

/* How often a save is tried while it has only blockers that last a moment. */
#define PASSING_TRIES	5

int ksu_check(struct record *rec, int kernel_fd, int initrd_fd, int dump_fd);
int ksu_explain_refusal(struct record *rec);
bool ksu_refusal_will_pass(void);
int ksu_mark(struct record *rec);
void ksu_unmark(struct record *rec);
int ksu_load_fallback(struct record *rec, int kernel_fd, int initrd_fd);

#endif /* KSU_SAVE_H */
