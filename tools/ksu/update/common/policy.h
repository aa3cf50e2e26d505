/* SPDX-License-Identifier: GPL-2.0 */
/* What the admin, and the rest of the machine, have to say about an update. */
#ifndef KSU_POLICY_H
#define KSU_POLICY_H

#include "common/update.h"

#define CONFIG_DIR	"/etc/ksu"
#define PENDING_KERNEL	STATE_DIR "/pending"

/* config.c */
int config_read_from(struct record *rec, const char *dir);
#define config_read(rec) config_read_from(rec, CONFIG_DIR)

/* locks.c */
#define BLOCKER_LOCK	"lock"

void locks_look(struct record *rec);
void locks_take(struct record *rec);

/* hazards.c */
void hazards_check(struct record *rec);

/* settings.c */
void settings_check(struct record *rec);
void settings_check_changed_unit(struct record *rec, const char *name);

/* automatic.c */
char *pending_kernel(void);
int automatic_is_on(void);
int automatic_update(void);

#endif /* KSU_POLICY_H */
