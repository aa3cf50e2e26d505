// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores io_uring instances.
 *
 * No request is saved, because each task has waited for its requests before it parked.
 * What remains of a ring is little more than its memory, which is copied into the image.
 */

#include <linux/fdtable.h>
#include <linux/file.h>
#include <linux/io_uring.h>
#include <linux/mm.h>
#include <linux/sched/task.h>
#include <linux/sched/user.h>
#include <uapi/linux/io_uring.h>
#include <ksu/compat/io_uring.h>
#include <ksu/engine/feature.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/async_io.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/io_uring.h>
#include <ksu/kinds/mapper.h>
#include <ksu/kinds/task.h>
#include <ksu/schema/ring.h>

#include "../../../../io_uring/io_uring.h"
#include "../../../../io_uring/tctx.h"

/* Programs keep pointers into the rings, so every series must lay them out alike. */
static_assert(offsetof(struct io_rings, cq.head) == 8);
static_assert(offsetof(struct io_rings, cq_overflow) == 44);

/* The completions begin on the second cache line. Only lines of 64 bytes are supported. */
#define LAYOUT_IS_USUAL (offsetof(struct io_rings, cqes) == 64)

/* These flags only matter while a ring is being created, and are not saved. */
#define SETUP_ONLY_FLAGS (IORING_SETUP_CQSIZE | IORING_SETUP_CLAMP | IORING_SETUP_ATTACH_WQ)

bool ksu_io_uring_in_flight(struct task_struct *task)
{
	struct io_uring_task *tctx = task->io_uring;

	return tctx && percpu_counter_sum(&tctx->inflight) != tctx->cached_refs;
}

static const char *first_poll_name(struct io_hash_table *table)
{
	const char *name = NULL;

	for (unsigned int i = 0; i < BIT(table->hash_bits) && !name; i++) {
		struct io_hash_bucket *bucket = &table->hbs[i];

		spin_lock(&bucket->lock);
		if (bucket->list.first)
			name = io_uring_get_opcode(hlist_entry(bucket->list.first, struct io_kiocb,
							       hash_node)->opcode);
		spin_unlock(&bucket->lock);
	}
	return name;
}

/* Returns the opcode's name for a request that waits for an event or a timeout, or NULL. */
static const char *waiting_request_name(struct io_ring_ctx *ctx)
{
	const char *name;

	mutex_lock(&ctx->uring_lock);
	name = first_poll_name(&ctx->cancel_table_locked) ?: first_poll_name(&ctx->cancel_table);
	mutex_unlock(&ctx->uring_lock);

	if (!name && !list_empty_careful(&ctx->timeout_list))
		name = io_uring_get_opcode(IORING_OP_TIMEOUT);
	return name;
}

bool ksu_io_uring_may_complete(void)
{
	struct io_tctx_node *node;
	bool may_never_end = false;
	unsigned long index;

	if (!current->io_uring)
		return false;

	/* Task work may free @node, so it must not be used after io_run_task_work_sig(). */
	xa_for_each(&current->io_uring->xa, index, node) {
		may_never_end |= node->ctx->flags & IORING_SETUP_IOPOLL ||
				 waiting_request_name(node->ctx);
		if (node->ctx->submitter_task == current)
			io_run_task_work_sig(node->ctx);
	}
	io_run_task_work();
	return !may_never_end && ksu_io_uring_in_flight(current);
}

static void ring_check_task(struct ksu_save *s, struct task_struct *task, ksu_id_t id)
{
	struct io_tctx_node *node;
	const char *name = NULL;
	unsigned long index;

	if (!ksu_io_uring_in_flight(task))
		return;

	xa_for_each(&task->io_uring->xa, index, node)
		name = name ?: waiting_request_name(node->ctx);
	if (name)
		ksu_refuse(s, "an io_uring request (%s) that is still in flight cannot be carried",
			   name);
	else
		ksu_refuse(s, "an io_uring request that is still in flight cannot be carried");
}

/* Returns a description of something that @ctx has and that cannot be carried, or NULL. */
static const char *ring_blocker(struct io_ring_ctx *ctx)
{
	lockdep_assert_held(&ctx->uring_lock);

	if (ctx->flags & IORING_SETUP_SQPOLL)
		return "a polling thread (SQPOLL)";
	if (ctx->flags & IORING_SETUP_IOPOLL)
		return "polled I/O (IOPOLL)";
	if (ctx->buf_data)
		return "registered buffers";
	if (ctx->file_data)
		return "registered files";
	if (!xa_empty(&ctx->io_bl_xa))
		return "provided buffers";
	if (rcu_access_pointer(ctx->io_ev_fd))
		return "a registered eventfd";
	if (!xa_empty(&ctx->personalities))
		return "registered credentials";
	if (ctx->restrictions.registered)
		return "restrictions";
	if (ctx->iowq_limits_set)
		return "limits or an affinity for its workers";
	if (!llist_empty(&ctx->work_llist))
		return "completions that its issuer has yet to run";
	if (ksu_io_cqring_has_dropped(ctx))
		return "a dropped completion that it has yet to report";
	if (ctx->compat || !LAYOUT_IS_USUAL)
		return "an unusual layout";
	return ksu_ring_series_feature(ctx);
}

