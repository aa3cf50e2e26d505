// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the vDSOs of an address space.
 *
 * If the new kernel's vDSO has the same code as the old one, it simply takes the old
 * one's place. Otherwise it is mapped elsewhere, and the old vDSO stays as a
 * forwarder, whose functions jump to those of the new vDSO.
 *
 * The vDSO that the program was started with stays for good, because the program knows
 * its addresses. Any later vDSO serves only the calls that were in progress, and is
 * dropped when they are over.
 */

#include <linux/mm.h>
#include <linux/mman.h>
#include <linux/ptrace.h>
#include <linux/sched/signal.h>
#include <linux/sched/task_stack.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>
#include <ksu/compat/vdso.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/vdso.h>
#include <ksu/schema/all.h>

#include "vdso_image.h"

/* A forwarder stays for this many updates, even if no call seems to be in progress in it. */
#define GRACE_UPDATES	2
/* A stack with more than this above the stack pointer is probably part of a heap. */
#define MAX_STACK_SCAN	SZ_1M

#define TEXT_FLAGS	(VM_READ | VM_EXEC | VM_MAYREAD | VM_MAYWRITE | VM_MAYEXEC)
#define DATA_FLAGS	(VM_READ | VM_MAYREAD | VM_DONTDUMP)
/* The flags that a program can change, with mprotect(), madvise() or mseal(). */
#define USER_FLAGS	(VM_ACCESS_FLAGS | VM_DONTCOPY | VM_DONTDUMP | VM_SEALED)

static bool is_text(const struct vm_area_struct *vma)
{
	return vma->vm_flags & VM_MAYEXEC;
}

static void forwarder_open(struct vm_area_struct *vma)
{
	struct ksu_vdso_image *image = vma->vm_private_data;

	kref_get(&image->ref);
}

static void forwarder_close(struct vm_area_struct *vma)
{
	ksu_vdso_image_put(vma->vm_private_data);
}

static int forwarder_may_split(struct vm_area_struct *vma, unsigned long addr)
{
	return -EINVAL;
}

static vm_fault_t forwarder_fault(struct vm_fault *vmf)
{
	struct ksu_vdso_image *image = vmf->vma->vm_private_data;
	size_t offset = vmf->address - vmf->vma->vm_start;

	if (is_text(vmf->vma))
		vmf->page = vmalloc_to_page(image->text + offset);
	else
		vmf->page = vmalloc_to_page(ksu_vdso_image_data(image, offset));
	get_page(vmf->page);
	return 0;
}

static const char *forwarder_name(struct vm_area_struct *vma)
{
	return is_text(vma) ? "[vdso_old]" : "[vvar_old]";
}

static const struct vm_operations_struct forwarder_ops = {
	.open = forwarder_open,
	.close = forwarder_close,
	.may_split = forwarder_may_split,
	.fault = forwarder_fault,
	.name = forwarder_name,
};

/* Returns the vDSO image that @vma maps, or NULL if @vma is not part of a forwarder. */
static struct ksu_vdso_image *forwarder_of(const struct vm_area_struct *vma)
{
	return vma->vm_ops == &forwarder_ops ? vma->vm_private_data : NULL;
}

bool ksu_vdso_owns(struct vm_area_struct *vma)
{
	const char *name;

	mmap_assert_locked(vma->vm_mm);

	if (forwarder_of(vma))
		return true;
	name = !vma->vm_file && vma->vm_ops && vma->vm_ops->name ? vma->vm_ops->name(vma) : NULL;
	return name && (!strcmp(name, "[vdso]") || !strcmp(name, "[vvar]"));
}

/**
 * struct mapping - one vDSO of the address space that is being saved
 * @start: Where its text starts.
 * @end: Where its text ends.
 * @forwarder: Its vDSO image, or NULL if it is the running kernel's vDSO.
 * @written: The process may have private copies of pages of the text.
 */
struct mapping {
	unsigned long start, end;
	struct ksu_vdso_image *forwarder;
	bool written;
};

static bool points_into(const struct mapping *map, unsigned long addr)
{
	return addr >= map->start && addr < map->end;
}

static unsigned long stack_end(struct mm_struct *mm, unsigned long sp)
{
	struct vm_area_struct *vma;
	unsigned long end;

	mmap_read_lock(mm);
	vma = vma_lookup(mm, sp);
	end = vma ? vma->vm_end : ULONG_MAX;
	mmap_read_unlock(mm);
	return end;
}

/*
 * Returns whether @task may be running in @map, or may return into it from a call or a
 * signal handler. A stack that cannot be searched counts as a yes.
 */
static bool thread_may_use(struct task_struct *task, const struct mapping *map)
{
	struct pt_regs *regs = task_pt_regs(task);
	unsigned long sp = ALIGN(regs->sp, sizeof(long));
	unsigned long end = stack_end(task->mm, sp);
	unsigned long words[32];

	if (points_into(map, regs->ip) || sp - task->sas_ss_sp < task->sas_ss_size ||
	    end - sp > MAX_STACK_SCAN)
		return true;

	for (; sp < end; sp += sizeof(words)) {
		int len = min(end - sp, sizeof(words));

		if (access_remote_vm(task->mm, sp, words, len, 0) != len)
			return true;
		for (int i = 0; i < len / sizeof(long); i++)
			if (points_into(map, words[i]))
				return true;
	}
	return false;
}

