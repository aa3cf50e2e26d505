// SPDX-License-Identifier: GPL-2.0
/* Saves and restores the mappings of an address space. */
#include <linux/ctype.h>
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/hugetlb.h>
#include <linux/major.h>
#include <linux/mman.h>
#include <linux/pkeys.h>
#include <linux/secretmem.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/hugetlb.h>
#include <ksu/kinds/mapper.h>
#include <ksu/kinds/vdso.h>

#include "memory.h"

#define DEV_ZERO MKDEV(MEM_MAJOR, 5)

const struct ksu_flag ksu_vma_flags[] = {
	{ KSU_VMA_READ,			VM_READ },
	{ KSU_VMA_WRITE,		VM_WRITE },
	{ KSU_VMA_EXEC,			VM_EXEC },
	{ KSU_VMA_SHARED,		VM_MAYSHARE },
	{ KSU_VMA_MAY_READ,		VM_MAYREAD },
	{ KSU_VMA_MAY_WRITE,		VM_MAYWRITE },
	{ KSU_VMA_MAY_EXEC,		VM_MAYEXEC },
	{ KSU_VMA_GROWS_DOWN,		VM_GROWSDOWN },
	{ KSU_VMA_ACCOUNTED,		VM_ACCOUNT },
	{ KSU_VMA_NO_RESERVE,		VM_NORESERVE },
	{ KSU_VMA_LOCKED,		VM_LOCKED },
	{ KSU_VMA_LOCK_ON_FAULT,	VM_LOCKONFAULT },
	{ KSU_VMA_SEQUENTIAL,		VM_SEQ_READ },
	{ KSU_VMA_RANDOM,		VM_RAND_READ },
	{ KSU_VMA_DONT_FORK,		VM_DONTCOPY },
	{ KSU_VMA_WIPE_ON_FORK,		VM_WIPEONFORK },
	{ KSU_VMA_DONT_DUMP,		VM_DONTDUMP },
	{ KSU_VMA_HUGE,			VM_HUGEPAGE, "thp" },
	{ KSU_VMA_NO_HUGE,		VM_NOHUGEPAGE },
	{ KSU_VMA_MERGEABLE,		IS_ENABLED(CONFIG_KSM) ? VM_MERGEABLE : 0, "ksm" },
	{ KSU_VMA_DROPPABLE,		VM_DROPPABLE },
	{ KSU_VMA_SEALED,		VM_SEALED, "mseal" },
	{}
};

/* These flags are not saved, because the restore derives them from the rest of the record. */
#define DERIVED_FLAGS (VM_SHARED | VM_SOFTDIRTY | ARCH_VM_PKEY_FLAGS)
/* If the file has a struct ksu_mapper, its f_op->mmap() sets these flags again. */
#define MAPPER_FLAGS (VM_SPECIAL | VM_PAT)
/* So does that of hugetlbfs for these. */
#define HUGETLB_FLAGS (VM_HUGETLB | VM_DONTEXPAND)

/* The registered mappers. Only initcalls change the list, so it has no lock. */
static LIST_HEAD(mappers);

void __init ksu_mapper_add(struct ksu_mapper *mapper)
{
	list_add(&mapper->node, &mappers);
}

static const struct ksu_mapper *mapper_of(struct file *file)
{
	const struct ksu_mapper *mapper;

	list_for_each_entry(mapper, &mappers, node)
		if (file && mapper->owns_file(file))
			return mapper;
	return NULL;
}

/* Returns whether mappings of @file hold only ordinary pages, so that f_op->mmap() suffices. */
static bool is_mappable(struct file *file)
{
	struct inode *inode = file_inode(file);

	if (S_ISCHR(inode->i_mode))
		return inode->i_rdev == DEV_ZERO;
	return S_ISREG(inode->i_mode) && !IS_DAX(inode) && file->f_op->mmap;
}

