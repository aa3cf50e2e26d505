// SPDX-License-Identifier: GPL-2.0
/*
 * Gives the kind for inotify access to the host's inotify_fops, inotify_new_group(),
 * inotify_new_watch() and inotify_mask_to_arg().
 */

#include <ksu/kinds/file_tails.h>

bool ksu_is_inotify(struct file *file)
{
	return file->f_op == &inotify_fops;
}

struct file *ksu_inotify_getfile(struct fsnotify_group *group)
{
	return anon_inode_getfile("inotify", &inotify_fops, group, O_RDONLY);
}

struct fsnotify_group *ksu_inotify_new_group(unsigned int max_events)
{
	return inotify_new_group(max_events);
}

int ksu_inotify_new_watch(struct fsnotify_group *group, struct inode *inode, u32 mask)
{
	lockdep_assert_held(&group->mark_mutex);

	return inotify_new_watch(group, inode, mask);
}

u32 ksu_inotify_mask_to_arg(u32 mask)
{
	return inotify_mask_to_arg(mask);
}
