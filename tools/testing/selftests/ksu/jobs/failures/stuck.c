// SPDX-License-Identifier: GPL-2.0
/* Cannot be parked until its input ends: a vfork child has to exec or exit first. */
#include "harness.h"

int main(void)
{
	pid_t child = vfork();
	char byte;

	if (!child)
		_exit(write(STDOUT_FILENO, "stuck\n", 6) != 6 || read(STDIN_FILENO, &byte, 1));
	ksu_join(child);
	return EXIT_SUCCESS;
}
