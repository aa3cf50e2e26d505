// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores address spaces. The first task that moves into an address space
 * builds it, so that the kernel's memory for it is charged to that task's cgroup.
 */
#include <linux/binfmts.h>
#include <linux/file.h>
#include <linux/mempolicy.h>
#include <linux/module.h>
#include <linux/sched/coredump.h>
#include <linux/sched/signal.h>
#include <linux/user_namespace.h>
#include <uapi/linux/membarrier.h>
#include <ksu/kinds/async_io.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/mm.h>
#include <ksu/kinds/sandbox.h>
#include <ksu/kinds/vdso.h>

#include "memory.h"

static const struct ksu_flag mm_flags[] = {
	{ KSU_MM_NO_THP,		BIT(MMF_DISABLE_THP) },
	{ KSU_MM_MDWE,			KSU_MMF_MDWE, "mdwe" },
	{ KSU_MM_MDWE_NO_INHERIT,	KSU_MMF_MDWE_NO_INHERIT },
	{ KSU_MM_MERGE_ANY,		KSU_MMF_MERGE_ANY, "ksm_process" },
	{}
};

/* These bits of mm->flags are saved in some other way, or are the kernel's own bookkeeping. */
#define OTHER_FLAGS								\
	(MMF_DUMPABLE_MASK | MMF_DUMP_FILTER_MASK | KSU_MMF_TOPDOWN |		\
	 BIT(MMF_VM_MERGEABLE) | BIT(MMF_VM_HUGEPAGE) | BIT(MMF_HUGE_ZERO_PAGE) |	\
	 BIT(MMF_MULTIPROCESS) | BIT(MMF_HAS_PINNED) | BIT(MMF_RECALC_UPROBES))

