/* SPDX-License-Identifier: GPL-2.0 */
/* The locks by which other programs ask that the machine stay up. */
#ifndef KSU_LOCKS_H
#define KSU_LOCKS_H

#include "record/record.h"

void locks_look(struct record *rec);
void locks_take(struct record *rec);

#endif /* KSU_LOCKS_H */
