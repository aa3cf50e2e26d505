// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the NUMA policies of threads, mappings and shared memory.
 *
 * A policy is restored as it was at the save, and not by repeating the request that
 * made it, because a cpuset may have changed its nodes in between.
 */
#include <linux/mempolicy.h>
#include <ksu/kinds/task.h>
#include <ksu/schema/task.h>

#include "memory.h"

static struct ksu_bytes mask_bytes(const nodemask_t *mask)
{
	size_t bits = nodes_empty(*mask) ? 0 : find_last_bit(mask->bits, MAX_NUMNODES) + 1;

	return (struct ksu_bytes){ mask->bits, BITS_TO_BYTES(bits) };
}

static bool need_features(struct ksu_save *s, const struct mempolicy *policy)
{
	nodemask_t used = nodemask_of_node(max(policy->home_node, 0));

	if (policy->mode == KSU_MPOL_WEIGHTED_INTERLEAVE &&
	    !ksu_need(s, "numa_weighted_interleave"))
		return false;
	if (policy->mode == MPOL_PREFERRED_MANY && (policy->flags & MPOL_F_NUMA_BALANCING) &&
	    !ksu_need(s, "numa_balanced_preferred_many"))
		return false;
	if (policy->mode != MPOL_LOCAL) {
		nodes_or(used, used, policy->nodes);
		nodes_or(used, used, policy->w.user_nodemask);
	}
	return ksu_need_amount(s, "numa_nodes", find_last_bit(used.bits, MAX_NUMNODES) + 1);
}

static void save_policy(struct ksu_save *s, const struct mempolicy *policy, ksu_id_t parent,
			pgoff_t start, pgoff_t end)
{
	struct ksu_numa_policy_rec rec = {
		.mode = policy->mode,
		.flags = policy->flags & MPOL_MODE_FLAGS,
		.home_node = policy->home_node + 1,
		.start = start,
		.end = end,
	};

	/* The masks of a local policy are never initialised. */
	if (policy->mode != MPOL_LOCAL) {
		rec.nodes = mask_bytes(&policy->nodes);
		rec.basis = mask_bytes(&policy->w.user_nodemask);
	}
	if (need_features(s, policy))
		ksu_emit(s, numa_policy, 0, parent, &rec);
}

static void policy_save_task(struct ksu_save *s, struct task_struct *task, ksu_id_t id)
{
	task_lock(task);
	if (task->mempolicy)
		save_policy(s, task->mempolicy, id, 0, 0);
	task_unlock(task);
}

void ksu_policy_save_vma(struct ksu_save *s, struct vm_area_struct *vma, ksu_id_t id)
{
	mmap_assert_locked(vma->vm_mm);

	if (vma->vm_policy)
		save_policy(s, vma->vm_policy, id, 0, 0);
}

void ksu_policy_save_shmem(struct ksu_save *s, struct inode *inode, ksu_id_t id)
{
	struct shared_policy *shared = &SHMEM_I(inode)->policy;
	struct sp_node *range, *next;

	read_lock(&shared->lock);
	rbtree_postorder_for_each_entry_safe(range, next, &shared->root, nd)
		save_policy(s, range->policy, id, range->start, range->end);
	read_unlock(&shared->lock);
}

/* Returns false if @bytes names a node beyond this kernel's MAX_NUMNODES. */
static bool read_mask(struct ksu_bytes bytes, nodemask_t *mask)
{
	nodes_clear(*mask);
	if (bytes.len > sizeof(*mask))
		return false;
	if (bytes.len)
		memcpy(mask->bits, bytes.data, bytes.len);
	return find_next_bit(mask->bits, BITS_PER_TYPE(*mask), MAX_NUMNODES) ==
	       BITS_PER_TYPE(*mask);
}