/* A process that has closed its descriptor of the ring may still have requests in flight. */
static void check_users(struct ksu_save *s, struct io_ring_ctx *ctx)
{
	struct io_tctx_node *node;

	guard(mutex)(&ctx->tctx_lock);
	list_for_each_entry(node, &ctx->tctx_list, ctx_node)
		if (!ksu_task_is_kept(node->task) && ksu_io_uring_in_flight(node->task))
			ksu_refuse(s, "the io_uring is in use by pid %d, which is not kept",
				   task_tgid_nr(node->task));
}

static size_t cqe_size(u64 flags)
{
	return sizeof(struct io_uring_cqe) * (flags & IORING_SETUP_CQE32 ? 2 : 1);
}

static void save_overflow(struct ksu_save *s, struct io_ring_ctx *ctx, struct ksu_blob *blob)
{
	size_t size = cqe_size(ctx->flags), room = 0;
	struct io_overflow_cqe *entry;

	spin_lock(&ctx->completion_lock);
	list_for_each_entry(entry, &ctx->cq_overflow_list, list)
		room += size;
	spin_unlock(&ctx->completion_lock);
	if (ksu_blob_reserve(s, room))
		return;

	/* The list can have grown only in a dry run, where other processes are not frozen. */
	spin_lock(&ctx->completion_lock);
	list_for_each_entry(entry, &ctx->cq_overflow_list, list)
		if (blob->len < room)
			ksu_blob_append(s, blob, &entry->cqe, size);
	spin_unlock(&ctx->completion_lock);
}

static ksu_id_t emit_ring(struct ksu_save *s, struct io_ring_ctx *ctx)
{
	struct ksu_io_uring_rec rec = {
		.flags = ctx->flags & ~SETUP_ONLY_FLAGS,
		.sq_entries = ctx->sq_entries,
		.cq_entries = ctx->cq_entries,
		.sq_head = ctx->cached_sq_head,
		.cq_tail = ctx->cached_cq_tail,
		.cq_extra = ctx->cq_extra,
		.issuer = ctx->submitter_task ? ksu_task_id(s, ctx->submitter_task) : 0,
		.accounted = ctx->user,
		.user = ctx->user ? from_kuid(&init_user_ns, ctx->user->uid) : 0,
		.drain_next = ctx->drain_next,
		.drain_disabled = ctx->drain_disabled,
	};

	lockdep_assert_held(&ctx->uring_lock);

	if (ctx->submitter_task && !rec.issuer)
		ksu_refuse(s, "the single issuer of the io_uring is gone or not kept");
	ksu_need(s, "io_uring_short_lines");
	if (ctx->flags & IORING_SETUP_NO_SQARRAY)
		ksu_need(s, "io_uring_no_sqarray");
	ksu_blob_append(s, &rec.rings, ctx->rings, ctx->n_ring_pages * PAGE_SIZE);
	ksu_blob_append(s, &rec.sqes, ctx->sq_sqes, ctx->n_sqe_pages * PAGE_SIZE);
	save_overflow(s, ctx, &rec.overflow);
	return ksu_emit(s, io_uring, 0, 0, &rec);
}

static ksu_id_t ring_save_file(struct ksu_save *s, struct file *file)
{
	struct io_ring_ctx *ctx = file->private_data;
	const char *blocker;

	if (!ksu_refuse_shared(s, file, "the io_uring"))
		check_users(s, ctx);

	guard(mutex)(&ctx->uring_lock);
	blocker = ring_blocker(ctx);
	if (!blocker)
		return emit_ring(s, ctx);
	ksu_refuse(s, "an io_uring with %s cannot be carried", blocker);
	return 0;
}

static const char *ring_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_io_uring_rec *rec = ksu_rec(obj, io_uring);
	u64 issuing = rec->flags & (IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_R_DISABLED);

	if (!is_power_of_2(rec->sq_entries) || !is_power_of_2(rec->cq_entries) ||
	    rec->overflow.len % cqe_size(rec->flags))
		return "a part of an io_uring has an impossible size";
	if (!!rec->issuer != (issuing == IORING_SETUP_SINGLE_ISSUER))
		return "the single issuer of an io_uring does not match its flags";
	if (!ksu_ring_flags_known(rec->flags))
		return "an io_uring has flags that this kernel lacks";
	return NULL;
}

