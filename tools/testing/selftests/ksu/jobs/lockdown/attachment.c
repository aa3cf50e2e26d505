// SPDX-License-Identifier: GPL-2.0
/* Prints all that the kernel hands out of the image that waits, or exits with the errno. */
#include "harness.h"

/* Far more than the attachment takes. The kernel must leave the rest alone. */
#define ROOM	(4 << 20)

int main(void)
{
	char *bytes = calloc(1, ROOM);
	long len = is_state_present((void *)bytes, ROOM, KSU_STATE_ATTACHMENT);

	if (len < 0)
		return errno;
	for (long i = len; i < ROOM; i++)
		ASSERT_EQ(bytes[i], 0);
	ASSERT_EQ(write(STDOUT_FILENO, bytes, len), len);
	return EXIT_SUCCESS;
}
