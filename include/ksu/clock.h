/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_CLOCK_H
#define _KSU_CLOCK_H

#include <linux/types.h>

/* One reading of every clock. It lives in the image's header: keep it at 128 bytes. */
struct ksu_clock_sample {
	__le64 reserved[16];
};

/* Called under stop_machine(), as the image is sealed. */
void ksu_clock_save(struct ksu_clock_sample *sample);
/* Called from setup_arch() if this boot is an update. @sample is a passing mapping. */
void ksu_clock_adopt(const struct ksu_clock_sample *sample);
/* When this kernel began to keep time, in CLOCK_MONOTONIC. */
u64 ksu_clock_boot_ns(void);

#endif /* _KSU_CLOCK_H */
