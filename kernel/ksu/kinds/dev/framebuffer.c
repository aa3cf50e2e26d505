// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the framebuffers that the firmware has set up (vesafb and efifb).
 *
 * Such a framebuffer is plain memory in a fixed mode, and kexec passes the mode on to
 * the next kernel. Every other framebuffer has a driver with state of its own, and is
 * refused.
 */

#include <linux/fb.h>
#include <linux/file.h>
#include <linux/io.h>
#include <linux/major.h>
#include <ksu/engine/feature.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/mapper.h>
#include <ksu/schema/console.h>

/* The size of one entry of the colour map: red, green and blue. */
#define COLOR_BYTES (3 * sizeof(u16))

/* Returns the feature that stands for the driver of @info, or NULL if that is not supported. */
static const char *feature_of(const struct fb_info *info)
{
	if (!strcmp(info->fix.id, "VESA VGA"))
		return "vesafb";
	return strcmp(info->fix.id, "EFI VGA") ? NULL : "efifb";
}

static bool is_framebuffer(const struct inode *inode)
{
	return S_ISCHR(inode->i_mode) && imajor(inode) == FB_MAJOR;
}

static bool fb_owns_file(struct file *file)
{
	return is_framebuffer(file_inode(file));
}

/* The picture must be copied, because the next kernel's console draws over it. */
static void save_picture(struct ksu_save *s, struct fb_info *info, struct ksu_blob *blob)
{
	void *page = ksu_save_alloc(s, PAGE_SIZE);

	lockdep_assert_held(&info->lock);

	for (size_t at = 0; page && at < info->fix.smem_len; at += PAGE_SIZE) {
		size_t len = min(info->fix.smem_len - at, PAGE_SIZE);

		memcpy_fromio(page, info->screen_base + at, len);
		ksu_blob_append(s, blob, page, len);
		cond_resched();
	}
}

static ksu_id_t save_framebuffer(struct ksu_save *s, struct fb_info *info)
{
	struct ksu_framebuffer_rec rec = {
		.mode = KSU_BYTES_OF(info->var),
		.line_length = info->fix.line_length,
		.size = info->fix.smem_len,
	};
	ksu_id_t id;

	if (!ksu_save_once(s, framebuffer, info, &id))
		return id;

	guard(mutex)(&info->lock);
	ksu_blob_append(s, &rec.colors, info->cmap.red, info->cmap.len * sizeof(u16));
	ksu_blob_append(s, &rec.colors, info->cmap.green, info->cmap.len * sizeof(u16));
	ksu_blob_append(s, &rec.colors, info->cmap.blue, info->cmap.len * sizeof(u16));
	/* Video memory is slow to read, and nothing in it could block the update. */
	if (!s->dry_run)
		save_picture(s, info, &rec.picture);
	return ksu_emit(s, framebuffer, id, 0, &rec);
}

static ksu_id_t fb_save_file(struct ksu_save *s, struct file *file)
{
	struct fb_info *info = file->private_data;
	struct ksu_framebuffer_file_rec rec;
	char why[64];

	if (d_unlinked(file->f_path.dentry)) {
		ksu_refuse_path(s, "framebuffer", &file->f_path, "is gone");
		return 0;
	}
	if (!feature_of(info)) {
		snprintf(why, sizeof(why), "cannot be carried (driver %.16s)", info->fix.id);
		ksu_refuse_path(s, "framebuffer", &file->f_path, why);
		return 0;
	}
	ksu_need(s, feature_of(info));
	rec.path = ksu_path_save(s, &file->f_path);
	rec.framebuffer = save_framebuffer(s, info);
	return ksu_emit(s, framebuffer_file, 0, 0, &rec);
}

static const char *fb_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_framebuffer_rec *rec = ksu_rec(obj, framebuffer);

	if (rec->mode.len != sizeof(struct fb_var_screeninfo) || rec->colors.len % COLOR_BYTES ||
	    rec->colors.len / COLOR_BYTES > U16_MAX || rec->picture.len > rec->size)
		return "a part of a framebuffer has an impossible size";
	return NULL;
}

