// SPDX-License-Identifier: GPL-2.0
/* What every update does, whatever it carries. */
#include <sys/utsname.h>

#include "harness.h"

TEST_CARRY(release_changes)
{
	struct utsname old, new;

	ASSERT_OK(uname(&old));
	ksu_update();
	ASSERT_OK(uname(&new));
	ASSERT_NE(strcmp(old.release, new.release), 0);
}
