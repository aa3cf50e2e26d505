/* SPDX-License-Identifier: GPL-2.0 */
/* A record, as people read it. */
#ifndef KSU_REPORT_H
#define KSU_REPORT_H

#include "common/update.h"

void report_summary(FILE *out, struct record *rec);
void report_trouble(FILE *out, struct record *rec);
void report_plan(FILE *out, struct record *rec);
void report_details(FILE *out, struct record *rec);
int save_and_report(struct record *rec);

#endif /* KSU_REPORT_H */
