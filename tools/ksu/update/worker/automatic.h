/* SPDX-License-Identifier: GPL-2.0 */
/* Automatic=yes. */
#ifndef KSU_AUTOMATIC_H
#define KSU_AUTOMATIC_H

#include "record/record.h"

int automatic_is_on(void);
int automatic_update(void);

#endif /* KSU_AUTOMATIC_H */
