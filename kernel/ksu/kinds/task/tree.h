/* SPDX-License-Identifier: GPL-2.0 */
/* The functions by which the phases save and restore the kept tasks as a whole. */
#ifndef _KSU_TREE_H
#define _KSU_TREE_H

#include <ksu/engine/kind.h>

/* @tasks holds a reference to each task. The threads of a process follow their leader. */
struct ksu_tree {
	struct task_struct **tasks;
	unsigned int nr_tasks;
	unsigned int nr_processes;
};

void ksu_tree_save(struct ksu_save *s, struct ksu_tree *tree);
void ksu_tree_put(struct ksu_tree *tree);

bool ksu_tree_can_spawn(const struct ksu_restore *r);
int ksu_tree_spawn(struct ksu_restore *r);
int ksu_tree_install_resources(struct ksu_restore *r);
int ksu_tree_finish(struct ksu_restore *r);
int ksu_tree_check_alive(struct ksu_restore *r);
void ksu_tree_release(struct ksu_restore *r);
void ksu_tree_kill(struct ksu_restore *r);

#endif /* _KSU_TREE_H */