/* Any memory that the new ring locks will count against the current address space. */
static struct file *create_ring(const struct ksu_io_uring_rec *rec)
{
	struct io_uring_params params = {
		.flags = rec->flags | IORING_SETUP_CQSIZE,
		.cq_entries = rec->cq_entries,
	};
	int fd = ksu_io_uring_create(rec->sq_entries, &params);
	struct file *file;

	if (fd < 0)
		return ERR_PTR(fd);
	file = fget(fd);
	close_fd(fd);
	if (file && io_is_uring_fops(file))
		return file;

	/* Another thread of the loader has closed or replaced the descriptor. */
	if (file)
		fput(file);
	return ERR_PTR(-EBADF);
}

static int restore_overflow(struct io_ring_ctx *ctx, const struct ksu_blob *blob)
{
	bool big = ctx->flags & IORING_SETUP_CQE32, added = true;

	for (size_t at = 0; at < blob->len && added; at += cqe_size(ctx->flags)) {
		const struct io_uring_cqe *cqe = blob->data + at;

		spin_lock(&ctx->completion_lock);
		added = ksu_io_cqring_event_overflow(ctx, cqe->user_data, cqe->res, cqe->flags,
						     big ? cqe->big_cqe[0] : 0,
						     big ? cqe->big_cqe[1] : 0);
		spin_unlock(&ctx->completion_lock);
		cond_resched();
	}
	return added ? 0 : -ENOMEM;
}

static int restore_queues(struct io_ring_ctx *ctx, const struct ksu_io_uring_rec *rec)
{
	if (!LAYOUT_IS_USUAL || rec->rings.len != ctx->n_ring_pages * PAGE_SIZE ||
	    rec->sqes.len != ctx->n_sqe_pages * PAGE_SIZE)
		return -EINVAL;

	memcpy((void *)ctx->rings, rec->rings.data, rec->rings.len);
	memcpy(ctx->sq_sqes, rec->sqes.data, rec->sqes.len);
	ctx->cached_sq_head = rec->sq_head;
	ctx->cached_cq_tail = rec->cq_tail;
	ctx->cq_extra = rec->cq_extra;
	ctx->drain_next = rec->drain_next;
	ctx->drain_active = rec->drain_next;
	ctx->drain_disabled = rec->drain_disabled;
	return restore_overflow(ctx, &rec->overflow);
}

static int restore_owners(struct ksu_restore *r, struct io_ring_ctx *ctx,
			  const struct ksu_io_uring_rec *rec)
{
	struct task_struct *issuer = ksu_restore_get(r, rec->issuer);

	if (rec->issuer) {
		if (IS_ERR_OR_NULL(issuer))
			return -ESRCH;
		put_task_struct(xchg(&ctx->submitter_task, get_task_struct(issuer)));
	}
	free_uid(ctx->user);
	ctx->user = rec->accounted ? alloc_uid(make_kuid(&init_user_ns, rec->user)) : NULL;
	return rec->accounted && !ctx->user ? -ENOMEM : 0;
}

static struct file *ring_open_file(struct ksu_restore *r, struct ksu_object *obj,
				   unsigned int flags, const struct cred *cred)
{
	const struct ksu_io_uring_rec *rec = ksu_rec(obj, io_uring);
	struct file *file = create_ring(rec);
	int err;

	if (IS_ERR(file))
		return file;

	err = restore_queues(file->private_data, rec) ?:
	      restore_owners(r, file->private_data, rec);
	if (err) {
		fput(file);
		return ERR_PTR(err);
	}
	return file;
}

static const struct ksu_kind ring_kind = {
	.stage		= KSU_STAGE_FILES,
	.save_task	= ring_check_task,
	.owns_file	= io_is_uring_fops,
	.save_file	= ring_save_file,
	.validate	= ring_validate,
	.open_file	= ring_open_file,
};

ksu_register_kind(io_uring, ring_kind);

/*
 * io_uring_mmap() always maps an area from its first page, and always maps all submission
 * entries. So it cannot restore a mapping that has been cut at the front, nor one that has
 * only some of those entries.
 */
static const char *mapping_blocker(struct vm_area_struct *vma)
{
	struct io_ring_ctx *ctx = vma->vm_file->private_data;

	switch (vma->vm_pgoff) {
	case PHYS_PFN(IORING_OFF_SQ_RING):
	case PHYS_PFN(IORING_OFF_CQ_RING):
		return NULL;
	case PHYS_PFN(IORING_OFF_SQES):
		if (vma_pages(vma) >= ctx->n_sqe_pages)
			return NULL;
	}
	return "a mapping of an io_uring's buffers, or of part of a ring,";
}

static struct ksu_mapper ring_mapper = {
	.owns_file	= io_is_uring_fops,
	.blocker	= mapping_blocker,
};

ksu_register_mapper(ring_mapper);
