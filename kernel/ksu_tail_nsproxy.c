// SPDX-License-Identifier: GPL-2.0
/* Gives a restored task its own nsproxy. This needs the static create_new_namespaces(). */

#include <ksu/kinds/sandbox.h>

int ksu_unshare_nsproxy(void)
{
	struct nsproxy *ns = create_new_namespaces(0, current, current_user_ns(), current->fs);

	if (IS_ERR(ns))
		return PTR_ERR(ns);
	switch_task_namespaces(current, ns);
	return 0;
}
