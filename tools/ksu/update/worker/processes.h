/* SPDX-License-Identifier: GPL-2.0 */
/* The record's list of the processes that are kept. */
#ifndef KSU_PROCESSES_H
#define KSU_PROCESSES_H

#include "common/update.h"

void list_process_trees(struct record *rec);
void list_kept_processes(struct record *rec);
bool named_processes_are_alive(struct record *rec);

#endif /* KSU_PROCESSES_H */
