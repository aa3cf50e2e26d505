// SPDX-License-Identifier: GPL-2.0
/*
 * Saves whole directory trees on tmpfs and ramfs, whether or not a kept process uses
 * their files. These are the subtrees that the caller of enable_save_state() has named,
 * and the file systems that superblock.c asks for.
 */

#include <linux/fs.h>
#include <linux/mount.h>
#include <ksu/compat/fs.h>
#include <ksu/engine/access.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/path.h>
#include <ksu/kinds/subtree.h>
#include <ksu/kinds/tmpfs.h>

/* A name on the stack of those to save. The subtree rules apply below it, unless @whole. */
struct pending {
	struct pending *next;
	struct path path;
	bool whole;
};

/* Returns whether a subtree rule names @dentry. With @only_omit, only rules to omit count. */
static bool has_rule(const struct dentry *dentry, bool only_omit)
{
	struct ksu_subtree_rule *rule;

	lockdep_assert_held(&ksu_lock);

	ksu_for_each_subtree_rule(rule)
		if (rule->path.dentry == dentry && (rule->omit || !only_omit))
			return true;
	return false;
}

/* In a dry run, another task may have moved @prev elsewhere, and the listing then ends early. */
struct dentry *ksu_next_entry(struct dentry *dir, struct dentry *prev)
{
	struct dentry *child = NULL, *found = NULL;

	spin_lock(&dir->d_lock);
	if (!prev || prev->d_parent == dir)
		child = prev ? d_next_sibling(prev) : d_first_child(dir);
	for (; child && !found; child = d_next_sibling(child)) {
		spin_lock_nested(&child->d_lock, DENTRY_D_LOCK_NESTED);
		if (simple_positive(child))
			found = dget_dlock(child);
		spin_unlock(&child->d_lock);
	}
	spin_unlock(&dir->d_lock);
	dput(prev);
	return found;
}

static void push(struct ksu_save *s, struct pending **stack, const struct path *path, bool whole)
{
	struct pending *name = ksu_save_alloc(s, sizeof(*name));

	if (!name || !ksu_save_path_get(s, path))
		return;
	*name = (struct pending){ .next = *stack, .path = *path, .whole = whole };
	*stack = name;
}

/*
 * A directory lists its newest entry first. The stack reverses that, so the restore
 * creates the entries in their old order. An entry that has a rule of its own is left
 * to that rule.
 */
static void push_entries(struct ksu_save *s, struct pending **stack, const struct pending *dir)
{
	struct path entry = { .mnt = dir->path.mnt };

	while ((entry.dentry = ksu_next_entry(dir->path.dentry, entry.dentry))) {
		if (dir->whole || !has_rule(entry.dentry, false))
			push(s, stack, &entry, dir->whole);
		cond_resched();
	}
}

static void save_pending(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct pending *name, *stack = live;

	while ((name = stack)) {
		stack = name->next;
		if (!d_unlinked(name->path.dentry) && ksu_tmpfs_name_save(s, &name->path) &&
		    d_is_dir(name->path.dentry))
			push_entries(s, &stack, name);
	}
}

static void save_tree(struct ksu_save *s, const struct path *path, bool whole)
{
	struct pending *stack = NULL;

	push(s, &stack, path, whole);
	ksu_save_later(s, save_pending, stack, 0);
}

void ksu_tmpfs_save_all(struct ksu_save *s, struct vfsmount *mnt)
{
	save_tree(s, &(struct path){ .mnt = mnt, .dentry = mnt->mnt_sb->s_root }, true);
}

static void save_subtree(struct ksu_save *s, const struct path *path)
{
	if (ksu_storage_of(path->dentry->d_sb) != KSU_STORAGE_MEMORY) {
		ksu_refuse_path(s, "the subtree", path, "is not on tmpfs");
		return;
	}
	/*
	 * There is nothing to keep if the subtree has been unmounted or deleted since
	 * it was named.
	 */
	if (!ksu_is_mounted(path->mnt) || d_unlinked(path->dentry))
		return;
	ksu_filesystem_save(s, path->mnt, true);
	save_tree(s, path, false);
}

void ksu_tmpfs_save_subtrees(struct ksu_save *s)
{
	struct ksu_subtree_rule *rule;

	lockdep_assert_held(&ksu_lock);

	ksu_for_each_subtree_rule(rule)
		if (!has_rule(rule->path.dentry, true))
			save_subtree(s, &rule->path);
}
