/* SPDX-License-Identifier: GPL-2.0 */
/* A record, as people read it. */
#ifndef KSU_REPORT_H
#define KSU_REPORT_H

#include "record/record.h"

void report_summary(FILE *out, const struct record *rec);
void report_trouble(FILE *out, const struct record *rec);
void report_plan(FILE *out, const struct record *rec);
void report_details(FILE *out, const struct record *rec);
int save_and_report(struct record *rec);

#endif /* KSU_REPORT_H */
