/* SPDX-License-Identifier: GPL-2.0 */
/* A record as JSON. Nothing else knows that form. */
#ifndef KSU_RECORD_JSON_H
#define KSU_RECORD_JSON_H

#include "record/record.h"

int record_from_json(struct record *rec, const char *text);
char *record_to_json(struct record *rec);
void record_print_json(FILE *out, struct record *rec);
void record_copy(struct record *to, struct record *from);

#endif /* KSU_RECORD_JSON_H */
