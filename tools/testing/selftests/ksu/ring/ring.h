/* SPDX-License-Identifier: GPL-2.0 */
#ifndef KSU_SELFTESTS_RING_H
#define KSU_SELFTESTS_RING_H

#include "harness.h"

#define BLOCK		4096
/* The requests that a load keeps in flight. */
#define DEPTH		8

/* A new file of DEPTH blocks, open with O_DIRECT. */
int direct_file(void);
/* Page-aligned and zeroed. */
char *blocks(size_t nr);

/* After @set_up, a thread calls @round(0), @round(1) and so on, all through them. */
void load_through_pauses(void (*set_up)(void), void (*round)(uint64_t nr));
void load_through_updates(void (*set_up)(void), void (*round)(uint64_t nr));
/* A round calls these around the time in which it has requests outstanding. */
void load_submitted(void);
void load_collected(void);

#endif /* KSU_SELFTESTS_RING_H */