static bool read_policy(const struct ksu_numa_policy_rec *rec, struct mempolicy *policy)
{
	*policy = (struct mempolicy){
		.mode = rec->mode,
		.flags = rec->flags,
		.home_node = (int)rec->home_node - 1,
	};
	if (rec->flags & MPOL_F_NUMA_BALANCING)
		policy->flags |= MPOL_F_MOF | MPOL_F_MORON;
	return rec->mode != MPOL_DEFAULT && rec->mode < MPOL_MAX &&
	       rec->home_node <= MAX_NUMNODES && read_mask(rec->nodes, &policy->nodes) &&
	       read_mask(rec->basis, &policy->w.user_nodemask);
}

static const char *policy_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_numa_policy_rec *rec = ksu_rec(obj, numa_policy);
	unsigned int owner = obj->parent ? obj->parent->type : KSU_TYPE_none;
	struct mempolicy policy;

	if (owner != KSU_TYPE_task && owner != KSU_TYPE_vma && owner != KSU_TYPE_shmem)
		return "a NUMA policy belongs to nothing that can have one";
	if (owner == KSU_TYPE_shmem && (rec->start >= rec->end || rec->end > KSU_MAX_FILE_PAGES))
		return "a NUMA policy has an impossible range";
	if (!read_policy(rec, &policy) || nodes_empty(policy.nodes) != (policy.mode == MPOL_LOCAL))
		return "a NUMA policy has an impossible mode or impossible nodes";
	return NULL;
}

static void *policy_create(struct ksu_restore *r, struct ksu_object *obj)
{
	struct mempolicy policy;

	read_policy(ksu_rec(obj, numa_policy), &policy);
	if (!nodes_subset(policy.nodes, node_possible_map) ||
	    (policy.home_node != NUMA_NO_NODE && !node_possible(policy.home_node)))
		return ERR_PTR(ksu_restore_fail(r, -ENODEV, "a node of a NUMA policy is gone"));
	return mpol_dup(&policy);
}

static int set_task_policy(struct ksu_restore *r, struct ksu_object *obj)
{
	struct mempolicy *policy = obj->live;

	mpol_get(policy);
	task_lock(current);
	swap(current->mempolicy, policy);
	current->il_prev = MAX_NUMNODES - 1;
	task_unlock(current);
	mpol_put(policy);
	return 0;
}

static int set_vma_policy(struct ksu_object *obj, struct mempolicy *policy)
{
	struct mm_struct *mm = obj->parent->live;
	struct vm_area_struct *vma;

	if (!mm)
		return -ESRCH;
	mpol_get(policy);
	mmap_write_lock(mm);
	vma = vma_lookup(mm, ksu_rec(obj, vma)->start);
	if (vma)
		swap(vma->vm_policy, policy);
	mmap_write_unlock(mm);
	mpol_put(policy);
	return vma ? 0 : -EFAULT;
}

static int set_shmem_policy(struct file *file, const struct ksu_numa_policy_rec *rec,
			    struct mempolicy *policy)
{
	/* mpol_set_shared_policy() takes the range of pages in the form of a mapping. */
	struct vm_area_struct range = {
		.vm_end = PFN_PHYS(rec->end - rec->start),
		.vm_pgoff = rec->start,
	};

	return mpol_set_shared_policy(&SHMEM_I(file_inode(file))->policy, &range, policy);
}

static int policy_link(struct ksu_restore *r, struct ksu_object *obj)
{
	switch (obj->parent->type) {
	case KSU_TYPE_task:
		return ksu_restore_in_task(r, obj->parent->id, set_task_policy, obj);
	case KSU_TYPE_vma:
		return set_vma_policy(obj->parent, obj->live);
	default:
		return set_shmem_policy(obj->parent->live, ksu_rec(obj, numa_policy), obj->live);
	}
}

static void policy_put(struct ksu_restore *r, struct ksu_object *obj)
{
	mpol_put(obj->live);
}

static const struct ksu_kind policy_kind = {
	.stage		= KSU_STAGE_MEMORY,
	.save_task	= policy_save_task,
	.validate	= policy_validate,
	.create		= policy_create,
	.link		= policy_link,
	.put		= policy_put,
};
ksu_register_kind(numa_policy, policy_kind);
