// SPDX-License-Identifier: GPL-2.0
/* Roots a new cgroup namespace in a cgroup that may have no task. It needs find_css_set(). */

#include <ksu/kinds/cgroup_ns.h>

int ksu_cgroup_ns_set_root(struct cgroup_namespace *ns, struct cgroup *root)
{
	struct css_set *cset;

	mutex_lock(&cgroup_mutex);
	cset = find_css_set(ns->root_cset, root);
	mutex_unlock(&cgroup_mutex);
	if (!cset)
		return -ENOMEM;
	swap(ns->root_cset, cset);
	put_css_set(cset);
	return 0;
}
