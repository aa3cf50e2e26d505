/* SPDX-License-Identifier: GPL-2.0 */
/* Printing of text that may hold any bytes. */
#ifndef KSU_COMMON_TEXT_H
#define KSU_COMMON_TEXT_H

#include "common/update.h"

void print_line(FILE *out, const char *fmt, ...) __printf(2, 3);
void print_json(FILE *out, json_object *json);

#endif /* KSU_COMMON_TEXT_H */
