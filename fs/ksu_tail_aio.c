// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores AIO contexts.
 *
 * A context is saved as the file behind the mapping of its ring. The aio_context_t
 * that the program has is the address of that mapping. No request is saved, because
 * the tasks have waited for theirs before they parked.
 *
 * From aio.c this needs struct kioctx throughout, and struct kioctx_table, struct
 * aio_ring, ioctx_alloc(), aio_ring_fops, aio_ring_mremap() and aio_max_nr.
 */

#include <ksu/compat/aio.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/async_io.h>
#include <ksu/kinds/mapper.h>
#include <ksu/kinds/without_limit.h>
#include <ksu/schema/ring.h>

/* Returns the first context of @mm that @match accepts, or NULL. */
static struct kioctx *ksu_aio_find(struct mm_struct *mm,
				   bool (*match)(struct kioctx *ctx, const void *key),
				   const void *key)
{
	struct kioctx_table *table = rcu_dereference(mm->ioctx_table);

	RCU_LOCKDEP_WARN(!rcu_read_lock_held(), "an AIO context is looked up outside RCU");

	for (unsigned int i = 0; table && i < table->nr; i++) {
		struct kioctx *ctx = rcu_dereference(table->table[i]);

		if (ctx && match(ctx, key))
			return ctx;
	}
	return NULL;
}

/*
 * Returns whether @ctx has a request in flight. A request drops its reference to
 * @ctx->reqs last of all, after it has signalled its eventfd. The context has two
 * references of its own, of which only one is in the per-CPU counters. As long as no
 * task submits a request, the counters only fall, so their sum is never too low.
 */
static bool ksu_aio_is_busy(struct kioctx *ctx, const void *unused)
{
	unsigned long __percpu *counts;
	unsigned long sum = 0;
	int cpu;

	if (!__ref_is_percpu(&ctx->reqs, &counts))
		return false;
	for_each_possible_cpu(cpu)
		sum += READ_ONCE(*per_cpu_ptr(counts, cpu));
	return sum != 1;
}

/* Returns whether @ctx has a poll request, which waits for an event that may never come. */
static bool ksu_aio_has_waiter(struct kioctx *ctx, const void *unused)
{
	return !list_empty_careful(&ctx->active_reqs);
}

static bool ksu_aio_has_file(struct kioctx *ctx, const void *file)
{
	return ctx->aio_ring_file == file;
}

bool ksu_aio_may_complete(void)
{
	guard(rcu)();
	return ksu_aio_find(current->mm, ksu_aio_is_busy, NULL) &&
	       !ksu_aio_find(current->mm, ksu_aio_has_waiter, NULL);
}

void ksu_aio_check(struct ksu_save *s, struct mm_struct *mm)
{
	guard(rcu)();
	if (ksu_aio_find(mm, ksu_aio_has_waiter, NULL))
		ksu_refuse(s, "an AIO request (POLL) that is still in flight cannot be carried");
	else if (ksu_aio_find(mm, ksu_aio_is_busy, NULL))
		ksu_refuse(s, "an AIO request that is still in flight cannot be carried");
}

static bool ksu_aio_owns_file(struct file *file)
{
	return file->f_op == &aio_ring_fops;
}

/* The ring lock keeps the pages from being migrated. */
static void ksu_aio_save_ring(struct ksu_save *s, struct kioctx *ctx, struct ksu_blob *blob)
{
	guard(mutex)(&ctx->ring_lock);
	for (long i = 0; i < ctx->nr_pages; i++)
		ksu_blob_append(s, blob, ksu_aio_ring_page(ctx, i), PAGE_SIZE);
}

