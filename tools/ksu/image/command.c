// SPDX-License-Identifier: GPL-2.0
/* ksu-image, the command. */
#include <fcntl.h>
#include <getopt.h>
#include <sys/stat.h>
#include <unistd.h>

#include "image.h"

#define EXIT_BAD_IMAGE	1
#define EXIT_USAGE	2

static const char help[] =
	"Usage: ksu-image [--json] [--data] FILE\n"
	"       ksu-image --check FILE\n"
	"       ksu-image --schema\n"
	"\n"
	"Check and show an image from ksu-update --dry-run --dump FILE.\n"
	"\n"
	"  --json    print JSON\n"
	"  --data    print the bulk data too, such as queued bytes and keys\n"
	"  --check   only check it\n"
	"  --schema  list every type of record and every field\n"
	"\n"
	"Exit codes: 0 done, 1 not an image or a damaged one,\n"
	"2 bad usage, or FILE cannot be read or the output written.\n";

struct options {
	const char *path;
	int json;
	int data;
	int check;
	int schema;
};

static __attr(noreturn) __printf(2, 3) void die(int code, const char *fmt, ...)
{
	char *message = format_rest(fmt);

	print_line(stderr, "ksu-image: %s", message);
	_exit(code);
}

#define usage_error(fmt, ...) die(EXIT_USAGE, fmt " (see ksu-image --help)", ##__VA_ARGS__)

static void parse_options(struct options *opts, int argc, char **argv)
{
	const struct option known[] = {
		{ "json",	no_argument,	&opts->json,	1 },
		{ "data",	no_argument,	&opts->data,	1 },
		{ "check",	no_argument,	&opts->check,	1 },
		{ "schema",	no_argument,	&opts->schema,	1 },
		{ "help",	no_argument,	NULL,		'h' },
		{}
	};
	int c;

	while ((c = getopt_long(argc, argv, ":h", known, NULL)) != -1) {
		if (c == 'h')
			exit(fputs(help, stdout) < 0 ? EXIT_USAGE : EXIT_SUCCESS);
		if (c && optopt > ' ')
			usage_error("unknown option -%c", optopt);
		if (c)
			usage_error("unknown option %s", argv[optind - 1]);
	}
	opts->path = argv[optind];
	if (opts->schema && argc > 2)
		usage_error("--schema goes with nothing else");
	if (opts->check && (opts->json || opts->data))
		usage_error("--check goes with no other option");
	if (!opts->schema && !opts->path)
		usage_error("name the image");
	if (optind + 1 < argc)
		usage_error("unexpected argument '%s'", argv[optind + 1]);
}

static FILE *open_image(const char *path, size_t *size)
{
	/* Not to wait for the writer of a FIFO. */
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	struct stat st;

	if (fd < 0 || fstat(fd, &st))
		die(EXIT_USAGE, "%s: %m", path);
	if (!S_ISREG(st.st_mode))
		die(EXIT_USAGE, "%s is %s", path,
		    S_ISDIR(st.st_mode) ? "a directory" : "not a regular file");
	*size = st.st_size;
	return must(fdopen(fd, "r"));
}

/* Returns the first @size bytes, and lowers @size if there are fewer. */
static void *read_start(FILE *file, const char *path, size_t *size)
{
	void *data = malloc(*size ?: 1);

	rewind(file);
	if (data)
		*size = fread(data, 1, *size, file);
	if (!data || ferror(file))
		die(EXIT_USAGE, "%s: %m", path);
	return data;
}

/* A foreign file may be of any size, so its start is looked at first. */
static void *read_image(const char *path, size_t *size)
{
	FILE *file = open_image(path, size);
	size_t len = KSU_HEADER_ROOM;
	void *data = read_start(file, path, &len);
	const char *problem = dump_identify(data, len);

	if (problem)
		die(EXIT_BAD_IMAGE, "%s: %s", path, problem);
	free(data);
	data = read_start(file, path, size);
	fclose(file);
	return data;
}

static void inspect(const struct options *opts)
{
	size_t size;
	void *data = read_image(opts->path, &size);
	struct dump dump;
	const char *problem = dump_open(&dump, data, size);

	if (problem)
		die(EXIT_BAD_IMAGE, "%s: %s", opts->path, problem);
	if (opts->json)
		show_json(stdout, &dump.image, opts->data);
	else if (!opts->check)
		show_text(stdout, &dump.image, opts->data);
	dump_close(&dump);
	free(data);
}

int main(int argc, char **argv)
{
	struct options opts = {};

	parse_options(&opts, argc, argv);
	if (opts.schema)
		show_schema(stdout);
	else
		inspect(&opts);
	if (fflush(stdout) || ferror(stdout))
		die(EXIT_USAGE, "cannot write the output");
	return EXIT_SUCCESS;
}
