/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a kind of object needs to restore itself.
 *
 * The loader is the task that called load_saved_state(). Until the commit,
 * write no user memory and send no packet. The image is untrusted.
 */
#ifndef _KSU_RESTORE_H
#define _KSU_RESTORE_H

#include <linux/compiler.h>
#include <linux/printk.h>
#include <ksu/image/image.h>
#include <ksu/engine/kind.h>
#include <uapi/linux/ksu.h>

/**
 * struct ksu_restore - the one restore of this boot
 * @image: What is being restored.
 * @committed: The tasks run, or are about to. False in &ksu_kind.put after a
 *	failure or a discard.
 * @error: The first failure.
 */
struct ksu_restore {
	struct ksu_image image;
	bool committed;
	char error[KSU_REASON_LEN];
};

/* Records why the restore fails, unless that is known already. Returns @err. */
__printf(3, 4) int ksu_restore_fail(struct ksu_restore *r, int err, const char *fmt, ...);

/* For state that a process runs on without. ksu-update finds the line, and counts it as a loss. */
#define ksu_not_carried(fmt, ...) \
	printk_ratelimited(KERN_ERR "ksu: not carried: " fmt "\n", ##__VA_ARGS__)

/*
 * The live object for a record, created now if need be; NULL for the id 0; or
 * an ERR_PTR(). The restore keeps its reference, so take your own.
 */
void *ksu_restore_get(struct ksu_restore *r, ksu_id_t id);

#endif /* _KSU_RESTORE_H */