static bool must_stay(struct mm_struct *mm, const struct mapping *map)
{
	struct task_struct *process, *task;
	bool in_use = false;

	if (!map->forwarder || map->forwarder->original || map->forwarder->age < GRACE_UPDATES)
		return true;

	rcu_read_lock();
	for_each_process_thread(process, task) {
		if (in_use || READ_ONCE(task->mm) != mm || !ksu_task_is_kept(task))
			continue;
		/* A kept task cannot die, so the list walk can go on from it afterwards. */
		rcu_read_unlock();
		in_use = thread_may_use(task, map);
		rcu_read_lock();
	}
	rcu_read_unlock();
	return in_use;
}

/* Saves @image as the record @id, with any changes that the process has made to the text. */
static void save_text(struct ksu_save *s, struct mm_struct *mm, const struct mapping *map,
		      const struct ksu_vdso_image *image, ksu_id_t id)
{
	int size = image->text_size;
	void *text = kmemdup(image->text, size, GFP_KERNEL);

	if (!text)
		ksu_refuse_error(s, -ENOMEM, "copy the vDSO");
	else if (map->written && access_remote_vm(mm, map->start, text, size, 0) != size)
		ksu_refuse_error(s, -EFAULT, "read the vDSO");
	else
		ksu_vdso_image_save(s, image, text, id);
	kfree(text);
}

/* Returns the time namespace of the task that is being saved, or NULL for the initial one. */
static const struct time_namespace *time_ns_of(const struct ksu_save *s)
{
	const struct time_namespace *ns = s->where.task->nsproxy->time_ns;

	return ns == init_nsproxy.time_ns ? NULL : ns;
}

/*
 * Returns the id of the vdso_image record for @map. The unmodified mappings in one time
 * namespace share one record.
 */
static ksu_id_t save_image(struct ksu_save *s, struct mm_struct *mm, const struct mapping *map)
{
	const struct time_namespace *ns = time_ns_of(s);
	const void *key = map->forwarder ?: (const void *)ns ?: &vdso_image_64;
	struct ksu_vdso_image *own;
	ksu_id_t id;

	if (map->written)
		id = ksu_save_new_id(s);
	else if (!ksu_save_once(s, vdso_image, key, &id))
		return id;

	if (map->forwarder) {
		save_text(s, mm, map, map->forwarder, id);
		return id;
	}
	own = ksu_vdso_image_freeze(ns);
	if (!own) {
		ksu_refuse_error(s, -ENOMEM, "copy the vDSO");
		return id;
	}
	save_text(s, mm, map, own, id);
	ksu_vdso_image_put(own);
	return id;
}

static bool is_intact(struct vm_area_struct *data, struct vm_area_struct *text)
{
	return text && ksu_vdso_owns(text) && is_text(text) && !is_text(data) &&
	       forwarder_of(data) == forwarder_of(text) &&
	       !((data->vm_flags ^ DATA_FLAGS) & USER_FLAGS) &&
	       !((text->vm_flags ^ TEXT_FLAGS) & USER_FLAGS);
}

/* Moves @map on to the next vDSO. Returns false if there is none, or if it is refused. */
static bool next_mapping(struct ksu_save *s, struct mm_struct *mm, struct mapping *map)
{
	VMA_ITERATOR(vmi, mm, map->end);
	struct vm_area_struct *vma, *text;
	bool found = false;

	mmap_read_lock(mm);
	for_each_vma(vmi, vma) {
		if (!ksu_vdso_owns(vma))
			continue;
		text = vma_lookup(mm, vma->vm_end);
		s->where.start = vma->vm_start;
		s->where.end = vma->vm_end;
		found = is_intact(vma, text);
		if (found)
			*map = (struct mapping){ text->vm_start, text->vm_end, forwarder_of(text),
						 text->anon_vma };
		else
			ksu_refuse(s, "a vDSO that has been taken apart, protected or sealed cannot be carried");
		break;
	}
	mmap_read_unlock(mm);
	return found;
}

static void save_mapping(struct ksu_save *s, struct mm_struct *mm, ksu_id_t mm_id,
			 const struct mapping *map, bool original)
{
	struct ksu_vdso_rec rec = {
		.image = save_image(s, mm, map),
		.addr = map->start,
		.original = original,
		.age = map->forwarder ? map->forwarder->age : 0,
	};

	ksu_emit(s, vdso, 0, mm_id, &rec);
}