static bool has_mode(const struct fb_info *info, const struct ksu_framebuffer_rec *rec)
{
	const struct fb_var_screeninfo *old = rec->mode.data, *new = &info->var;

	/* Compare the fields from the resolution to the pixel layout. The rest is timing. */
	return !memcmp(old, new, offsetofend(struct fb_var_screeninfo, nonstd)) &&
	       info->fix.line_length == rec->line_length && info->fix.smem_len >= rec->size;
}

static int check_mode(struct ksu_restore *r, struct file *file,
		      const struct ksu_framebuffer_rec *rec)
{
	const struct fb_var_screeninfo *old = rec->mode.data;
	struct fb_info *info = file->private_data;

	if (feature_of(info) && has_mode(info, rec))
		return 0;
	return ksu_restore_fail(r, -ESTALE,
				"framebuffer %pD had %ux%ux%u in %u KiB, and has %ux%ux%u in %u (%.16s)",
				file, old->xres, old->yres, old->bits_per_pixel, rec->size / SZ_1K,
				info->var.xres, info->var.yres, info->var.bits_per_pixel,
				info->fix.smem_len / SZ_1K, info->fix.id);
}

static struct file *fb_open_file(struct ksu_restore *r, struct ksu_object *obj,
				 unsigned int flags, const struct cred *cred)
{
	const struct ksu_framebuffer_file_rec *rec = ksu_rec(obj, framebuffer_file);
	struct ksu_object *fb = ksu_image_object(&r->image, rec->framebuffer);
	const struct path *path = ksu_restore_get(r, rec->path);
	struct file *file;
	int err;

	if (IS_ERR(path))
		return ERR_CAST(path);
	if (flags & O_PATH || !is_framebuffer(d_inode(path->dentry)))
		return ERR_PTR(-ENXIO);
	file = dentry_open(path, flags, cred);
	if (IS_ERR(file)) {
		ksu_restore_fail(r, PTR_ERR(file), "cannot open %pd: %pe", path->dentry, file);
		return file;
	}

	err = check_mode(r, file, ksu_rec(fb, framebuffer));
	if (err) {
		fput(file);
		return ERR_PTR(err);
	}
	if (!fb->live)
		fb->live = get_file(file);
	return file;
}

static void draw(struct fb_info *info, const struct ksu_framebuffer_rec *rec)
{
	struct fb_cmap cmap = { .len = rec->colors.len / COLOR_BYTES };

	cmap.red = (u16 *)rec->colors.data;
	cmap.green = cmap.red + cmap.len;
	cmap.blue = cmap.green + cmap.len;

	guard(mutex)(&info->lock);
	if (cmap.len)
		fb_set_cmap(&cmap, info);
	memcpy_toio(info->screen_base, rec->picture.data, rec->picture.len);
}

/* This runs after the consoles' commit. They have drawn their text or stopped drawing by now. */
static void fb_commit_all(struct ksu_restore *r)
{
	struct ksu_object *obj;

	ksu_for_each_object(obj, &r->image, framebuffer) {
		struct file *file = obj->live;

		if (file)
			draw(file->private_data, ksu_rec(obj, framebuffer));
	}
}

static void fb_put(struct ksu_restore *r, struct ksu_object *obj)
{
	if (obj->live)
		fput(obj->live);
}

static const struct ksu_kind fb_kind = {
	.stage		= KSU_STAGE_DEVICES,
	.validate	= fb_validate,
	.commit_all	= fb_commit_all,
	.put		= fb_put,
};

ksu_register_kind(framebuffer, fb_kind);

static const struct ksu_kind fb_file_kind = {
	.owns_file	= fb_owns_file,
	.save_file	= fb_save_file,
	.open_file	= fb_open_file,
};

ksu_register_kind(framebuffer_file, fb_file_kind);

static struct ksu_mapper fb_mapper = {
	.owns_file = fb_owns_file,
};

ksu_register_mapper(fb_mapper);
