// SPDX-License-Identifier: GPL-2.0
/*
 * User space turns the swap areas on again after an update of the whole system, but
 * /proc/swaps does not tell which of them discard the pages that they free. So
 * /sys/kernel/mm/ksu_swap_discard has a digit for each of its lines, which is 1 if it does.
 */

#include <linux/init.h>
#include <linux/kobject.h>
#include <linux/swap.h>
#include <linux/swapops.h>
#include <linux/sysfs.h>

/* The kernel never frees a swap_info_struct that it has published. */
static ssize_t ksu_swap_discard_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	int len = 0;

	for (unsigned int type = 0; type < MAX_SWAPFILES; type++) {
		struct swap_info_struct *area = swp_swap_info(swp_entry(type, 0));
		unsigned long flags = area ? READ_ONCE(area->flags) : 0;

		if (flags & SWP_USED && READ_ONCE(area->swap_map))
			len += sysfs_emit_at(buf, len, "%d", !!(flags & SWP_PAGE_DISCARD));
	}
	return len + sysfs_emit_at(buf, len, "\n");
}

static struct kobj_attribute swap_discard = __ATTR_RO(ksu_swap_discard);

static int __init swap_discard_init(void)
{
	return sysfs_create_file(mm_kobj, &swap_discard.attr);
}
late_initcall(swap_discard_init);
