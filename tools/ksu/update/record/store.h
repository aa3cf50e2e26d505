/* SPDX-License-Identifier: GPL-2.0 */
/* Where the records are kept. */
#ifndef KSU_STORE_H
#define KSU_STORE_H

#include "lib/util.h"

long store_last_id(void);
char *store_path(long id);
char *store_read(const char *path);
int store_write(const char *path, const char *text, bool lasting);
void store_catch_up(const char *path);
int store_reserve(const char *path, const char *text);
int store_make_way(long id);

#endif /* KSU_STORE_H */
