// SPDX-License-Identifier: GPL-2.0
/* The options of ksu-update. */
#include <getopt.h>
#include <string.h>
#include <unistd.h>

#include "command/options.h"

const char help_text[] =
	"Usage: ksu-update [OPTION]... [VMLINUZ]\n"
	"       ksu-update --status [--wait] [--json]\n"
	"\n"
	"Replace the running kernel with VMLINUZ, and keep the whole system running.\n"
	"The default is the newest kernel in /boot.\n"
	"\n"
	"  --unit NAME    keep this unit, and restart the other services and logins;\n"
	"                 may be a pattern, and be repeated\n"
	"  --restart NAME restart this unit; may be a pattern, and be repeated\n"
	"  --yes          do not ask whether to go ahead with the plan\n"
	"  --pid PID      keep only this process and its descendants, without their\n"
	"                 unit, and boot the rest afresh; may be repeated\n"
	"  --disconnect PID[:FD]\n"
	"                 with --pid alone, let this kept socket or pipe, or all sockets\n"
	"                 of PID and its descendants, lose a peer that is not kept;\n"
	"                 may be repeated\n"
	"  --initrd FILE  use this initrd, not the matching one; /dev/null for none.\n"
	"                 Unless --pid stands alone, only its microcode is used\n"
	"  --append TEXT  add to the running kernel's command line\n"
	"  --fallback FILE\n"
	"                 the running kernel's file, to go back to; /dev/null for none\n"
	"  --deadline N   go back unless the processes run after N seconds (180)\n"
	"  --dry-run      list what stands in the way, and change nothing\n"
	"  --dump FILE    with --dry-run, write the image to a new FILE for ksu-image\n"
	"  --status       tell what the last update did\n"
	"  --wait         with --status, first wait for a running update to end\n"
	"  --json         print the result as JSON\n"
	"\n"
	"Exit codes: 0 done, 1 failed and went back, 2 bad usage or input,\n"
	"3 blocked with nothing changed, 4 another update is running,\n"
	"5 updated but something was lost.\n";

#define usage_error(rec, fmt, ...) \
	record_conclude(rec, OUTCOME_INVALID, fmt " (see ksu-update --help)", ##__VA_ARGS__)

static int take_once(struct record *rec, const char *option, const char **value)
{
	if (*value && strcmp(*value, optarg))
		return usage_error(rec, "%s takes one value, and was given both '%s' and '%s'", option,
				   *value, optarg);
	*value = optarg;
	return 0;
}

/* Reads on after a fault, since a later --json says how to report it. */
int parse_options(struct record *rec, struct options *opts, int argc, char **argv)
{
	const struct option known[] = {
		{ "pid",	required_argument,	NULL,		'p' },
		{ "unit",	required_argument,	NULL,		'u' },
		{ "restart",	required_argument,	NULL,		'r' },
		{ "yes",	no_argument,		NULL,		'y' },
		{ "disconnect",	required_argument,	NULL,		'c' },
		{ "initrd",	required_argument,	NULL,		'i' },
		{ "append",	required_argument,	NULL,		'a' },
		{ "fallback",	required_argument,	NULL,		'f' },
		{ "deadline",	required_argument,	NULL,		't' },
		{ "dry-run",	no_argument,		&opts->dry_run,	1 },
		{ "dump",	required_argument,	NULL,		'd' },
		{ "status",	no_argument,		&opts->status,	1 },
		{ "wait",	no_argument,		&opts->wait,	1 },
		{ "json",	no_argument,		&opts->json,	1 },
		{ "help",	no_argument,		NULL,		'h' },
		{}
	};
	int c, ret = 0;

	while ((c = getopt_long(argc, argv, ":hy", known, NULL)) != -1) {
		if (c == 'p')
			list_append(&opts->pids, optarg);
		else if (c == 'u')
			list_append(&opts->units, optarg);
		else if (c == 'r')
			list_append(&opts->restarts, optarg);
		else if (c == 'y')
			opts->yes = true;
		else if (c == 'c')
			list_append(&opts->disconnects, optarg);
		else if (c == 'i')
			ret = ret ?: take_once(rec, "--initrd", &opts->initrd);
		else if (c == 'a')
			append(&opts->append, "%s%s", opts->append ? " " : "", optarg);
		else if (c == 'd')
			ret = ret ?: take_once(rec, "--dump", &opts->dump);
		else if (c == 'f')
			ret = ret ?: take_once(rec, "--fallback", &opts->fallback);
		else if (c == 't')
			ret = ret ?: take_once(rec, "--deadline", &opts->deadline);
		else if (c == 'h')
			opts->help = true;
		else if (c == ':')
			ret = ret ?: usage_error(rec, "%s needs a value", argv[optind - 1]);
		else if (c && optopt > ' ')
			ret = ret ?: usage_error(rec, "unknown option -%c", optopt);
		else if (c)
			ret = ret ?: usage_error(rec, "unknown option %s", argv[optind - 1]);
	}
	opts->kernel = argv[optind];
	if (optind + 1 < argc)
		ret = ret ?: usage_error(rec, "unexpected argument '%s'", argv[optind + 1]);
	return ret;
}

bool names_units(const struct options *opts)
{
	return opts->units.count || opts->restarts.count;
}

int check_usage(struct record *rec, const struct options *opts)
{
	if (opts->dump && !opts->dry_run)
		return usage_error(rec, "--dump goes with --dry-run only");
	if (opts->status) {
		if (opts->kernel || opts->pids.count || opts->disconnects.count || opts->initrd ||
		    opts->append || opts->fallback || opts->deadline || opts->dry_run ||
		    opts->yes || names_units(opts))
			return usage_error(rec, "--status goes with --wait and --json only");
	} else if (opts->wait) {
		return usage_error(rec, "--wait goes with --status only");
	} else if (opts->pids.count && !opts->units.count && opts->restarts.count) {
		return usage_error(rec, "--restart does not go with --pid, which keeps no unit");
	}
	return geteuid() ? record_conclude(rec, OUTCOME_INVALID, "must be run as root") : 0;
}
