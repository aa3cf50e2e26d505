/* SPDX-License-Identifier: GPL-2.0 */
/* The two ways to make an update. */
#ifndef KSU_PHASES_H
#define KSU_PHASES_H

#include "record/record.h"

/**
 * struct phase - one step of an update
 * @id: What the record calls it. The last phase is followed by one that is zeroed.
 * @go: Returns 0 if the update goes on.
 * @undo: Runs in a roll-back if the phase has begun, however far it has come. It is optional.
 */
struct phase {
	enum phase_id id;
	int (*go)(struct record *rec);
	void (*undo)(struct record *rec);
};

/* whole_system.c */
extern const struct phase system_phases[];
void conclude_in_next_kernel(struct record *rec);

/* by_pid.c */
extern const struct phase pid_phases[];

/* phases.c */
int phases_run(void);
int phases_finish(void);

#endif /* KSU_PHASES_H */
