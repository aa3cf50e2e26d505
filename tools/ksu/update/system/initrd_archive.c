// SPDX-License-Identifier: GPL-2.0
/* Writes a cpio archive in the "newc" format, which is the one that the kernel unpacks. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "system/initrd.h"

#define CPIO_MAGIC	"070701"
#define CPIO_TRAILER	"TRAILER!!!"

enum cpio_field {
	CPIO_INODE, CPIO_MODE, CPIO_UID, CPIO_GID, CPIO_LINKS, CPIO_MTIME, CPIO_SIZE, CPIO_MAJOR,
	CPIO_MINOR, CPIO_NODE_MAJOR, CPIO_NODE_MINOR, CPIO_NAME_SIZE, CPIO_CHECKSUM, NR_CPIO_FIELDS
};

static void put_padded(struct archive *a, const void *data, size_t len)
{
	fwrite(data, 1, len, a->out);
	fwrite("\0\0\0", 1, -ftell(a->out) & 3, a->out);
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
		fprintf(a->out, "%08X", fields[i]);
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

void archive_add_file(struct archive *a, const char *path, const char *source)
{
	int fd = open(source, O_RDONLY | O_CLOEXEC);
	void *data = MAP_FAILED;
	struct stat st;

	if (fd >= 0 && !fstat(fd, &st))
		data = mmap(NULL, st.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (data != MAP_FAILED) {
		archive_add_data(a, path, data, st.st_size);
		munmap(data, st.st_size);
	} else if (!a->error) {
		a->error = format("cannot read %s: %m", source);
	}
	close(fd);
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
