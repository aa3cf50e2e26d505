// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores signalfds. The pending signals are saved with the tasks. It needs
 * the host's struct signalfd_ctx and signalfd_fops.
 */

#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/schema/fs.h>

static bool ksu_signalfd_owns_file(struct file *file)
{
	return file->f_op == &signalfd_fops;
}

static ksu_id_t ksu_signalfd_save_file(struct ksu_save *s, struct file *file)
{
	struct signalfd_ctx *ctx = file->private_data;
	struct ksu_signalfd_rec rec = {};

	/* The mask in the context is inverted: it has the signals that are not reported. */
	for (int sig = 1; sig <= BITS_PER_TYPE(rec.signals); sig++)
		if (!sigismember(&ctx->sigmask, sig))
			rec.signals |= BIT_ULL(sig - 1);
	return ksu_emit(s, signalfd, 0, 0, &rec);
}

static struct file *ksu_signalfd_open_file(struct ksu_restore *r, struct ksu_object *obj,
					   unsigned int flags, const struct cred *cred)
{
	const struct ksu_signalfd_rec *rec = ksu_rec(obj, signalfd);
	struct signalfd_ctx *ctx = kmalloc(sizeof(*ctx), GFP_KERNEL);
	struct file *file;

	if (!ctx)
		return ERR_PTR(-ENOMEM);
	sigfillset(&ctx->sigmask);
	for (int sig = 1; sig <= BITS_PER_TYPE(rec->signals); sig++)
		if (rec->signals & BIT_ULL(sig - 1) && !sig_kernel_only(sig))
			sigdelset(&ctx->sigmask, sig);

	file = anon_inode_getfile("[signalfd]", &signalfd_fops, ctx, O_RDWR);
	if (IS_ERR(file))
		kfree(ctx);
	else if (signalfd_fops.read_iter)
		file->f_mode |= FMODE_NOWAIT;
	return file;
}

static const struct ksu_kind ksu_signalfd_kind = {
	.owns_file	= ksu_signalfd_owns_file,
	.save_file	= ksu_signalfd_save_file,
	.open_file	= ksu_signalfd_open_file,
};

ksu_register_kind(signalfd, ksu_signalfd_kind);
