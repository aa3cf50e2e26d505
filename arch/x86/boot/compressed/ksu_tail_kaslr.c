// SPDX-License-Identifier: GPL-2.0
/*
 * Compiled as part of the decompressor's kaslr.c.
 *
 * In an update, the only memory known to be free is where the old kernel has
 * put this one, so it is unpacked there. Its virtual address stays random.
 */

#include <ksu/image/format.h>

bool ksu_boot_is_update(void)
{
	const struct setup_data *data = (void *)boot_params_ptr->hdr.setup_data;
	const struct ksu_handover *handover;

	while (data && data->type != SETUP_KSU)
		data = (void *)data->next;
	if (!data)
		return false;

	handover = (const void *)data->data;
	return ksu_header_is_announced((void *)le64_to_cpu(handover->region_base), handover);
}
