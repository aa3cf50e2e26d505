/* SPDX-License-Identifier: GPL-2.0 */
/* Stops the units that the plan says to, and starts them again. */
#ifndef KSU_RESTART_H
#define KSU_RESTART_H

#include "record/record.h"

int units_hold(struct record *rec);
int units_stop(struct record *rec);
void units_name_stragglers(struct record *rec);
void units_restart(struct record *rec);

#endif /* KSU_RESTART_H */
