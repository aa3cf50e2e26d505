/* SPDX-License-Identifier: GPL-2.0 */
/* The user's input. */
#ifndef KSU_REQUEST_H
#define KSU_REQUEST_H

#include "record/record.h"

int request_pid(struct record *rec, const char *text);
int request_disconnect(struct record *rec, const char *text);
int request_target(struct record *rec, const char *kernel, const char *initrd, const char *append);
int request_dump(struct record *rec, const char *path);
int request_fallback(struct record *rec, const char *kernel, const char *deadline);

#endif /* KSU_REQUEST_H */