#define MEMBARRIER(name) \
	{ MEMBARRIER_CMD_REGISTER_##name, KSU_MEMBARRIER_STATE(name), "membarrier" }

static const struct ksu_flag membarrier_flags[] = {
	MEMBARRIER(GLOBAL_EXPEDITED),
	MEMBARRIER(PRIVATE_EXPEDITED),
	MEMBARRIER(PRIVATE_EXPEDITED_SYNC_CORE),
	MEMBARRIER(PRIVATE_EXPEDITED_RSEQ),
	{}
};

/* The addresses that have the same name in the record and in struct mm_struct. */
#define FOR_EACH_ADDRESS(op)							\
	(op(start_code), op(end_code), op(start_data), op(end_data),		\
	 op(start_brk), op(brk), op(start_stack), op(arg_start), op(arg_end),	\
	 op(env_start), op(env_end), op(mmap_base), op(mmap_legacy_base))

#define SAVE_ADDRESS(name)	(rec->name = mm->name)
#define RESTORE_ADDRESS(name)	(mm->name = rec->name)
#define MAX_ADDRESS(name)	(highest = max(highest, rec->name))

u64 ksu_flags_save(struct ksu_save *s, const struct ksu_flag *table, unsigned long live)
{
	u64 saved = 0;

	for (; table->saved; table++) {
		if (!table->live || (live & table->live) != table->live)
			continue;
		saved |= table->saved;
		if (table->feature)
			ksu_need(s, table->feature);
	}
	return saved;
}

unsigned long ksu_flags_restore(const struct ksu_flag *table, u64 saved)
{
	unsigned long live = 0;

	for (; table->saved; table++) {
		if (saved & table->saved)
			live |= table->live;
	}
	return live;
}

static void check_sharers(struct ksu_save *s, struct task_struct *task)
{
	struct task_struct *p, *t;

	if (atomic_read(&task->mm->mm_users) <= atomic_read(&task->signal->live))
		return;
	guard(rcu)();
	for_each_process_thread(p, t) {
		if (READ_ONCE(t->mm) == task->mm && !ksu_task_is_kept(t)) {
			ksu_refuse(s, "its memory is shared with pid %d, which is not kept",
				   task_tgid_nr(t));
			return;
		}
	}
}

static void check_mm(struct ksu_save *s, struct mm_struct *mm)
{
	unsigned long known = ksu_flags_restore(mm_flags, KSU_MM_FLAGS) | OTHER_FLAGS;
	unsigned long unknown = READ_ONCE(mm->flags) & ~known;

	if (unknown & BIT(MMF_HAS_UPROBES))
		ksu_refuse(s, "uprobes cannot be carried");
	else if (unknown)
		ksu_refuse(s, "the address space flags %#lx cannot be carried", unknown);
	if (mm->def_flags & ~ksu_flags_restore(ksu_vma_flags, KSU_VMA_DEFAULTS))
		ksu_refuse(s, "the default mapping flags %#lx cannot be carried", mm->def_flags);
	if (mm->task_size != TASK_SIZE_MAX)
		ksu_refuse(s, "a 32-bit address space cannot be carried");
	if (atomic64_read(&mm->pinned_vm))
		ksu_refuse(s, "memory pinned for a device cannot be carried");
	if (IS_ENABLED(CONFIG_AIO))
		ksu_aio_check(s, mm);
}

/* Returns the size of the auxiliary vector up to AT_NULL. The array's size varies by kernel. */
static size_t auxv_size(struct mm_struct *mm)
{
	size_t words = 0;

	while (words < AT_VECTOR_SIZE - 2 && mm->saved_auxv[words] != AT_NULL)
		words += 2;
	return words * sizeof(mm->saved_auxv[0]);
}

static void describe_mm(struct ksu_save *s, struct mm_struct *mm, struct ksu_mm_rec *rec)
{
	FOR_EACH_ADDRESS(SAVE_ADDRESS);
	rec->auxv = (struct ksu_bytes){ mm->saved_auxv, auxv_size(mm) };
	ksu_need_amount(s, "auxv_entries", rec->auxv.len / (2 * sizeof(long)));
	rec->flags = ksu_flags_save(s, mm_flags, mm->flags);
	if (ksu_mm_is_bottom_up(mm))
		rec->flags |= KSU_MM_BOTTOM_UP;
	rec->vma_defaults = ksu_flags_save(s, ksu_vma_flags, mm->def_flags);
	rec->dumpable = get_dumpable(mm);
	rec->dump_filter = (mm->flags & MMF_DUMP_FILTER_MASK) >> MMF_DUMP_FILTER_SHIFT;
	rec->membarrier = ksu_flags_save(s, membarrier_flags, ksu_membarrier_state(mm));
	rec->peak_rss = get_mm_hiwater_rss(mm);
	rec->peak_size = get_mm_hiwater_vm(mm);
}

ksu_id_t ksu_mm_save(struct ksu_save *s, struct task_struct *task)
{
	struct mm_struct *mm = task->mm;
	struct ksu_mm_rec rec = {};
	struct file *exe;
	ksu_id_t id;

	if (!ksu_save_once(s, mm, mm, &id))
		return id;
	check_sharers(s, task);
	check_mm(s, mm);
	if (ksu_swap_check(s, mm, get_mm_counter(mm, MM_SWAPENTS)))
		ksu_vmas_save(s, mm, id);
	ksu_vdso_save(s, mm, id);
	ksu_arch_mm_save(s, mm, id);
	ksu_user_ns_save_for(s, mm->user_ns, id);

	describe_mm(s, mm, &rec);
	exe = get_mm_exe_file(mm);
	if (exe) {
		rec.exe = ksu_file_save(s, exe);
		fput(exe);
	}
	return ksu_emit(s, mm, id, 0, &rec);
}

static const char *mm_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_mm_rec *rec = ksu_rec(obj, mm);
	u64 highest = 0;

	FOR_EACH_ADDRESS(MAX_ADDRESS);
	if (highest > TASK_SIZE_MAX || !PAGE_ALIGNED(rec->mmap_base | rec->mmap_legacy_base))
		return "an address space has an impossible layout";
	if (rec->arg_start > rec->arg_end || rec->env_start > rec->env_end)
		return "the arguments or the environment end before they start";
	if (rec->auxv.len % (2 * sizeof(long)) ||
	    rec->auxv.len > (AT_VECTOR_SIZE - 2) * sizeof(long))
		return "an auxiliary vector has an impossible size";
	return NULL;
}

static struct mm_struct *alloc_mm(const struct ksu_mm_rec *rec, struct user_namespace *user_ns)
{
	struct rlimit stack = { _STK_LIM, RLIM_INFINITY };
	struct mm_struct *mm = mm_alloc();

	if (!mm)
		return NULL;
	/* Inherit no flags from the loader. This also leaves the address space not dumpable. */
	mm->flags = 0;
	mm->def_flags = 0;
	put_user_ns(mm->user_ns);
	mm->user_ns = get_user_ns(user_ns);
	mm->task_size = TASK_SIZE_MAX;
	arch_pick_mmap_layout(mm, &stack);
	ksu_mm_set_bottom_up(mm, rec->flags & KSU_MM_BOTTOM_UP);
	FOR_EACH_ADDRESS(RESTORE_ADDRESS);
	if (rec->auxv.len)
		memcpy(mm->saved_auxv, rec->auxv.data, rec->auxv.len);
	mm->hiwater_rss = rec->peak_rss;
	mm->hiwater_vm = rec->peak_size;
	ksu_set_membarrier_state(mm, ksu_flags_restore(membarrier_flags, rec->membarrier));
	lru_gen_add_mm(mm);
	return mm;
}

