/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_KINDS_MAPPER_H
#define _KSU_KINDS_MAPPER_H

#include <linux/init.h>
#include <linux/list.h>

struct file;
struct vm_area_struct;

/**
 * struct ksu_mapper - a kind of file that has memory of its own to map
 * @owns_file: Whether @file is of this kind. Its shared mappings are then made
 *	again by f_op->mmap(), and what they show is the kind's to save. Private
 *	ones are refused.
 * @blocker: Names a mapping that cannot be made again, or returns NULL. Optional.
 * @attach: Runs after f_op->mmap(). Optional.
 * @node: Private.
 *
 * The mmap lock is held for @blocker and @attach.
 */
struct ksu_mapper {
	bool (*owns_file)(struct file *file);
	const char *(*blocker)(struct vm_area_struct *vma);
	int (*attach)(struct vm_area_struct *vma);
	struct list_head node;
};

void __init ksu_mapper_add(struct ksu_mapper *mapper);

#define ksu_register_mapper(mapper)			\
	static int __init mapper##_register(void)	\
	{						\
		ksu_mapper_add(&(mapper));		\
		return 0;				\
	}						\
	late_initcall(mapper##_register)

#endif /* _KSU_KINDS_MAPPER_H */
