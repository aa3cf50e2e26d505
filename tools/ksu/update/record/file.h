/* SPDX-License-Identifier: GPL-2.0 */
/* A record on the disk. A failure is -1, with errno set. */
#ifndef KSU_RECORD_FILE_H
#define KSU_RECORD_FILE_H

#include "record/record.h"

int record_load(struct record *rec, const char *path);
int record_load_last(struct record *rec);
int record_save(struct record *rec);
int record_save_for_next_boot(struct record *rec);
int record_reserve_room(struct record *rec);
int record_begin(struct record *rec);
void record_take_over(struct record *rec, struct record *trial);

#endif /* KSU_RECORD_FILE_H */
