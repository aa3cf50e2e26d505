// SPDX-License-Identifier: GPL-2.0
/* The x86 boot protocol, which is all that ksu-update knows of any machine. */
#include <asm/bootparam.h>
#include <fcntl.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "update.h"

#define SECTOR		512
#define PARAGRAPH	16

/* It reads "RELEASE (BUILDER) VERSION", and only the version tells two builds apart. */
static void read_banner(int fd, const struct setup_header *header, struct kernel_image *image)
{
	char banner[SECTOR] = "";
	struct utsname uts;

	if (header->kernel_version &&
	    pread(fd, banner, sizeof(banner) - 1, header->kernel_version + SECTOR) < 0)
		*banner = '\0';
	snprintf(image->release, KSU_RELEASE_LEN, "%.*s", (int)strcspn(banner, " /"), banner);
	uname(&uts);
	image->is_running = !strcmp(image->release, uts.release) && ends_with(banner, uts.version);
}

/* Returns what is wrong with the file, or NULL. */
const char *kernel_image_read(int fd, struct kernel_image *image)
{
	struct boot_params params = {};
	const struct setup_header *header = &params.hdr;
	off_t size;

	if (pread(fd, &params, sizeof(params), 0) < 0)
		return "cannot be read";
	if (memcmp(&header->header, "HdrS", 4) || header->boot_flag != 0xaa55)
		return "is not a Linux kernel in bzImage format";

	/* The last paragraph need not be full. */
	size = (header->setup_sects + 1) * SECTOR + ((off_t)header->syssize - 1) * PARAGRAPH;
	if (lseek(fd, 0, SEEK_END) <= size)
		return "is truncated";
	if (header->version < 0x020c || !(header->xloadflags & XLF_KERNEL_64))
		return "is not a 64-bit kernel";

	read_banner(fd, header, image);
	image->max_cmdline = header->cmdline_size;
	return NULL;
}

bool booted_without_initrd(void)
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