/* Returns a description of @vma if it is of a known sort that cannot be carried, or else NULL. */
static const char *vma_blocker(struct vm_area_struct *vma)
{
	const struct ksu_mapper *mapper = mapper_of(vma->vm_file);

	mmap_assert_locked(vma->vm_mm);

	if (mapper && mapper->blocker)
		return mapper->blocker(vma);
	if (vma->vm_flags & (VM_UFFD_MISSING | VM_UFFD_WP | VM_UFFD_MINOR))
		return "memory registered with userfaultfd";
	if (vma->vm_flags & VM_SHADOW_STACK)
		return "a shadow stack";
	if (vma_is_secretmem(vma))
		return "secret memory";
	if (vma_is_dax(vma))
		return "a DAX mapping";
	if (!vma->vm_file && !vma_is_anonymous(vma))
		return "a special mapping of the kernel's";
	return NULL;
}

static bool can_map_again(struct vm_area_struct *vma)
{
	if (mapper_of(vma->vm_file))
		return vma->vm_flags & VM_MAYSHARE;
	if (is_vm_hugetlb_page(vma))
		return true;
	return is_mappable(vma->vm_file) && !(vma->vm_flags & VM_SPECIAL);
}

static bool check_vma(struct ksu_save *s, struct vm_area_struct *vma)
{
	unsigned long known = ksu_flags_restore(ksu_vma_flags, KSU_VMA_FLAGS) | DERIVED_FLAGS;
	const char *blocker = vma_blocker(vma);
	struct file *file = vma->vm_file;

	if (mapper_of(file))
		known |= MAPPER_FLAGS;
	if (is_vm_hugetlb_page(vma))
		known = (known | HUGETLB_FLAGS) & ~KSU_NOT_FOR_HUGETLB;

	if (blocker)
		ksu_refuse(s, "%s cannot be carried", blocker);
	else if (file && !can_map_again(vma))
		ksu_refuse(s, "a mapping of %pD cannot be carried", file);
	else if (vma->vm_flags & ~known)
		ksu_refuse(s, "the mapping flags %#lx cannot be carried", vma->vm_flags & ~known);
	else
		return true;
	return false;
}

/*
 * Saving a file takes locks that must not nest inside the mmap lock. So this may
 * drop the lock for a while, and the caller must not use @vma afterwards.
 */
static void save_vma(struct ksu_save *s, struct vm_area_struct *vma, ksu_id_t mm_id)
{
	struct mm_struct *mm = vma->vm_mm;
	struct file *file = vma->vm_file;
	ksu_id_t id = ksu_save_new_id(s);
	char name[KSU_VMA_NAME_MAX + 1];
	struct ksu_vma_rec rec = {
		.start = vma->vm_start,
		.end = vma->vm_end,
		.flags = ksu_flags_save(s, ksu_vma_flags, vma->vm_flags),
		.pgoff = vma->vm_pgoff,
		.pkey = vma_pkey(vma),
		.name = name,
	};

	mmap_assert_locked(mm);

	strscpy(name, ksu_vma_name(vma), sizeof(name));
	if (*name)
		ksu_need(s, file ? "anon_shmem_name" : "anon_vma_name");
	if (rec.pkey)
		ksu_need(s, "pkeys");
	if (IS_ENABLED(CONFIG_NUMA))
		ksu_policy_save_vma(s, vma, id);
	if (is_vm_hugetlb_page(vma))
		ksu_hugetlb_reserve_save(s, vma, id);
	if (!mapper_of(file)) {
		ksu_anon_save(s, vma, &rec);
		ksu_resident_save(s, vma, &rec.resident);
	}
	if (file) {
		get_file(file);
		mmap_read_unlock(mm);
		rec.file = ksu_file_save(s, file);
		fput(file);
		mmap_read_lock(mm);
	}
	ksu_emit(s, vma, id, mm_id, &rec);
}

