/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_DISKS_H
#define _KSU_DISKS_H

struct ksu_save;

void ksu_disks_sync(struct ksu_save *s);
void ksu_disks_freeze(struct ksu_save *s);

#endif /* _KSU_DISKS_H */
