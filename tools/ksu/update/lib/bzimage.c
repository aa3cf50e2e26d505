// SPDX-License-Identifier: GPL-2.0
/* The x86 boot protocol, which is all that ksu-update knows of any machine. */
#include <asm/bootparam.h>
#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <zlib.h>

#include "lib/bzimage.h"

#define SECTOR		512
#define PARAGRAPH	16
#define MAX_NOTES	4096

/* The file says at PE_POINTER where its PE header is. Signing fills in two fields of that. */
#define PE_POINTER	0x3c
#define PE_CHECKSUM	88
#define PE_CERTIFICATES	168
/* From this release on, a bzImage has no checksum. */
#define FIRST_WITHOUT_CRC "6.15"

/* How kernel_info begins, and each chunk in it. KSU's chunks are from asm/ksu.h. */
struct info_head {
	char magic[4];
	uint32_t size;
};

/* The build id among ELF notes, in hex. It is empty if they have none. */
static char *read_build_id(int fd, off_t start, size_t size)
{
	unsigned char notes[MAX_NOTES];
	ssize_t len = pread(fd, notes, MIN(size, sizeof(notes)), start), at = 0;
	char *id = format("%s", "");
	Elf64_Nhdr note;

	while (at + (ssize_t)sizeof(note) <= len) {
		ssize_t name = at + sizeof(note), value;

		memcpy(&note, notes + at, sizeof(note));
		value = name + roundup(note.n_namesz, 4L);
		at = value + roundup(note.n_descsz, 4L);
		if (at > len || note.n_type != NT_GNU_BUILD_ID || note.n_namesz != sizeof(ELF_NOTE_GNU) ||
		    memcmp(notes + name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)))
			continue;
		while (value < at)
			append(&id, "%02x", notes[value++]);
	}
	return id;
}

static bool notes_are_running_kernels(int fd, off_t start, size_t size)
{
	char *id __autofree = read_build_id(fd, start, size);
	char *running __autofree = NULL;
	int running_fd = open("/sys/kernel/notes", O_RDONLY | O_CLOEXEC);

	running = read_build_id(running_fd, 0, MAX_NOTES);
	close(running_fd);
	return !strcmp(id, running);
}

/* Returns where the data of the chunk @magic begins, and sets @size to its length; or 0. */
static off_t find_chunk(int fd, const struct setup_header *header, const char *magic, size_t *size)
{
	off_t start = (header->setup_sects + 1) * SECTOR + (off_t)header->kernel_info_offset;
	struct info_head chunk;
	struct {
		struct info_head head;
		uint32_t total;
	} info;

	if (pread(fd, &info, sizeof(info), start) != sizeof(info) || memcmp(info.head.magic, "LToP", 4))
		return 0;
	for (off_t at = start + info.head.size; at < start + info.total; at += chunk.size) {
		if (pread(fd, &chunk, sizeof(chunk), at) != sizeof(chunk) || chunk.size < sizeof(chunk))
			break;
		*size = chunk.size - sizeof(chunk);
		if (!memcmp(chunk.magic, magic, sizeof(chunk.magic)))
			return at + sizeof(chunk);
	}
	return 0;
}

/*
 * Reproducible builds of one release have the same banner, whatever is in them.
 * The linker makes the build id from the content. Not every kernel has it here.
 */
static bool has_other_build_id(int fd, const struct setup_header *header)
{
	size_t size;
	off_t notes = find_chunk(fd, header, "KSUN", &size);

	return notes && !notes_are_running_kernels(fd, notes, size);
}

/* It reads "RELEASE (BUILDER) VERSION". */
static void read_banner(int fd, const struct setup_header *header, struct kernel_image *image)
{
	char banner[SECTOR] = "";
	struct utsname uts;

	if (header->kernel_version &&
	    pread(fd, banner, sizeof(banner) - 1, header->kernel_version + SECTOR) < 0)
		*banner = '\0';
	snprintf(image->release, KSU_RELEASE_LEN, "%.*s", (int)strcspn(banner, " /"), banner);
	uname(&uts);
	image->is_running = !strcmp(image->release, uts.release) && ends_with(banner, uts.version) &&
			    !has_other_build_id(fd, header);
}

/* Returns what is wrong with the file, or NULL. */
const char *kernel_image_read(int fd, struct kernel_image *image)
{
	struct boot_params params = {};
	const struct setup_header *header = &params.hdr;
	size_t size;

	if (pread(fd, &params, sizeof(params), 0) < 0)
		return "cannot be read";
	if (memcmp(&header->header, "HdrS", 4) || header->boot_flag != 0xaa55)
		return "is not a Linux kernel in bzImage format";

	image->size = (header->setup_sects + 1) * SECTOR + (off_t)header->syssize * PARAGRAPH;
	/* The last paragraph need not be full. */
	if (lseek(fd, 0, SEEK_END) <= image->size - PARAGRAPH)
		return "is truncated";
	if (header->version < 0x020c || !(header->xloadflags & XLF_KERNEL_64))
		return "is not a 64-bit kernel";

	read_banner(fd, header, image);
	image->has_ksu = find_chunk(fd, header, "KSU!", &size);
	image->max_cmdline = header->cmdline_size;
	return NULL;
}

/* Returns whether @path is a kernel. */
bool kernel_image_load(const char *path, struct kernel_image *image)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	bool valid = fd >= 0 && !kernel_image_read(fd, image);

	if (fd >= 0)
		close(fd);
	return valid;
}

static void undo_signing(unsigned char *data, size_t size)
{
	uint32_t pe;

	memcpy(&pe, data + PE_POINTER, sizeof(pe));
	if (memcmp(data, "MZ", 2) || (size_t)pe + PE_CERTIFICATES + sizeof(uint64_t) > size)
		return;
	memset(data + pe + PE_CHECKSUM, 0, sizeof(uint32_t));
	memset(data + pe + PE_CERTIFICATES, 0, sizeof(uint64_t));
}

/* The kernel ends with the CRC of all that comes before, so that of the whole is a constant. */
static bool has_right_crc(int fd, off_t size)
{
	unsigned char *data __autofree = must(malloc(size));

	if (pread(fd, data, size, 0) != size)
		return false;
	undo_signing(data, size);
	return crc32_z(0, data, size) == UINT32_MAX;
}

bool kernel_image_is_damaged(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct kernel_image image;
	bool damaged;

	if (fd < 0)
		return false;
	damaged = kernel_image_read(fd, &image) ||
		  (strverscmp(image.release, FIRST_WITHOUT_CRC) < 0 && !has_right_crc(fd, image.size));
	close(fd);
	return damaged;
}

bool started_without_initrd(void)
{
	int fd = open("/sys/kernel/boot_params/data", O_RDONLY | O_CLOEXEC);
	struct boot_params params;
	bool known;

	if (fd < 0)
		return false;
	known = read(fd, &params, sizeof(params)) == sizeof(params);
	close(fd);
	return known && !params.hdr.ramdisk_size && !params.ext_ramdisk_size;
}
