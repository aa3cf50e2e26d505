/* SPDX-License-Identifier: GPL-2.0 */
/* The kernels that have been installed, and do not run yet. */
#ifndef KSU_INSTALLED_H
#define KSU_INSTALLED_H

#include "lib/util.h"

char *pending_kernel(void);
char *newest_kernel(void);
void forget_reboot_request(void);

#endif /* KSU_INSTALLED_H */
