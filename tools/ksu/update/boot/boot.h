/* SPDX-License-Identifier: GPL-2.0 */
/* An update with --pid alone, and the boot that follows it. */
#ifndef KSU_BOOT_H
#define KSU_BOOT_H

#include "record/record.h"

/* shutdown.c */
int shutdown_plan(struct record *rec);

/* cgroup.c */
char *cgroup_home_unit(struct record *rec, pid_t pid);
int cgroup_move_out(struct record *rec);
void cgroup_move_back(struct record *rec);

/* addresses.c */
void addresses_check(struct record *rec);
void addresses_remember(void);

/* profiles.c */
void profiles_check(struct record *rec);

/* tmpfs.c */
void tmpfs_check(struct record *rec);

/* settings.c */
void settings_check(struct record *rec);

/* terminal.c */
struct texts terminal_gettys(struct record *rec);
void terminal_claim_all(struct record *rec);
int terminal_release(const char *terminal);

/* restore.c */
int restore_at_boot(void);

/* orphans.c */
void orphans_remove(void);

#endif /* KSU_BOOT_H */
