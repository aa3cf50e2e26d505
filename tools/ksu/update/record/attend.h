/* SPDX-License-Identifier: GPL-2.0 */
/* Whether a worker attends to an update. */
#ifndef KSU_ATTEND_H
#define KSU_ATTEND_H

#include "lib/util.h"

bool update_is_running(void);
int lock_records(void);

#endif /* KSU_ATTEND_H */
