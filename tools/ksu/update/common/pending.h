/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel that has been installed, and does not run yet. */
#ifndef KSU_PENDING_H
#define KSU_PENDING_H

#include "common/update.h"

char *pending_kernel(void);
void forget_reboot_request(void);

#endif /* KSU_PENDING_H */
