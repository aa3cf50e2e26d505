/* SPDX-License-Identifier: GPL-2.0 */
/* ksu.conf. */
#ifndef KSU_CONFIG_H
#define KSU_CONFIG_H

#include "record/record.h"

#define CONFIG_DIR	"/etc/ksu"

int config_read_from(struct record *rec, const char *dir);
#define config_read(rec) config_read_from(rec, CONFIG_DIR)

#endif /* KSU_CONFIG_H */
