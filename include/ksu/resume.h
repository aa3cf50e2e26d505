/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_RESUME_H
#define _KSU_RESUME_H

/*
 * The current task is about to park, in get_signal(), because KSU has
 * interrupted whatever it was doing. Called again if it is interrupted again.
 */
void ksu_resume_park(void);

#endif /* _KSU_RESUME_H */
