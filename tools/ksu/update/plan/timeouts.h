/* SPDX-License-Identifier: GPL-2.0 */
/* The time limits of the units that are starting or stopping. */
#ifndef KSU_TIMEOUTS_H
#define KSU_TIMEOUTS_H

#include "record/record.h"

void timeouts_await(struct record *rec);

#endif /* KSU_TIMEOUTS_H */
