/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's command line. */
#ifndef KSU_CMDLINE_H
#define KSU_CMDLINE_H

#include "lib/util.h"

bool cmdline_is_valid(const char *text);
char *cmdline_append(const char *line, const char *extra);
char *cmdline_value(const char *line, const char *name);

#endif /* KSU_CMDLINE_H */
