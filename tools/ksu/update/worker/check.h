/* SPDX-License-Identifier: GPL-2.0 */
/* What both ways to update check before they change anything. */
#ifndef KSU_CHECK_H
#define KSU_CHECK_H

#include "record/record.h"

void check_kexec_and_cgroups(struct record *rec);
void check_loader(struct record *rec);
int check_processes(struct record *rec);
int conclude_if_blocked(struct record *rec);
int check_conclude(struct record *rec);
int fail_if_blocked(struct record *rec);

#endif /* KSU_CHECK_H */
