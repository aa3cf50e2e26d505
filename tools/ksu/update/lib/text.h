/* SPDX-License-Identifier: GPL-2.0 */
/* Printing of text that may hold any bytes. */
#ifndef KSU_TEXT_H
#define KSU_TEXT_H

#include <json-c/json.h>

#include "lib/util.h"

void print_line(FILE *out, const char *fmt, ...) __printf(2, 3);
void print_json(FILE *out, json_object *json);

#endif /* KSU_TEXT_H */
