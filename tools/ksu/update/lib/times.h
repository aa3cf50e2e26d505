/* SPDX-License-Identifier: GPL-2.0 */
#ifndef KSU_TIMES_H
#define KSU_TIMES_H

#define USEC_PER_SEC	1000000LL
/* How long to sleep before looking again at what gives no notice of a change. */
#define POLL_US		100000

#endif /* KSU_TIMES_H */
