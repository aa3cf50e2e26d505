/* SPDX-License-Identifier: GPL-2.0 */
/* Tells the running kernel from the others that a record names. */
#ifndef KSU_RUNNING_H
#define KSU_RUNNING_H

#include "record/record.h"

struct kernel_run running_kernel(void);
bool is_this_kernel(const struct kernel_run *kernel);

#endif /* KSU_RUNNING_H */
