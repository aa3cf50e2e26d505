/* SPDX-License-Identifier: GPL-2.0 */
/* The file systems whose devices a program serves. */
#ifndef KSU_SERVED_H
#define KSU_SERVED_H

#include "record/record.h"

void served_check(struct record *rec);

#endif /* KSU_SERVED_H */
