// SPDX-License-Identifier: GPL-2.0
/* Prints what ksu-update makes of the ksu.conf in a directory, for config_test.py. */
#include "common/config.h"
#include "common/text.h"

int main(int argc, char **argv)
{
	struct record rec;
	int ret;

	if (argc != 2)
		return EXIT_FAILURE;
	record_init(&rec);
	ret = config_read_from(&rec, argv[1]);
	if (ret)
		print_line(stderr, "%s", get_text(rec.json, "/message"));
	else
		print_json(stdout, get(rec.json, "/config"));
	record_free(&rec);
	return ret ? 2 : EXIT_SUCCESS;
}
