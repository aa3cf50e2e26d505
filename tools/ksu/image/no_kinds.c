// SPDX-License-Identifier: GPL-2.0
/* The kinds' own checks need the kernel around them. Here every record is plain data. */
#include "image.h"

const char *ksu_kind_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	return NULL;
}
