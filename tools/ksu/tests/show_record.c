// SPDX-License-Identifier: GPL-2.0
/*
 * show_record config DIRECTORY | show_record record FILE
 *
 * Prints the record that ksu-update makes of a ksu.conf or of a saved record, for config_test.py.
 */
#include <string.h>

#include "input/config.h"
#include "lib/text.h"
#include "record/json.h"

static int read_record(struct record *rec, const char *path)
{
	char *text __autofree = read_file(path);

	return !text || record_from_json(rec, text) ? fail(rec, "%m") : 0;
}

int main(int argc, char **argv)
{
	struct record rec __autorecord = RECORD_INIT;

	if (argc != 3)
		return EXIT_FAILURE;
	if (strcmp(argv[1], "config") ? read_record(&rec, argv[2]) :
					config_read_from(&rec, argv[2])) {
		print_line(stderr, "%s", rec.message);
		return 2;
	}
	record_print_json(stdout, &rec);
	return EXIT_SUCCESS;
}
