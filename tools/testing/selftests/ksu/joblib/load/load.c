// SPDX-License-Identifier: GPL-2.0
/* "load start [busy] [peer]" writes the load's pid to the file "pid". "load check" verifies it. */
#include "lib/load.h"

int main(int argc, char **argv)
{
	struct load_options options = {};

	ASSERT_GT(argc, 1);
	for (int i = 2; i < argc; i++) {
		options.busy |= !strcmp(argv[i], "busy");
		options.peer |= !strcmp(argv[i], "peer");
	}
	if (!strcmp(argv[1], "start"))
		ksu_write_file("pid", "%d", load_start(options));
	load_check();
	return EXIT_SUCCESS;
}