void ksu_vmas_save(struct ksu_save *s, struct mm_struct *mm, ksu_id_t mm_id)
{
	struct ksu_where outer = s->where;
	struct vm_area_struct *vma;
	unsigned long addr = 0;

	s->where.kind = KSU_BLOCKER_MAPPING;
	mmap_read_lock(mm);
	while ((vma = find_vma(mm, addr))) {
		addr = vma->vm_end;
		s->where.start = vma->vm_start;
		s->where.end = vma->vm_end;
		if (!ksu_vdso_owns(vma) && check_vma(s, vma))
			save_vma(s, vma, mm_id);
		cond_resched();
	}
	mmap_read_unlock(mm);
	s->where = outer;
}

static const char *validate_flags(const struct ksu_vma_rec *rec)
{
	unsigned long flags = ksu_flags_restore(ksu_vma_flags, rec->flags);

	if ((flags & VM_MAYSHARE) && !rec->file)
		return "a shared mapping has no file";
	if ((flags & VM_MAYSHARE) && (flags & (VM_ACCOUNT | VM_WIPEONFORK | VM_MERGEABLE)))
		return "a shared mapping has the flags of a private one";
	if (rec->file && (flags & (VM_GROWSDOWN | VM_DROPPABLE)))
		return "a mapping of a file has the flags of an anonymous one";
	if ((flags & VM_WRITE) && !(flags & VM_MAYWRITE))
		return "a mapping is writable, but lacks the permission to write";
	return NULL;
}

/* Applies the rule of PR_SET_VMA_ANON_NAME, which keeps /proc/PID/maps easy to parse. */
static const char *validate_name(const char *name)
{
	for (; *name; name++) {
		if (!isascii(*name) || !isprint(*name) || strchr("\\`$[]", *name))
			return "a mapping has an impossible name";
	}
	return NULL;
}

static const char *vma_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_object *next = ksu_next_of_type(obj->sibling, KSU_TYPE_vma);
	const struct ksu_vma_rec *rec = ksu_rec(obj, vma);
	u64 nr = PHYS_PFN(rec->end - rec->start);
	const char *reason;

	if (!PAGE_ALIGNED(rec->start | rec->end) || rec->start >= rec->end ||
	    rec->end > TASK_SIZE_MAX)
		return "a mapping has an impossible range";
	if (next && ksu_rec(next, vma)->start < rec->end)
		return "mappings overlap or are out of order";
	if (rec->pgoff > ULONG_MAX - nr)
		return "a mapping has an impossible offset";
	if (rec->resident.len && !rec->file)
		return "a mapping lists resident pages of a file, but has no file";
	reason = validate_flags(rec) ?: validate_name(rec->name);
	if (reason)
		return reason;
	return ksu_anon_validate(rec) ?: ksu_extents_validate(&rec->resident, 0, nr, 0);
}

static int attach_file(struct vm_area_struct *vma, struct file *file)
{
	if (!(file->f_mode & FMODE_READ))
		return -ENODEV;
	if (vma->vm_flags & VM_MAYSHARE) {
		if (file->f_mode & FMODE_WRITE)
			vm_flags_set(vma, VM_SHARED);
		else if (vma->vm_flags & VM_MAYWRITE)
			return -EACCES;
	}
	if (vma_is_shared_maywrite(vma) && atomic_read(&file->f_mapping->i_mmap_writable) < 0)
		return -EPERM;
	vma->vm_file = get_file(file);
	return 0;
}

static int map_pages(struct vm_area_struct *vma)
{
	struct file *file = vma->vm_file;
	int err;

	if (is_file_hugepages(file))
		return ksu_hugetlb_mmap(vma);
	if (!is_mappable(file) || (vma->vm_flags & VM_SHARED && !S_ISREG(file_inode(file)->i_mode)))
		return -ENODEV;
	err = mmap_file(file, vma);
	if (err)
		return err;
	return vma->vm_flags & VM_SPECIAL ? -ENODEV : 0;
}

/*
 * The file's f_op->mmap() may fill in page tables. So @vma must be linked already:
 * after a failure, exit_mmap() clears only the page tables of linked mappings.
 */
