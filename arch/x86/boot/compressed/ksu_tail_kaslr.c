// SPDX-License-Identifier: GPL-2.0
/*
 * Tells the decompressor whether this boot is an update. This tail needs no static
 * part of its host. It is a tail so that it is built into the decompressor, with the
 * headers that kaslr.c has set up, and only if KASLR is configured.
 *
 * In an update, the only memory that is known to be free is where the old kernel has
 * loaded this one. So the kernel is unpacked there, and only its virtual address is
 * random.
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
