// SPDX-License-Identifier: GPL-2.0
/* The kinds' own checks need the kernel around them. Here every record is plain data. */
#include "image.h"

#include <ksu/engine/kind.h>

const struct ksu_kind *ksu_kind_of(unsigned int type)
{
	static const struct ksu_kind plain_data;

	return &plain_data;
}