static int run_mapper(const struct ksu_mapper *mapper, struct vm_area_struct *vma)
{
	int err = can_map_again(vma) ? mmap_file(vma->vm_file, vma) : -ENODEV;

	mmap_assert_write_locked(vma->vm_mm);

	if (!err && mapper->attach)
		err = mapper->attach(vma);
	if (err)
		return err;
	return vma_blocker(vma) ? -EINVAL : 0;
}

static void account_vma(struct vm_area_struct *vma)
{
	vm_stat_account(vma->vm_mm, vma->vm_flags, vma_pages(vma));
	if (vma->vm_flags & VM_ACCOUNT)
		vm_acct_memory(vma_pages(vma));
	if (vma->vm_flags & VM_LOCKED)
		vma->vm_mm->locked_vm += vma_pages(vma);
}

/*
 * Creates the mapping without mmap(), which would merge it with its neighbours, change
 * its vm_pgoff, and apply limits that the new boot's user space has not raised yet.
 */
static struct vm_area_struct *insert_vma(const struct ksu_vma_rec *rec, struct file *file)
{
	const struct ksu_mapper *mapper = mapper_of(file);
	struct vm_area_struct *vma = vm_area_alloc(current->mm);
	int err = 0;

	mmap_assert_write_locked(current->mm);

	if (!vma)
		return ERR_PTR(-ENOMEM);
	vma_set_range(vma, rec->start, rec->end, rec->pgoff);
	vm_flags_init(vma, ksu_flags_restore(ksu_vma_flags, rec->flags) | VM_SOFTDIRTY |
			   calc_vm_prot_bits(0, rec->pkey));
	vma->vm_page_prot = vm_get_page_prot(vma->vm_flags);
	if (file)
		err = attach_file(vma, file);
	else
		vma_set_anonymous(vma);
	if (!err && file && !mapper)
		err = map_pages(vma);
	if (!err && *rec->name)
		err = ksu_vma_set_name(vma, rec->name);
	if (!err)
		err = vma_link(current->mm, vma);
	if (err) {
		remove_vma(vma, false);
		return ERR_PTR(err);
	}
	account_vma(vma);
	err = mapper ? run_mapper(mapper, vma) : 0;
	vma_set_page_prot(vma);
	return err ? ERR_PTR(err) : vma;
}

static int build_vma(struct ksu_restore *r, const struct ksu_object *obj, struct file *file)
{
	const struct ksu_vma_rec *rec = ksu_rec(obj, vma);
	struct vm_area_struct *vma = insert_vma(rec, file);
	int err;

	if (IS_ERR(vma))
		return PTR_ERR(vma);
	if (mapper_of(file))
		return 0;
	err = is_vm_hugetlb_page(vma) ? ksu_hugetlb_reserve_restore(r, vma, obj) : 0;
	if (!err)
		err = ksu_anon_restore(r, vma, rec);
	if (err)
		return err;
	khugepaged_enter_vma(vma, vma->vm_flags);
	return vma->vm_flags & VM_MERGEABLE ? ksu_enable_merging(vma->vm_mm) : 0;
}

/* Adds a mapping to the current address space. */
int ksu_vma_restore(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_vma_rec *rec = ksu_rec(obj, vma);
	struct file *file = ksu_restore_get(r, rec->file);
	int err;

	if (IS_ERR(file))
		return PTR_ERR(file);
	if (rec->pkey >= arch_max_pkey())
		return ksu_restore_fail(r, -EOPNOTSUPP, "there is no protection key %u", rec->pkey);

	mmap_write_lock(current->mm);
	err = build_vma(r, obj, file);
	mmap_write_unlock(current->mm);
	if (err)
		return ksu_restore_fail(r, err, "cannot map %#llx-%#llx", rec->start, rec->end);
	ksu_resident_lock(rec);
	return 0;
}

static const struct ksu_kind vma_kind = {
	.validate = vma_validate,
};
ksu_register_kind(vma, vma_kind);
