/* SPDX-License-Identifier: GPL-2.0 */
/* What the architecture does for the register sets of a thread. @note is an ELF note type. */
#ifndef _KSU_KINDS_REGISTERS_H
#define _KSU_KINDS_REGISTERS_H

#include <linux/types.h>

struct ksu_object;

/* Returns whether this register set is carried. */
bool ksu_arch_carries_regset(unsigned int note);
/* Clears the parts of a register set that not every kernel has, before it is saved. */
void ksu_arch_trim_regset(unsigned int note, void *data);
/* Restores those parts, once the sleeping task of the record @obj has its register sets. */
void ksu_arch_finish_registers(struct ksu_object *obj);

#endif /* _KSU_KINDS_REGISTERS_H */
