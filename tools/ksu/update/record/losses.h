/* SPDX-License-Identifier: GPL-2.0 */
/* What was to be kept, and does not run. */
#ifndef KSU_LOSSES_H
#define KSU_LOSSES_H

#include "record/record.h"

/* losses.c */
bool has_come_through(pid_t pid);
const struct kept_process *listed_process(const struct record *rec, pid_t pid);
bool losses_have(const struct record *rec, pid_t pid);
struct loss *losses_add(struct record *rec, pid_t pid, const char *unit, const char *reason);
void losses_add_all(struct record *rec, const char *reason);
void losses_find(struct record *rec);
char *losses_name(const struct loss *loss);

/* kernel_log.c */
void kernel_log_heed(struct record *rec);

#endif /* KSU_LOSSES_H */
