/* SPDX-License-Identifier: GPL-2.0 */
/* The interface between the kinds for overlayfs and its tails. */
#ifndef _KSU_KINDS_OVERLAY_TAIL_H
#define _KSU_KINDS_OVERLAY_TAIL_H

#include <linux/fs.h>
#include <ksu/schema/overlay.h>

struct ovl_path;

/* An entry of a merged directory in the image. Its name follows, without a NUL. */
struct ksu_overlay_entry {
	__le64 ino;		/* It is 0 if the overlay has not worked it out yet. */
	__le64 real_ino;
	u8 type;
	u8 is_whiteout;
	u8 len;
} __packed;

typedef void (*ksu_overlay_visit_t)(void *context, const struct ksu_overlay_entry *entry,
				    const char *name);

/**
 * struct ksu_overlay_driver - what overlayfs offers KSU
 *
 * overlayfs may be a module, whereas a kind is built in. The kinds read its structs themselves,
 * and need it only for its functions. It calls nothing of KSU's.
 *
 * @describe_modes: Fills in @redirect and @uuid_mode of the record.
 * @restore_modes: Does for these two what no mount option can. @sb has just been mounted.
 * @set_origin: Gives @lower to @dentry, which has an upper file and no lower one.
 * @instantiate: Gives the new @dentry an inode for @upper and @lower. One of them may be NULL.
 * @open_backing: Opens @real as a backing file for @path.
 * @describe_listing: Fills in the record of an open directory, and calls @visit for its entries.
 * @resume_listing: Applies a record that has been validated. @dir must have its position.
 */
struct ksu_overlay_driver {
	void (*describe_modes)(struct super_block *sb, struct ksu_overlay_rec *rec);
	void (*restore_modes)(struct super_block *sb, const struct ksu_overlay_rec *rec);
	int (*set_origin)(struct dentry *dentry, struct ovl_path *lower);
	int (*instantiate)(struct dentry *dentry, struct dentry *upper, struct ovl_path *lower);
	struct file *(*open_backing)(const struct path *path, const struct path *real,
				     unsigned int flags, const struct cred *cred);
	void (*describe_listing)(struct file *dir, struct ksu_overlay_listing_rec *rec,
				 ksu_overlay_visit_t visit, void *context);
	int (*resume_listing)(struct file *dir, const struct ksu_overlay_listing_rec *rec);
};

/* Built-in code must reach this through symbol_get(). */
extern const struct ksu_overlay_driver ksu_overlay_driver;

/* The tail of readdir.c has these for that of super.c. */
void ksu_ovl_describe_listing(struct file *dir, struct ksu_overlay_listing_rec *rec,
			      ksu_overlay_visit_t visit, void *context);
int ksu_ovl_resume_listing(struct file *dir, const struct ksu_overlay_listing_rec *rec);

#endif /* _KSU_KINDS_OVERLAY_TAIL_H */
