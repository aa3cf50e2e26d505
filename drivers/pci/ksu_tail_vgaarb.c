// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores an open /dev/vga_arbiter. Every X server opens it, but with a
 * single adapter the file has no state, and only such a file is carried. This needs
 * struct vga_arb_private, vga_arb_device and vga_arb_device_fops of vgaarb.c.
 */

#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/device.h>
#include <ksu/kinds/file.h>
#include <ksu/schema/console.h>

static bool ksu_vga_owns_file(struct file *file)
{
	return file->f_op == &vga_arb_device_fops;
}

static bool ksu_vga_has_initial_state(const struct vga_arb_private *priv)
{
	for (unsigned int i = 0; i < MAX_USER_CARDS; i++)
		if (priv->cards[i].io_cnt || priv->cards[i].mem_cnt)
			return false;
	return priv->target == vga_default_device();
}

static ksu_id_t ksu_vga_save_file(struct ksu_save *s, struct file *file)
{
	struct ksu_vga_arbiter_rec rec = {
		.directory = ksu_device_dir_save(s, file, vga_arb_device.this_device),
	};

	if (!ksu_vga_has_initial_state(file->private_data))
		ksu_refuse_path(s, "device", &file->f_path,
				"holds a lock, or has chosen another adapter");
	return ksu_emit(s, vga_arbiter, 0, 0, &rec);
}

static struct file *ksu_vga_open_file(struct ksu_restore *r, struct ksu_object *obj,
				      unsigned int flags, const struct cred *cred)
{
	if (IS_ERR_OR_NULL(vga_arb_device.this_device))
		return ERR_PTR(-ENODEV);
	return ksu_device_open(r, ksu_rec(obj, vga_arbiter)->directory, vga_arb_device.this_device,
			       flags, cred);
}

static const struct ksu_kind ksu_vga_kind = {
	.owns_file	= ksu_vga_owns_file,
	.save_file	= ksu_vga_save_file,
	.open_file	= ksu_vga_open_file,
};

ksu_register_kind(vga_arbiter, ksu_vga_kind);
