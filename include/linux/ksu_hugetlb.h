/* SPDX-License-Identifier: GPL-2.0 */
/* Kernel Seamless Update: the hook in the code that fills the pools of huge pages at boot. */
#ifndef _LINUX_KSU_HUGETLB_H
#define _LINUX_KSU_HUGETLB_H

#include <linux/types.h>

struct hstate;

#ifdef CONFIG_KSU
bool ksu_hugetlb_defer_request(struct hstate *h);
#else
static inline bool ksu_hugetlb_defer_request(struct hstate *h) { return false; }
#endif

#endif /* _LINUX_KSU_HUGETLB_H */
