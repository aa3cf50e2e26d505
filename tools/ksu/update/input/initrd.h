/* SPDX-License-Identifier: GPL-2.0 */
/* The machine's own initrds, with which it boots. */
#ifndef KSU_INPUT_INITRD_H
#define KSU_INPUT_INITRD_H

#include "lib/util.h"

char *find_initrd(const char *kernel, const char *release);
bool booted_without_initrd(void);
void remember_initrd_use(void);

#endif /* KSU_INPUT_INITRD_H */
