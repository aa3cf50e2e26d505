// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores eventfds. It needs the host's struct eventfd_ctx, eventfd_fops,
 * eventfd_ida and eventfd_free_ctx().
 */

#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/schema/fs.h>

static bool ksu_eventfd_owns_file(struct file *file)
{
	return file->f_op == &eventfd_fops;
}

static ksu_id_t ksu_eventfd_save_file(struct ksu_save *s, struct file *file)
{
	struct eventfd_ctx *ctx = file->private_data;
	struct ksu_eventfd_rec rec = { .semaphore = ctx->flags & EFD_SEMAPHORE };

	ksu_refuse_shared(s, file, "the eventfd");
	if (kref_read(&ctx->kref) > 1)
		ksu_refuse(s, "the eventfd is in use by the kernel");
	scoped_guard(spinlock_irq, &ctx->wqh.lock)
		rec.count = ctx->count;
	return ksu_emit(s, eventfd, 0, 0, &rec);
}

static struct file *ksu_eventfd_open_file(struct ksu_restore *r, struct ksu_object *obj,
					  unsigned int flags, const struct cred *cred)
{
	const struct ksu_eventfd_rec *rec = ksu_rec(obj, eventfd);
	struct eventfd_ctx *ctx = kmalloc(sizeof(*ctx), GFP_KERNEL);
	struct file *file;

	if (!ctx)
		return ERR_PTR(-ENOMEM);
	kref_init(&ctx->kref);
	init_waitqueue_head(&ctx->wqh);
	ctx->count = rec->count;
	ctx->flags = rec->semaphore ? EFD_SEMAPHORE : 0;
	ctx->id = ida_alloc(&eventfd_ida, GFP_KERNEL);

	file = anon_inode_getfile("[eventfd]", &eventfd_fops, ctx, O_RDWR);
	if (IS_ERR(file))
		eventfd_free_ctx(ctx);
	else
		file->f_mode |= FMODE_NOWAIT;
	return file;
}

static const struct ksu_kind ksu_eventfd_kind = {
	.owns_file	= ksu_eventfd_owns_file,
	.save_file	= ksu_eventfd_save_file,
	.open_file	= ksu_eventfd_open_file,
};

ksu_register_kind(eventfd, ksu_eventfd_kind);