void ksu_vdso_save(struct ksu_save *s, struct mm_struct *mm, ksu_id_t mm_id)
{
	struct mapping map = {}, own = {};
	struct ksu_where where = s->where;
	bool have_original = false;

	if (mm->context.vdso_image && mm->context.vdso_image != &vdso_image_64) {
		ksu_refuse(s, "a 32-bit vDSO cannot be carried");
		return;
	}

	s->where.kind = KSU_BLOCKER_MAPPING;
	while (next_mapping(s, mm, &map)) {
		if (!map.forwarder) {
			own = map;
		} else if (must_stay(mm, &map)) {
			save_mapping(s, mm, mm_id, &map, map.forwarder->original);
			have_original |= map.forwarder->original;
		}
	}
	if (own.end) {
		s->where.start = own.start;
		s->where.end = own.end;
		save_mapping(s, mm, mm_id, &own, !have_original);
	}
	s->where = where;
}

static const char *vdso_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_vdso_rec *rec = ksu_rec(obj, vdso);

	if (!PAGE_ALIGNED(rec->addr) ||
	    rec->addr <= ksu_rec(ksu_image_object(image, rec->image), vdso_image)->data_size)
		return "bad address";
	return NULL;
}

static int map_part(struct ksu_vdso_image *image, unsigned long addr, size_t size,
		    vm_flags_t flags)
{
	struct mm_struct *mm = current->mm;
	struct vm_area_struct *vma;
	int err;

	mmap_assert_write_locked(mm);

	if (get_unmapped_area(NULL, addr, size, 0, MAP_FIXED) != addr)
		return -EINVAL;
	vma = vm_area_alloc(mm);
	if (!vma)
		return -ENOMEM;
	vma->vm_start = addr;
	vma->vm_end = addr + size;
	vm_flags_init(vma, flags | VM_DONTEXPAND | VM_SOFTDIRTY);
	vma->vm_page_prot = vm_get_page_prot(vma->vm_flags);
	vma->vm_ops = &forwarder_ops;
	vma->vm_private_data = image;

	err = insert_vm_struct(mm, vma);
	if (err) {
		vm_area_free(vma);
		return err;
	}
	forwarder_open(vma);
	vm_stat_account(mm, vma->vm_flags, vma_pages(vma));
	return 0;
}

/* Stores the vDSO image in @obj->live without a reference. The mappings keep it alive. */
static int map_forwarder(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_vdso_rec *rec = ksu_rec(obj, vdso);
	struct ksu_vdso_image *image;
	int err;

	image = ksu_vdso_image_load(ksu_image_object(&r->image, rec->image));
	if (!image)
		return -ENOMEM;
	image->original = rec->original;
	image->age = rec->age + 1;
	obj->live = image;

	mmap_write_lock(current->mm);
	err = map_part(image, rec->addr - image->data_size, image->data_size, DATA_FLAGS) ?:
	      map_part(image, rec->addr, image->text_size, TEXT_FLAGS);
	mmap_write_unlock(current->mm);
	ksu_vdso_image_put(image);
	return err;
}

/*
 * Returns the saved vDSO whose place the running kernel's vDSO can take, or NULL. It
 * prefers the vDSO that the program was started with.
 */
static struct ksu_object *find_replaceable(struct ksu_restore *r, struct ksu_object *mm_obj)
{
	struct ksu_object *obj, *found = NULL;

	ksu_for_each_child(obj, mm_obj, vdso) {
		const struct ksu_vdso_rec *rec = ksu_rec(obj, vdso);

		if ((!found || rec->original) &&
		    ksu_vdso_image_is_current(ksu_image_object(&r->image, rec->image)))
			found = obj;
	}
	return found;
}

/* Maps the running kernel's vDSO with its text at @addr, or anywhere if @addr is 0. */
static int map_own(unsigned long addr)
{
	int err = map_vdso_once(&vdso_image_64, addr ? addr - ksu_vvar_size() : 0);

	if (!err && addr && addr != (unsigned long)current->mm->context.vdso)
		return -EEXIST;
	return err;
}

int ksu_vdso_restore(struct ksu_restore *r, struct ksu_object *mm_obj)
{
	struct ksu_object *obj, *replaced = find_replaceable(r, mm_obj);
	int err;

	if (!ksu_first_child(mm_obj, vdso))
		return 0;

	ksu_for_each_child(obj, mm_obj, vdso) {
		err = obj == replaced ? 0 : map_forwarder(r, obj);
		if (err)
			return ksu_restore_fail(r, err, "cannot map the old vDSO at %#llx",
						ksu_rec(obj, vdso)->addr);
	}
	err = map_own(replaced ? ksu_rec(replaced, vdso)->addr : 0);
	if (err)
		return ksu_restore_fail(r, err, "cannot map the vDSO");

	ksu_for_each_child(obj, mm_obj, vdso)
		if (obj != replaced)
			ksu_vdso_image_forward(obj->live, ksu_rec(obj, vdso)->addr,
					       (unsigned long)current->mm->context.vdso);
	return 0;
}

static const struct ksu_kind vdso_kind = {
	.validate = vdso_validate,
};
ksu_register_kind(vdso, vdso_kind);
