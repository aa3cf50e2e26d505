/* SPDX-License-Identifier: GPL-2.0 */
/* Lets a kind of file carry mappings that do not consist of ordinary pages. */
#ifndef _KSU_KINDS_MAPPER_H
#define _KSU_KINDS_MAPPER_H

#include <linux/init.h>
#include <linux/list.h>

struct file;
struct vm_area_struct;

/**
 * struct ksu_mapper - a kind of file that has memory of its own to map
 * @owns_file: Returns whether @file is of this kind. If so, its shared mappings are
 *	restored by f_op->mmap(), and the kind must save the memory behind them.
 *	Its private mappings are refused.
 * @blocker: Returns a description of @vma if it cannot be restored, or else NULL.
 *	It also checks each restored mapping. It is optional.
 * @attach: Runs in the restore, after f_op->mmap(). It is optional.
 * @node: Private to vma.c.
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
