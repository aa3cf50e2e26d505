/* SPDX-License-Identifier: GPL-2.0 */
/* The record's list of the processes that are kept. */
#ifndef KSU_PROCESSES_H
#define KSU_PROCESSES_H

#include "lib/process.h"
#include "record/record.h"

void list_process(struct record *rec, const struct process *process, const char *unit);
void list_kept_processes(struct record *rec);
bool named_processes_are_alive(struct record *rec);

#endif /* KSU_PROCESSES_H */