static int restore_exe(struct ksu_restore *r, ksu_id_t id)
{
	struct file *exe = ksu_restore_get(r, id);

	if (IS_ERR_OR_NULL(exe))
		return PTR_ERR_OR_ZERO(exe);
	if (!S_ISREG(file_inode(exe)->i_mode))
		return ksu_restore_fail(r, -EINVAL, "the program %pD is not a regular file", exe);
	if (set_mm_exe_file(current->mm, exe))
		return ksu_restore_fail(r, -ETXTBSY, "the program %pD is open for writing", exe);
	return 0;
}

/* This must run last, because the settings apply to new mappings and not to restored ones. */
static int restore_defaults(struct mm_struct *mm, const struct ksu_mm_rec *rec)
{
	int err = 0;

	mmap_write_lock(mm);
	mm->def_flags = ksu_flags_restore(ksu_vma_flags, rec->vma_defaults);
	set_mask_bits(&mm->flags, 0, ksu_flags_restore(mm_flags, rec->flags) |
				     rec->dump_filter << MMF_DUMP_FILTER_SHIFT);
	if (rec->flags & KSU_MM_MERGE_ANY)
		err = ksu_enable_merging(mm);
	mmap_write_unlock(mm);
	return err;
}

static int fill_mm(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_mm_rec *rec = ksu_rec(obj, mm);
	struct ksu_object *vma;
	int err;

	err = ksu_arch_mm_restore(r, obj, current->mm);
	if (err)
		return err;
	ksu_for_each_child(vma, obj, vma) {
		err = ksu_vma_restore(r, vma);
		if (err)
			return err;
	}
	err = ksu_vdso_restore(r, obj);
	if (err)
		return err;
	err = restore_exe(r, rec->exe);
	if (err)
		return err;
	return restore_defaults(current->mm, rec);
}

int ksu_mm_install(struct ksu_restore *r, ksu_id_t id)
{
	struct ksu_object *obj = ksu_image_object(&r->image, id);
	/* The binfmt writes core dumps. The loader's will do, as it is a native ELF program too. */
	struct linux_binfmt *binfmt = current->mm->binfmt;
	struct user_namespace *user_ns;
	struct mm_struct *mm;

	if (!obj)
		return ksu_restore_fail(r, -EINVAL, "a live task has no address space");
	/* The task has inherited the loader's NUMA policy as well as its memory. */
	numa_default_policy();
	mm = obj->live;
	if (mm) {
		/*
		 * The bit says that several processes share @mm. If they do not, it only
		 * makes a write to oom_score_adj search for them.
		 */
		if (thread_group_leader(current))
			set_bit(MMF_MULTIPROCESS, &mm->flags);
		ksu_switch_mm(mm);
		return 0;
	}

	user_ns = ksu_user_ns_of(r, obj);
	if (IS_ERR(user_ns))
		return PTR_ERR(user_ns);
	mm = alloc_mm(ksu_rec(obj, mm), user_ns);
	if (!mm)
		return -ENOMEM;
	obj->live = mm;
	ksu_switch_mm(mm);
	set_binfmt(binfmt);
	return fill_mm(r, obj);
}

void ksu_mm_restore_dumpable(struct ksu_restore *r, ksu_id_t id)
{
	struct ksu_object *obj = ksu_image_object(&r->image, id);

	if (obj && obj->live)
		set_dumpable(obj->live, ksu_rec(obj, mm)->dumpable);
}

/*
 * mm_post_commit() still uses the struct mm_struct. Only the structure is pinned for
 * it, so that the mappings are freed as usual when the last task exits.
 */
static void mm_put(struct ksu_restore *r, struct ksu_object *obj)
{
	if (!obj->live)
		return;
	if (r->committed)
		mmgrab(obj->live);
	mmput(obj->live);
}

static void mm_post_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	struct ksu_object *vma;

	if (obj->live) {
		ksu_for_each_child(vma, obj, vma)
			ksu_resident_read_ahead(r, vma);
		mmdrop(obj->live);
	}
	/* This comes after all read-ahead, which the running tasks may be waiting for. */
	if (!ksu_image_next(&r->image, obj, KSU_TYPE_mm))
		ksu_anon_add_to_lru(r);
}

/* An anon_set has nothing that could fail, and only ties a process to those that it forked. */
static const struct ksu_kind mm_kind = {
	.stage		= KSU_STAGE_MEMORY,
	.prepare	= ksu_swap_prepare,
	.validate	= mm_validate,
	.put		= mm_put,
	.post_commit	= mm_post_commit,
	.independent_of	= KSU_TYPE_anon_set,
};
ksu_register_kind(mm, mm_kind);
