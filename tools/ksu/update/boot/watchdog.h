/* SPDX-License-Identifier: GPL-2.0 */
/* Hardware watchdogs. */
#ifndef KSU_WATCHDOG_H
#define KSU_WATCHDOG_H

#include "record/record.h"

void watchdogs_check(struct record *rec);
void watchdogs_stop(struct record *rec);
void watchdogs_start(struct record *rec);

#endif /* KSU_WATCHDOG_H */
