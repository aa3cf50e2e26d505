// SPDX-License-Identifier: GPL-2.0
/*
 * Lets KSU read and build the id maps of a user namespace. This needs the static
 * userns_state_mutex, and the static functions behind map_write().
 */

#include <ksu/kinds/task_tails.h>

/* Returns the lock that guards the id maps and the flags of all user namespaces. */
struct mutex *ksu_userns_state_mutex(void)
{
	return &userns_state_mutex;
}

/*
 * Adds @extent, whose lower ids are those of the initial namespace, to the map of
 * a namespace that nobody uses yet. The rules are those of map_write(): @parent
 * must map all of the ids, and no id may appear twice in @map.
 */
int ksu_id_map_add(struct uid_gid_map *map, struct uid_gid_map *parent,
		   struct uid_gid_extent *extent)
{
	u32 in_parent = map_id_up(parent, extent->lower_first);

	if (extent->first + extent->count <= extent->first ||
	    extent->lower_first + extent->count <= extent->lower_first ||
	    in_parent + extent->count <= in_parent ||
	    map_id_range_down(parent, in_parent, extent->count) != extent->lower_first ||
	    mappings_overlap(map, extent))
		return -EINVAL;
	return insert_extent(map, extent);
}

/* Makes @map ready for lookups, once it has all of its extents. */
int ksu_id_map_sort(struct uid_gid_map *map)
{
	return sort_idmaps(map);
}
