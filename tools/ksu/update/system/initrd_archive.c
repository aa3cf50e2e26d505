// SPDX-License-Identifier: GPL-2.0
/* Writes a cpio archive in the "newc" format, which is the one that the kernel unpacks. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "system/initrd.h"

#define CPIO_MAGIC		"070701"
#define CPIO_CHECKED_MAGIC	"070702"
#define CPIO_TRAILER		"TRAILER!!!"
#define CPIO_ALIGN		4
#define CPIO_FIELD_LEN		8
#define CPIO_HEADER_LEN		(strlen(CPIO_MAGIC) + NR_CPIO_FIELDS * CPIO_FIELD_LEN)

/* The kernel looks for these in its initrd early in the boot, before it unpacks that. */
#define EARLY_FILES		"/kernel/firmware/acpi/* /kernel/x86/microcode/*"

enum cpio_field {
	CPIO_INODE, CPIO_MODE, CPIO_UID, CPIO_GID, CPIO_LINKS, CPIO_MTIME, CPIO_SIZE, CPIO_MAJOR,
	CPIO_MINOR, CPIO_NODE_MAJOR, CPIO_NODE_MINOR, CPIO_NAME_SIZE, CPIO_CHECKSUM, NR_CPIO_FIELDS
};

static void put_padded(struct archive *a, const void *data, size_t len)
{
	fwrite(data, 1, len, a->out);
	fwrite("\0\0\0", 1, -ftell(a->out) & (CPIO_ALIGN - 1), a->out);
}

static void put_header(struct archive *a, const char *name, mode_t mode, dev_t dev, size_t size)
{
	const unsigned int fields[NR_CPIO_FIELDS] = {
		[CPIO_MODE] = mode,
		[CPIO_LINKS] = 1,
		[CPIO_SIZE] = size,
		[CPIO_NODE_MAJOR] = major(dev),
		[CPIO_NODE_MINOR] = minor(dev),
		[CPIO_NAME_SIZE] = strlen(name) + 1,
	};

	fputs(CPIO_MAGIC, a->out);
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		fprintf(a->out, "%0*X", CPIO_FIELD_LEN, fields[i]);
	put_padded(a, name, fields[CPIO_NAME_SIZE]);
}

/* Returns false if the archive has an entry for @path already. */
static bool begin_entry(struct archive *a, const char *path, mode_t mode, dev_t dev, size_t size)
{
	char *parent __autofree = must(strndup(path, strrchr(path, '/') - path));

	items_for_each(known, a->paths)
		if (!strcmp(known->data, path))
			return false;
	if (*parent)
		begin_entry(a, parent, S_IFDIR | 0755, 0, 0);
	items_add_text(&a->paths, 0, path);
	put_header(a, path + 1, mode, dev, size);
	return true;
}

void archive_add_data(struct archive *a, const char *path, const void *data, size_t len)
{
	if (begin_entry(a, path, S_IFREG | 0700, 0, len))
		put_padded(a, data, len);
}

/* Returns NULL if @path is empty, or if it cannot be read, which makes the archive fail. */
static char *map_file(struct archive *a, const char *path, size_t *len)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	void *data = MAP_FAILED;
	struct stat st = {};

	if (fd >= 0 && !fstat(fd, &st))
		data = st.st_size ? mmap(NULL, st.st_size, PROT_READ, MAP_PRIVATE, fd, 0) : NULL;
	if (data == MAP_FAILED && !a->error)
		a->error = format("cannot read %s: %m", path);
	close(fd);
	*len = st.st_size;
	return data == MAP_FAILED ? NULL : data;
}

void archive_add_file(struct archive *a, const char *path, const char *source)
{
	size_t len;
	char *data = map_file(a, source, &len);

	if (!data)
		return;
	archive_add_data(a, path, data, len);
	munmap(data, len);
}

static size_t read_field(const char *header, enum cpio_field field)
{
	char digits[CPIO_FIELD_LEN + 1] = "";

	memcpy(digits, header + strlen(CPIO_MAGIC) + field * CPIO_FIELD_LEN, CPIO_FIELD_LEN);
	return (uint32_t)strtoul(digits, NULL, 16);
}

/*
 * Copies the entry at @header if it is an early file. Returns its length, or 0 if the @room
 * bytes there do not hold an entry. Zeros may part one archive from the next.
 */
static size_t copy_if_early(struct archive *a, const char *header, size_t room)
{
	char *path __autofree = NULL;
	size_t name_size, start, size;

	if (room < CPIO_HEADER_LEN)
		return 0;
	if (!*header)
		return CPIO_ALIGN;
	if (memcmp(header, CPIO_MAGIC, strlen(CPIO_MAGIC)) &&
	    memcmp(header, CPIO_CHECKED_MAGIC, strlen(CPIO_MAGIC)))
		return 0;
	name_size = read_field(header, CPIO_NAME_SIZE);
	start = roundup(CPIO_HEADER_LEN + name_size, CPIO_ALIGN);
	size = read_field(header, CPIO_SIZE);
	if (name_size > PATH_MAX || start + size > room)
		return 0;
	path = format("/%.*s", (int)name_size, header + CPIO_HEADER_LEN);
	if (S_ISREG(read_field(header, CPIO_MODE)) && matches_any_of(EARLY_FILES, path) &&
	    !strstr(path, "/../"))
		archive_add_data(a, path, header + start, size);
	return roundup(start + size, CPIO_ALIGN);
}

/* Copies the microcode and the ACPI tables from the uncompressed start of @initrd, if any. */
void archive_add_early_files(struct archive *a, const char *initrd)
{
	size_t len, step = 1;
	char *data = *initrd ? map_file(a, initrd, &len) : NULL;

	if (!data)
		return;
	for (size_t at = 0; at < len && step; at += step)
		step = copy_if_early(a, data + at, len - at);
	munmap(data, len);
}

/* Adds a character device. */
void archive_add_node(struct archive *a, const char *path, dev_t dev)
{
	begin_entry(a, path, S_IFCHR | 0600, dev, 0);
}

void archive_end(struct archive *a)
{
	put_header(a, CPIO_TRAILER, 0, 0, 0);
	if ((fflush(a->out) || ferror(a->out)) && !a->error)
		a->error = format("%m");
	items_free(&a->paths);
}