/* A mapping leads to @file, so the context is looked for in the task that is being saved. */
static ksu_id_t ksu_aio_save_file(struct ksu_save *s, struct file *file)
{
	struct ksu_aio_context_rec rec = {};
	struct kioctx *ctx;

	scoped_guard(rcu)
		ctx = ksu_aio_find(s->where.task->mm, ksu_aio_has_file, file);
	if (!ctx) {
		ksu_refuse(s, "the ring of another process's AIO context cannot be carried");
		return 0;
	}

	rec.max_requests = ctx->max_reqs;
	rec.tail = ctx->tail;
	ksu_aio_save_ring(s, ctx, &rec.ring);
	return ksu_emit(s, aio_context, 0, 0, &rec);
}

static struct kioctx *ksu_aio_map(unsigned int max_requests)
{
	return ksu_without_limit(sysctl_max_map_count, INT_MAX, ioctx_alloc(max_requests));
}

/* Creates a context regardless of limits, which may be lower now than in the old kernel. */
static struct kioctx *ksu_aio_alloc(unsigned int max_requests)
{
	return ksu_without_limit(aio_max_nr, ULONG_MAX, ksu_aio_map(max_requests));
}

static void ksu_aio_restore_ring(struct kioctx *ctx, const struct ksu_aio_context_rec *rec)
{
	struct aio_ring *ring;
	unsigned int head;

	guard(mutex)(&ctx->ring_lock);
	for (long i = 0; i < ctx->nr_pages; i++)
		memcpy(ksu_aio_ring_page(ctx, i), rec->ring.data + i * PAGE_SIZE, PAGE_SIZE);

	ring = ksu_aio_ring_page(ctx, 0);
	ring->id = ctx->id;
	head = ring->head % ctx->nr_events;
	ctx->tail = rec->tail;
	ctx->completed_events = (ctx->tail + ctx->nr_events - head) % ctx->nr_events;
	atomic_sub(ctx->completed_events, &ctx->reqs_available);
}

/*
 * The new context belongs to the current address space, which frees it even after an
 * error. The mapping that ioctx_alloc() makes is removed, since the image has its own.
 */
static struct file *ksu_aio_open_file(struct ksu_restore *r, struct ksu_object *obj,
				      unsigned int flags, const struct cred *cred)
{
	const struct ksu_aio_context_rec *rec = ksu_rec(obj, aio_context);
	struct kioctx *ctx = ksu_aio_alloc(rec->max_requests);
	int err;

	if (IS_ERR(ctx))
		return ERR_CAST(ctx);
	percpu_ref_put(&ctx->users);

	err = vm_munmap(ctx->mmap_base, ctx->mmap_size);
	if (err)
		return ERR_PTR(err);
	if (rec->ring.len != ctx->mmap_size || rec->tail >= ctx->nr_events)
		return ERR_PTR(ksu_restore_fail(r, -EINVAL,
						"an AIO ring would change its size, as there are now %u possible CPUs",
						num_possible_cpus()));

	ksu_aio_restore_ring(ctx, rec);
	return get_file(ctx->aio_ring_file);
}

static const struct ksu_kind ksu_aio_kind = {
	.owns_file	= ksu_aio_owns_file,
	.save_file	= ksu_aio_save_file,
	.open_file	= ksu_aio_open_file,
};

ksu_register_kind(aio_context, ksu_aio_kind);

/* A child of fork() inherits the mapping of a ring, but not the context. */
static const char *ksu_aio_mapping_blocker(struct vm_area_struct *vma)
{
	struct kioctx *ctx;

	guard(rcu)();
	ctx = ksu_aio_find(vma->vm_mm, ksu_aio_has_file, vma->vm_file);
	if (!ctx)
		return "the ring of another process's AIO context";
	if (vma->vm_pgoff || vma->vm_start != ctx->mmap_base ||
	    vma->vm_end - vma->vm_start != ctx->mmap_size)
		return "a part of the ring of an AIO context";
	return NULL;
}

static struct ksu_mapper ksu_aio_mapper = {
	.owns_file	= ksu_aio_owns_file,
	.blocker	= ksu_aio_mapping_blocker,
	.attach		= aio_ring_mremap,
};

ksu_register_mapper(ksu_aio_mapper);
