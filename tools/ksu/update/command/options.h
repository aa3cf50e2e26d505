/* SPDX-License-Identifier: GPL-2.0 */
/* The options of ksu-update. */
#ifndef KSU_OPTIONS_H
#define KSU_OPTIONS_H

#include "record/record.h"

struct options {
	struct texts pids;
	struct texts disconnects;
	struct texts units;
	struct texts restarts;
	const char *kernel;
	const char *initrd;
	char *append;
	const char *dump;
	const char *fallback;
	const char *deadline;
	int yes;
	int dry_run;
	int status;
	int wait;
	int json;
	int help;
};

extern const char help_text[];

int parse_options(struct record *rec, struct options *opts, int argc, char **argv);
bool names_units(const struct options *opts);
int check_usage(struct record *rec, const struct options *opts);

#endif /* KSU_OPTIONS_H */
