/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_MACHINE_H
#define _KSU_MACHINE_H

struct ksu_save;

void ksu_machine_check(struct ksu_save *s);
void ksu_machine_check_room(struct ksu_save *s);

#endif /* _KSU_MACHINE_H */
